/* Messages between the worker and the broker, each with at most one descriptor. */
#pragma once

#include "hooks/cpu_timer.h"
#include "hooks/uprobe.h"
#include "hooks/watchpoint.h"
#include "model/census_digest.h"
#include "target/access.h"

enum request_type {
	REQUEST_OPEN,	    /* answered with a descriptor */
	REQUEST_UPROBE,	    /* comes with a program, and is answered with a link */
	REQUEST_CPU_TIMER,  /* answered with a perf event */
	REQUEST_CENSUS,	    /* answered with a pipe */
	REQUEST_WATCHPOINT, /* answered with a perf event */
	REQUEST_READY,	    /* these two have no answer */
	REQUEST_ALIVE,
};

struct request {
	uint32_t type; /* enum request_type */
	union {
		struct access_request open;
		struct uprobe_request uprobe;
		struct cpu_timer_request cpu_timer;
		struct watchpoint_request watchpoint;
		struct census_order census;
	};
};

/* `fd` may be -1. */
int channel_send(int channel, const void *message, size_t size, int fd);
/*
 * `*fd` is -1 where none came. -EPIPE once the other end is closed, -EBADMSG for a message of
 * another size, and -EMFILE where its descriptor did not fit.
 */
int channel_receive(int channel, void *message, size_t size, int *fd);
