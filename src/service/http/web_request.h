/* One request and its answer, as an endpoint sees them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/macros.h"

#define TEXT_TYPE "text/plain; charset=utf-8"
#define HTML_TYPE "text/html; charset=utf-8"

struct web_request {
	struct MHD_Connection *connection;
	const char *method, *path;
	const atomic_bool *is_server_stopping;

	unsigned status;
	const char *content_type;
	bool is_compressed; /* already, so that gzip would not help */
	char file_name[64]; /* makes it a download */
	FILE *body;
	bool was_cancelled; /* and the handler has been told so */
};

/* Both give NULL for one that is absent. An argument is from the query string, decoded. */
const char *web_request_header(const struct web_request *request, const char *name);
const char *web_request_argument(const struct web_request *request, const char *name);
/* A hash of the client's address, without its port, and of the headers that say what it is. */
uint64_t web_request_origin(const struct web_request *request);
/* The quality, from 0 to 1, that a header such as Accept gives to the item that starts so. */
double web_request_preference(const struct web_request *request, const char *header,
			      const char *item);

/* Replaces whatever was written with one sentence. */
void web_request_refuse(struct web_request *request, unsigned status, const char *format, ...)
	PRINTF_LIKE(3, 4);

/*
 * True once the answer is no longer wanted: the client has left, or the worker is stopping or
 * reloading. A slow handler asks every few milliseconds, at the cost of one system call, and then
 * just returns: the server replaces whatever it wrote.
 */
bool web_request_is_cancelled(struct web_request *request);
/* Waits for `mutex`. False, without the lock, where the request is cancelled first. */
bool web_request_lock(struct web_request *request, pthread_mutex_t *mutex);
