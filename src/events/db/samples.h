/* The calls that BPF reports one by one: lines of a trace, and those in a window of `await`. */
#pragma once

#include "events/db/askers.h"
#include "events/db/call_names.h"

struct call_samples {
	struct call_names *names;
	struct table reads; /* each thread's latest, until those that it woke are known */
	struct table made;  /* by each request, to know a repeat */
	struct askers askers;
};

void call_samples_init(struct call_samples *samples, struct call_names *names);
void call_samples_free(struct call_samples *samples);

void call_samples_add_call(struct call_samples *samples, struct tracee *tracee,
			   const struct db_call_record *call);
void call_samples_add_wake(struct call_samples *samples, const struct db_wake_record *wake);
/* Puts the reads from before `time` into the recording. */
void call_samples_settle(struct call_samples *samples, struct tracee *tracee, uint64_t time);
