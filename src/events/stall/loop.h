/* One event loop as user space follows it: its stalls, their victims, and its utilisation. */
#pragma once

#include "events/stall/blame.h"

/* A stall that has lasted this long is reported without waiting for its end. */
#define ONGOING_AFTER SECOND
/* Utilisation is taken between the first and the last of this many reports, a second apart. */
#define IDLE_READINGS 11

struct held_stall;

struct loop {
	uint32_t tid;
	struct loop_record latest;
	uint64_t ended_at; /* the latest stretch whose end was reported */

	uint64_t parked_at; /* its latest Atomics.wait, until BPF knows that it waits for work so */

	/* Of the stretch in progress, and maybe earlier ones. */
	sighting_list sightings;
	VEC(struct delayed_record) requests;

	/* Of the stall in progress, once it has been reported as ongoing. */
	uint64_t stall_start;
	struct blame blame;

	/* Requests that waited are read only after a stall, so its event waits for them. */
	VEC(struct held_stall *) held;

	struct idle_reading {
		uint64_t time, idle_ns;
	} readings[IDLE_READINGS];
	size_t reading_count;
};

void loop_init(struct loop *loop, uint32_t tid);
/* Reports the stalls that it still holds. */
void loop_close(struct loop *loop, struct tracee *tracee);

/* "main" or "worker-N"; NULL for a thread that runs no JavaScript. */
const char *loop_role(struct tracee *tracee, uint32_t tid);

void loop_add_sighting(struct loop *loop, struct tracee *tracee, const struct loop_wait *sighting);
void loop_add_request(struct loop *loop, struct tracee *tracee,
		      const struct delayed_record *request);
/* `is_last` where nothing more will be heard of the process. */
void loop_add_report(struct loop *loop, struct tracee *tracee, const struct loop_record *report,
		     bool is_last);

/* Whether BPF has yet to be told that this worker waits for work in Atomics.wait. */
bool loop_should_park(const struct loop *loop);

/* Was it in one waiting poll between its last two readings, the last at `time` or later? */
bool loop_was_asleep(const struct loop *loop, uint64_t time);
/* Stands in for a report from such a loop, which is known not to have run since. */
void loop_sleep_until(struct loop *loop, uint64_t now);

/* Reports the held stalls whose time has come. */
void loop_release_stalls(struct loop *loop, struct tracee *tracee, uint64_t now);
/* Reports the stall in progress again, as lasting until `now`. */
void loop_repeat_stall(const struct loop *loop, struct tracee *tracee, uint64_t now);
void loop_set_gauges(const struct loop *loop, struct tracee *tracee, uint64_t now);
