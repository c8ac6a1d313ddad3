/* The HTTP server. Each connection has a thread, so a handler may wait. */
#pragma once

#include "base/error.h"
#include "service/http/exchange.h"

#define MAX_REQUEST_HEAD (32 * KIB)
#define CLIENT_TIMEOUT_SECONDS 10

struct http_handler {
	void (*answer)(struct exchange *exchange, void *context);
	void *context;
};

struct MHD_Daemon;

/* Takes `listener`. `handler` must outlive the server. */
int http_start(int listener, const struct http_handler *handler, struct MHD_Daemon **server,
	       struct error *error);
/* Cancels the handlers that are running, and waits for them. Accepts NULL. */
void http_stop(struct MHD_Daemon *server);
