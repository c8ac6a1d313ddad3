/* What the socket family remembers of a thread from one call to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOOKUP_ADDRESSES 4

/* The other end. IPv4 is mapped into IPv6. A Unix socket has only a name, and port 0. */
struct peer {
	uint64_t address[2];
	uint64_t name; /* the hash of its host or its path; 0 where none is known */
	uint16_t port;
};

/* Read off a TCP socket in the middle of a system call, for the program at its end. */
struct socket_stamp {
	uint64_t sock;	   /* 0 for none */
	uint64_t clock_us; /* with `jiffy`, when its latest segment arrived */
	uint32_t jiffy;
	uint32_t segments; /* that have brought data */
};

struct socket_thread {
	uint32_t pid, tid;
	uint16_t slot;	 /* of its struct socket_process; 0 while it has none */
	uint16_t error;	 /* of a connect() to `failed`, which is not counted yet */
	uint32_t calls;	 /* to choose those that are timed */
	uint32_t unread; /* bytes that close() threw away, from the stamped socket */
	struct socket_stamp stamp;

	uint64_t looked_up; /* the hash of the host that this turn of its loop resolved, or 0 */
	uint64_t addresses[LOOKUP_ADDRESSES]; /* hashes of the first that it has */
	struct peer failed;
	uint64_t connecting_from; /* the stack of whoever made the socket that is being connected */
};
