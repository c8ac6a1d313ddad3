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

struct exchange {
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
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_argument(const struct exchange *exchange, const char *name);
/* A hash of the client's address, without its port, and of the headers that say what it is. */
uint64_t exchange_origin(const struct exchange *exchange);
/* The quality, from 0 to 1, that a header such as Accept gives to the item that starts so. */
double exchange_preference(const struct exchange *exchange, const char *header, const char *item);

/* Replaces whatever was written with one sentence. */
void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
	PRINTF_LIKE(3, 4);

/*
 * True once the answer is no longer wanted: the client has left, or the worker is stopping or
 * reloading. A slow handler asks every few milliseconds, at the cost of one system call, and then
 * just returns: the server replaces whatever it wrote.
 */
bool exchange_is_cancelled(struct exchange *exchange);
/* Waits for `mutex`. False, without the lock, where the exchange is cancelled first. */
bool exchange_lock(struct exchange *exchange, pthread_mutex_t *mutex);
