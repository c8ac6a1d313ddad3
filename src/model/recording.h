/*
 * Everything measured over one span of time: what every format writes, and some read.
 *
 * It owns all that it points to. Texts are kept in `stacks.strings`. A function that adds to it
 * returns a negative errno on failure, and leaves it whole.
 */
#pragma once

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
	uint64_t period_ns; /* what one of UNIT_SAMPLES stands for; 0 where unknown */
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
	uint64_t start, end; /* Unix time; both 0 where unknown */
	struct stacks stacks;
	VEC(struct profile) profiles;
	VEC(struct process) processes;
	struct table samples;	  /* of struct sample */
	VEC(struct tick) ticks;	  /* in order only after recording_sort() */
	VEC(struct event) events; /* likewise; stalls are among them */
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

/* The index of `event`'s profile, or -ENOENT. */
int recording_find_profile(const struct recording *recording, const char *event);
/* NULL where it is unknown. */
const struct process *recording_find_process(const struct recording *recording, uint32_t pid);
uint64_t recording_total_weight(const struct recording *recording, uint32_t profile);

/* Puts ticks and events in the order of time. */
void recording_sort(struct recording *recording);
