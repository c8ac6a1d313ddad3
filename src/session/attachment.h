/* The life of one watched process, from attach to its end. */
#pragma once

#include "session/loader.h"
#include "session/process_readings.h"

/* CPU time on behalf of one process, and that of the process itself. */
struct costs {
	uint64_t family_ns[FAMILY_COUNT];
	uint64_t target_ns;
};

/* A tracee, with what families have no business in. */
struct attachment {
	struct tracee tracee;
	bool was_given_name; /* rather than named by nodeprof */
	uint64_t stopped_at; /* monotonic; 0 while it is counted */
	uint64_t flushed_at;
	uint64_t ran_at; /* the latest flush that found it to have run, or to be waiting */
	struct process_readings readings;
	struct process_state counted; /* what of BPF's counts is in the recordings */
	struct costs costs;	      /* since overhead_account() last looked */
	size_t module_count;	      /* that the families have heard of */
};

static inline struct attachment *attachment_of(struct tracee *tracee)
{
	return container_of(tracee, struct attachment, tracee);
}

/* As session_attach(). BPF counts from here on; attachment_begin() must follow. */
int attachment_new(struct loader *loader, struct target *target, const char *service,
		   struct tracee **attached, struct error *error);
void attachment_begin(struct tracee *tracee);
/* Between two recordings, so that each knows a process by one name. */
void attachment_name_again(struct tracee *tracee);
void attachment_poll(struct tracee *tracee, uint64_t now);
/* For one that is dormant and still has not run, this stands in for a flush. False if it cannot. */
bool attachment_rest(struct tracee *tracee, uint64_t now);
void attachment_flush(struct tracee *tracee, uint64_t now);
/* Takes a family off this process for good, because of its cost. */
void attachment_shed(struct tracee *tracee, enum family_id id, const struct error *why);
void attachment_stop(struct tracee *tracee);
void attachment_free(struct tracee *tracee);
