/* The HTTP server. Each connection has a thread, so a handler may wait. */
#pragma once

#include "base/clock.h"
#include "service/http/web_request.h"

#define MAX_REQUEST_HEAD (32 * KIB)
/*
 * How long a client may be silent before its first request, and after it. The second is for one
 * that reads in bursts, and for a scraper, which is known by the connection that it keeps.
 */
#define NEW_CLIENT_TIMEOUT_SECONDS 10
#define CLIENT_TIMEOUT_SECONDS 90

struct http_handler {
	void (*answer)(struct web_request *request, void *context);
	void *context;
};

struct MHD_Daemon;

/* Takes `listener`. `handler` must outlive the server. */
int http_start(int listener, const struct http_handler *handler, struct MHD_Daemon **server,
	       struct error *error);
/*
 * Frees the address for the next worker, and cancels the handlers that are running. Answers that
 * are being read go on, for as long as the process lives. Accepts NULL.
 */
void http_stop_accepting(struct MHD_Daemon *server);
/* After that, waits until no request is under way. False where `patience` runs out first. */
bool http_wait_until_idle(uint64_t patience);
