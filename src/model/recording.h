/*
 * Everything measured over one span of time: what every format writes, and some read.
 *
 * It owns all that it points to. Texts are kept in `stacks.strings`. A function that adds to it
 * returns a negative errno on failure, and leaves it whole.
 */
#pragma once

#include "model/coverage.h"
#include "model/event.h"
#include "model/metrics.h"
#include "model/stacks.h"

/* Past these, what is new is counted in nodeprof_dropped_total. Ticks only add order to samples. */
#define MAX_STACK_NODES 8000000
#define MAX_TICKS 4000000
#define MAX_EVENTS 1000000
#define MAX_NOTES 200

enum weight_unit {
	UNIT_SAMPLES,
	UNIT_COUNT,
	UNIT_MICROSECONDS,
	UNIT_BYTES,
};

/* One kind of stacks. A file that holds only one kind holds the first. */
struct profile {
	const char *event; /* as the user spells it: "cpu", "func:uv_run" */
	enum weight_unit unit;
	/* What one of UNIT_SAMPLES stands for, or sampled time's mean interval; 0 if unknown. */
	uint64_t period_ns;
};

struct process {
	uint32_t pid;
	const char *service;
	const char *version; /* of Node, "20.11.1"; "" where unknown */
};

struct sample_key {
	uint32_t profile; /* an index into profiles */
	uint32_t pid;	  /* 0 where unknown */
	uint32_t thread;  /* a string: its role, or "" where unknown */
	uint32_t route;	  /* a string: "GET /users/:id", or "" */
	uint32_t stack;
};

struct sample {
	struct sample_key key;
	uint64_t weight; /* in its profile's unit */
};

/* When part of a sample's weight was taken. Samples are the totals; ticks may be fewer, or none. */
struct tick {
	uint64_t time;	 /* Unix time */
	uint32_t sample; /* an index into samples */
	uint32_t weight;
};

struct recording {
	uint64_t start,
		end; /* Unix time of the first and last that it holds; both 0 where unknown */
	struct coverage coverage;
	struct stacks stacks;
	VEC(struct profile) profiles;
	VEC(struct process) processes;
	struct table process_places; /* their indexes, by pid */
	struct table samples;	     /* of struct sample */
	VEC(struct tick) ticks;	     /* in order only after recording_sort() */
	VEC(struct event) events;    /* likewise; stalls are among them */
	struct metrics metrics;
	VEC(const char *) notes; /* what could not be measured and why, as sentences */
};

struct recording *recording_new(void);
void recording_free(struct recording *recording);

static inline uint32_t recording_intern(struct recording *recording, const char *text)
{
	return strings_intern(&recording->stacks.strings, text);
}

static inline const char *recording_text(const struct recording *recording, uint32_t id)
{
	return strings_text(&recording->stacks.strings, id);
}

/* Each returns the index of what it added, or of the equal one that was there. */
int recording_add_profile(struct recording *recording, const struct profile *profile);
int recording_add_process(struct recording *recording, const struct process *process);
/* A key with STACK_FAILED or STRING_FAILED in it gives -ENOMEM, so callers need check only once. */
int recording_add_sample(struct recording *recording, const struct sample_key *key,
			 uint64_t weight);

int recording_add_tick(struct recording *recording, const struct tick *tick);
int recording_add_event(struct recording *recording, const struct event *event);
int recording_add_note(struct recording *recording, const char *note);

/* Says that a process was watched for `span`. The session calls it for each one in each take. */
int recording_add_watch(struct recording *recording, uint32_t pid, const char *service,
			struct span span);

/*
 * The next three are coverage.h's, and take a recording that has no watches, such as a pprof file,
 * as watched from its start to its end. A NULL `service` and a `pid` of 0 match any.
 */

/* The time in which at least one such process was watched: what a rate divides by. */
uint64_t recording_covered_time(const struct recording *recording, const char *service,
				uint32_t pid);
/* That time summed over the processes: what a share of a process's time divides by. */
uint64_t recording_process_time(const struct recording *recording, const char *service,
				uint32_t pid);
/*
 * The rest of recording_range(), which the caller frees. A range that ends now and is read from
 * disk ends in a gap of up to ten seconds: the segment that the service has yet to write.
 */
int recording_gaps(const struct recording *recording, const char *service, uint32_t pid,
		   uint64_t shortest, span_list *gaps);
/* The range that was asked for, and where that is open or holds less, the recording's own. */
struct span recording_range(const struct recording *recording);

/* Moves the profile at `index` to the front, for the formats that hold only one. */
int recording_put_profile_first(struct recording *recording, uint32_t index);

/* The index of `event`'s profile, or -ENOENT. */
int recording_find_profile(const struct recording *recording, const char *event);
/* NULL where it is unknown. */
const struct process *recording_find_process(const struct recording *recording, uint32_t pid);
uint64_t recording_total_weight(const struct recording *recording, uint32_t profile);

/* Puts ticks and events in the order of time. */
void recording_sort(struct recording *recording);
