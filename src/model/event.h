/* One occurrence of anything: a line of `trace` or of a .jsonl file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_EVENT_FIELDS 16

enum field_type {
	FIELD_TEXT,
	FIELD_INTEGER,
	FIELD_DURATION, /* nanoseconds, written as seconds: end its name in "_seconds" */
	FIELD_BOOLEAN,
};

struct field {
	const char *name;
	enum field_type type;
	union {
		const char *text;
		int64_t number;
	};
};

#define TEXT_FIELD(name, value) ((struct field){ name, FIELD_TEXT, .text = (value) })
#define INTEGER_FIELD(name, value) ((struct field){ name, FIELD_INTEGER, .number = (value) })
#define DURATION_FIELD(name, ns) ((struct field){ name, FIELD_DURATION, .number = (ns) })
#define BOOLEAN_FIELD(name, value) ((struct field){ name, FIELD_BOOLEAN, .number = (value) })

enum stall_cause {
	STALL_CPU,
	STALL_GC,
	STALL_BLOCKED,
	STALL_STARVED,
	STALL_STOPPED,
	STALL_CAUSE_COUNT,
};

const char *stall_cause_name(enum stall_cause cause);

struct delayed_request {
	const char *method, *route;
	uint64_t queue_ns;
};

/*
 * What a stall has beyond its event, whose stack is the one to blame. Its split by cause, and the
 * share that is blamed, are among the event's fields.
 */
struct stall {
	uint64_t id; /* an ongoing stall is reported again under it */
	enum stall_cause cause;
	bool ongoing;
	bool began_before_attach;   /* so it is longer than its duration says */
	bool end_unseen;	    /* watching stopped while it lasted, so likewise */
	bool saturated;		    /* many short callbacks: no function is to blame */
	const char *thread;	    /* its role */
	const char *method, *route; /* of the request being handled, or NULL */
	uint64_t delayed_count;	    /* all that waited; `delayed` lists the longest waits first */
	size_t listed_count;
	const struct delayed_request *delayed;
};

struct event {
	const char *name; /* "gc", "stall"... */
	uint64_t time;	  /* Unix time of its start */
	uint64_t duration_ns;
	uint32_t pid, tid;
	uint32_t stack; /* STACK_EMPTY where none was taken */
	uint32_t field_count;
	const struct field *fields;
	const struct stall *stall; /* NULL unless it is one */
};

/* NULL where the event has no field of that name and type. */
const struct field *event_field(const struct event *event, const char *name, enum field_type type);
/* The value of such a field, or 0. */
int64_t event_number(const struct event *event, const char *name, enum field_type type);

/* A stall's fields. One from a file may have none of them. */
/* "cpu_seconds", "gc_seconds"...: its time by cause. A cause that took none has no field. */
const char *stall_part_field(enum stall_cause cause);
/* How much of it has stacks; and of that, how much is in the blamed function or below it. */
#define STALL_SEEN "seen_seconds"
#define STALL_BLAMED "blamed_seconds"
/* No one function took most of it, and its stack ends at the caller that they have in common. */
#define STALL_COMMON_CALLER "common_caller"
/* Of those that it delayed: requests that were then reset unread, and WebSocket messages. */
#define STALL_UNANSWERED "unanswered_count"
#define STALL_MESSAGES "message_count"
/* Its thread has served requests. */
#define STALL_SERVES "serves"

/* Whether it is only a worker's job: a long computation for whose loop nothing waited. */
bool stall_is_job(const struct event *event);

/*
 * An "exit" event has `status` or `signal`, and `out_of_memory`. A "restart" event is of the
 * process that took the place of the one that `replaces` names.
 */
#define EXIT_UPTIME "uptime_seconds"
#define ERROR_TYPE "error_type"	   /* of an "error" event; and of an exit, its uncaught exception */
#define EXIT_UNWATCHED "unwatched" /* it ended before it was old enough to be watched */
#define RESTART_IN_A_ROW "in_a_row" /* 1, and more while each new process ends young */

/* Has `method`, `route` and `count`: so many calls for that route hang at its stack. */
#define STUCK_EVENT "stuck"

enum exit_reason {
	EXIT_REASON_OK,		/* status 0 */
	EXIT_REASON_TERMINATED, /* by SIGTERM or SIGINT, which ask it to end */
	EXIT_REASON_ERROR,	/* any other status; this and the rest are failures */
	EXIT_REASON_SIGNAL,
	EXIT_REASON_OUT_OF_MEMORY, /* killed by the kernel, or its heap was full */
	EXIT_REASON_COUNT,
};

enum exit_reason exit_reason_of(const struct event *event);
const char *exit_reason_name(enum exit_reason reason);

static inline bool exit_is_failure(const struct event *event)
{
	return exit_reason_of(event) >= EXIT_REASON_ERROR;
}

struct strings;

/* A deep copy, with its texts interned in `strings`. Release it with event_free(). */
int event_copy(struct event *copy, const struct event *event, struct strings *strings);
void event_free(struct event *event);
