/* What every event family shares with user space: the watched processes, the ring and the tallies.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "buckets.h"
#include "families.h"
#include "socket_thread.h"

/* Each event that the user asked for has a slot: its place in the list. */
#define MAX_SLOTS 32

/* Which views of an event are wanted. Declare it `const volatile`, so that the rest is dead code.
 */
struct event_config {
	uint64_t min_ns; /* shorter ones make no line */
	uint8_t slot;
	bool enabled, stacks, lines;
};

#define MAX_DROP_REASONS 12

/* A watched process. PIDs and thread ids, everywhere, are those of nodeprof's own namespace. */
struct process_state {
	uint32_t active; /* cleared at exit and exec */
	uint32_t shed;	 /* a bit for each family that no longer watches it, to save its cost */
	uint64_t cost_ns[FAMILY_COUNT]; /* of each family's programs, from a sample of their runs */
	uint64_t lost_stacks;
	uint64_t drops[FAMILY_COUNT][MAX_DROP_REASONS];
};

enum core_drop {
	DROP_RING_FULL,
	DROP_TALLIES_FULL,
};

/* A loop's own reads cut its busy stretch into pieces, each with one callback. */
struct loop_pieces {
	uint64_t poll_frame; /* the stack pointer at its poll */
	uint64_t start;	     /* of the piece in progress */
	uint64_t longest_ns;
};

/* What one family knows of a thread and others need. What every request touches comes first. */
struct thread_state {
	uint64_t route;	     /* of the request whose handler is running, or 0 */
	uint64_t route_sp;   /* the stack pointer at that request's read: its handler runs below */
	uint64_t stall_end;  /* of its latest finished stall */
	uint64_t db_read_at; /* of the replies whose callback is running, in a window of `await` */
	struct loop_pieces pieces;
	struct socket_thread sockets;

	uint64_t gc_since;    /* start of the pause in progress, or 0 */
	uint64_t gc_total_ns; /* of the pauses that have ended */
	uint64_t db_read_sp;  /* as route_sp, for db_read_at */
};

/* The head of everything in the ring buffer. It goes to its family's on_record(). */
struct record {
	uint16_t family, type;
	uint32_t pid, tid;
	uint32_t reserved;
	uint64_t time; /* monotonic; for a line, the event's start */
};

enum core_record {
	RECORD_EXEC,	/* of any process */
	RECORD_THREADS, /* a large program, which may be Node, has started its first thread */
	RECORD_EXIT,	/* of a watched process, or of such a program */
	RECORD_STACK,
	RECORD_TICK,
};

struct exit_record {
	struct record record;
	int32_t wait_status;
	uint32_t parent;
	bool out_of_memory;
};

#define RECEIVER_BITS 16

/* One CPU sample: the order and the time that its count in the tallies lacks. */
struct tick_record {
	struct record record;
	uint64_t stack, route;
	/* Part of `this` in each outer JavaScript frame, outermost lowest: it tells timers apart.
	 */
	uint64_t receivers;
	uint32_t weight;
	uint32_t half; /* of the tallies, where it was counted */
};

/* The head of a trace line. A family's own fields follow it. */
struct line_record {
	struct record record;
	uint64_t duration_ns;
	uint64_t stack; /* or 0 */
	uint32_t slot;
};

/* Counters, histogram buckets and stack counts are all tallies: sums since the last drain. */
struct tally_key {
	uint32_t pid;
	uint8_t family, type;
	uint16_t bucket;
	uint64_t labels[3]; /* the family's to define */
};

struct tally {
	uint64_t count, sum;
	uint64_t max; /* kept for durations only */
};

enum core_tally {
	TALLY_STACK, /* labels: stack, route, slot << 32 | tid; the sum is its weight */
};

struct kernel_name_query {
	uint64_t address;
	char name[128];
};

#define WRITER_LANES 64

/* The one entry of the `control` map, which user space has mapped. */
struct control {
	uint32_t half;		/* of the tallies, being written */
	uint32_t pid_namespace; /* nodeprof's inode; 0 in the initial one */
	uint32_t paused;	/* while set, no process counts as watched */
	uint32_t wake_at_bytes; /* in the ring */
	uint32_t reports_execs;
	uint32_t sample_weight;
	uint32_t zero; /* one that the verifier cannot see through */
	uint64_t bounds[HISTOGRAM_BUCKETS];
	/* Programs now writing to each half, spread over cache lines by CPU. */
	struct {
		uint64_t count[2];
	} __attribute__((aligned(64))) writers[WRITER_LANES];
};
