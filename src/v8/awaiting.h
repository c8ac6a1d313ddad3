/*
 * The async functions that are suspended in a heap, each with the one that awaits it and the HTTP
 * request that it has at hand. They are found by walking every page, since nothing lists them.
 */
#pragma once

#include "v8/census/copy.h"

#define MAX_AWAITING_CALLS (1 << 20)
#define MAX_REQUEST_URL 1024

struct v8_awaiting_call {
	uint64_t address;
	uint64_t awaiter;      /* the address of another, or 0 */
	struct v8_frame frame; /* as for an interpreted frame that stands at the `await` */
	char *method, *url;    /* or NULL. The URL is the user's data. */
	bool is_awaiter;       /* of another */
};

struct v8_awaiting {
	struct table calls;
	/* To be named first: a function from which the namer learns how lines are encoded. */
	struct v8_frame primer;
	uint64_t uncounted;  /* past the limit */
	bool is_approximate; /* collections kept moving objects under the walk */
};

/* The outermost on the chain from `call` that has a request, or NULL. */
const struct v8_awaiting_call *v8_awaiting_request(const struct v8_awaiting *awaiting,
						   const struct v8_awaiting_call *call);

/* Always release `awaiting`. */
int v8_awaiting_find(const struct v8_source *source, struct v8_awaiting *awaiting);
void v8_awaiting_free(struct v8_awaiting *awaiting);
