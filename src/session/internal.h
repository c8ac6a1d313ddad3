/* What the files behind session.h and family.h share. No family includes it. */
#pragma once

#include "family/family.h"
#include "names/stack_table.h"
#include "names/thread_role.h"
#include "session/loader.h"
#include "session/overhead.h"
#include "session/process_readings.h"
#include "session/tallies.h"

#define DROP_NO_MEMORY "out_of_memory"

struct session_core {
	struct loader loader;
	struct control *control;
	int processes_fd;
	struct ring_buffer *ring;
	size_t ring_bytes, bytes_read; /* in the read that is under way */
	struct tallies tallies;
	struct stack_table stacks;
	struct table tracees;	       /* of struct tracee_entry */
	VEC(struct tick_record) ticks; /* whose counts have not been drained yet */
	struct strings warnings;       /* given already */
	uint64_t unix_minus_monotonic;
	uint64_t flushed_at, next_flush;
	uint64_t skipped_runs; /* that are in the recordings */
	struct overhead overhead;
};

struct tracee_entry {
	uint32_t pid;
	struct tracee *tracee;
};

struct hook_status {
	uint32_t slot, name; /* the name is in tracee_core.hook_names */
	bool up;
};

struct tracee_core {
	bool has_ended, is_stopped;
	struct thread_roles roles;
	struct process_readings readings;
	struct process_state counted; /* what of BPF's counts is in the recordings */
	struct costs costs;	      /* since overhead_account() last looked */
	size_t module_count;	      /* that the families have heard of */
	struct strings notes, hook_names;
	VEC(struct hook_status) hooks;
};

/* Calls an optional callback of each family that is attached to `tracee`. */
#define TELL_FAMILIES(tracee, callback, ...)                                                       \
	for (enum family_id told = 0; told < FAMILY_COUNT; told++)                                 \
		if ((tracee)->states[told] && family_by_id(told)->callback)                        \
	family_by_id(told)->callback(tracee, ##__VA_ARGS__)

/* tracee.c */
struct tracee *tracee_find(const struct session *session, uint32_t pid);
void tracee_poll(struct tracee *tracee, uint64_t now);
void tracee_stop(struct tracee *tracee);
void tracee_flush(struct tracee *tracee, uint64_t now);
/* Takes a family off this process for good, because of its cost. */
void tracee_shed(struct tracee *tracee, enum family_id id, const struct error *why);
void tracee_free(struct tracee *tracee);

/* tracee_output.c */
/* Puts the process and its notes into the current recording. */
void tracee_introduce(struct tracee *tracee);
/* Those that are up, or those that are down. */
void tracee_publish_hooks(struct tracee *tracee, bool up);
void tracee_add_tick(struct tracee *tracee, const struct tick_record *tick);
void tracee_add_stack_tally(struct tracee *tracee, const struct tally_key *key,
			    const struct tally *tally);
