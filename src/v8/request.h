/* Recognises an HTTP server's request among JavaScript values, as Node or a framework passes it. */
#pragma once

#include "base/table.h"
#include "v8/heap.h"

struct v8_requests {
	struct v8_heap *reader;
	const struct v8_object_layout *objects;
	struct table other_maps; /* whose objects lead to no request */
};

/* Both are strings, or both 0. */
struct v8_request {
	uint64_t method, url;
};

void v8_requests_init(struct v8_requests *requests, struct v8_heap *reader,
		      const struct v8_object_layout *objects);
void v8_requests_free(struct v8_requests *requests);

/* `value` may be the request, its response, Fastify's wrapper of either, or Koa's context. */
struct v8_request v8_request_of(struct v8_requests *requests, uint64_t value);
/* Among the first variables of a context and of the one around it, but never a module's. */
struct v8_request v8_request_in_scope(struct v8_requests *requests, uint64_t context);
