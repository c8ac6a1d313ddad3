/* The socket that the service answers on. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum listener_reach {
	LISTENER_UNIX, /* guarded by its file's mode */
	LISTENER_LOOPBACK,
	LISTENER_NETWORK,
};

struct listener {
	int fd;
	enum listener_reach reach;
	char url[128]; /* with the port that the kernel chose for port 0 */
};

/* `address` is HOST:PORT, [IPV6]:PORT, :PORT for every address, PORT on loopback, or unix:PATH. */
int listener_check(const char *address, struct error *error);
int listener_open(const char *address, struct listener *listener, struct error *error);

/* Whether a Host header names this machine's loopback, with any port. */
bool host_is_loopback(const char *host);
