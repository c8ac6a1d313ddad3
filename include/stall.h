/* What BPF tells user space about event loops. */
#pragma once

#include "core.h"

enum stall_record {
	RECORD_STALL_ENDED, /* a loop_record */
	RECORD_LOOP_STATUS, /* likewise: a loop was found or inspected */
	RECORD_LOOP_GONE,   /* likewise: its thread exited */
	RECORD_LOOP_WAIT,
	RECORD_DELAYED,
};

enum stall_tally {
	TALLY_STRETCH, /* labels: tid */
};

enum stall_drop {
	DROP_LOOP_NO_MEMORY,
};

/* A loop's busy time, from one poll's return to the next one's entry. The parts may overlap. */
struct stretch {
	uint64_t start; /* 0 while the loop is polling */
	uint64_t gc_ns;
	uint64_t slept_ns;	   /* outside GC; it lasts until the thread runs again */
	uint64_t preempted_ns;	   /* in GC too */
	uint64_t stopped_ns;	   /* by a signal, a debugger or a freezer; in GC too */
	uint64_t held_in_gc_ns;	   /* the part of those two that lies in gc_ns */
	uint64_t queued_ns;	   /* for a CPU, after preemption or sleep; 0 where unknown */
	uint64_t longest_piece_ns; /* between two of the loop's own reads, less preemption */
	bool is_partial;	   /* it was under way when the thread was first seen */
};

/* Time off the CPU within a stretch. */
struct loop_wait {
	uint64_t start, duration_ns;
	uint64_t stack, route;
	uint64_t receivers;	   /* only where user space keeps a tick_record as one of these */
	bool is_sleep, is_stopped; /* with neither, it was preempted */
};

struct loop_record {
	struct record record; /* the stretch is given up to its time */
	struct stretch stretch;
	struct loop_wait wait; /* the one in progress, if it has a stack */
	uint64_t idle_ns;      /* since the thread was first seen */
	uint64_t thread_start;
	bool parks;  /* its futex waits count as idle time, since it waits for work in Atomics.wait
		      */
	bool serves; /* it has read a request */
};

struct wait_record {
	struct record record;
	struct loop_wait wait;
};

enum victim_kind {
	VICTIM_REQUEST,
	VICTIM_UNREAD_REQUEST, /* its connection was closed instead */
	VICTIM_MESSAGE,	       /* on a WebSocket, which has the route of its upgrade */
};

/* What may have waited for a stall. Its time is when Node read it. */
struct delayed_record {
	struct record record;
	uint64_t arrival;
	uint64_t route;
	uint32_t kind, count;
};
