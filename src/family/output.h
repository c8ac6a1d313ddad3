/* How what a family measured gets into the recording. */
#pragma once

#include "family/tracee.h"

#define DROP_NO_MEMORY "out_of_memory"

/* Into the recording. A failure to allocate is counted there, so none of these returns one. */
void tracee_add(struct tracee *tracee, const struct series_name *name, double amount);
void tracee_set(struct tracee *tracee, const struct series_name *name, double value);
void tracee_observe(struct tracee *tracee, const struct series_name *name,
		    const struct tally_key *key, const struct tally *tally);
void tracee_count_drops(struct tracee *tracee, const char *reason, uint64_t count);
/* Adds weight to the profile of `event`; with a monotonic `time` other than 0, a tick too. */
void tracee_add_stack(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
		      uint64_t stack_id, uint64_t route, uint64_t weight, uint64_t time);
/* The same without a tick, for a stack that was built in the current recording. */
void tracee_add_named_stack(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
			    uint32_t stack, uint64_t route, uint64_t weight);
void tracee_add_event(struct tracee *tracee, const struct event *event);
void tracee_add_line(struct tracee *tracee, const struct line_record *line,
		     const struct field *fields, size_t field_count);
/* Sets nodeprof_probe_up, in this recording and all later ones. `hook` is copied. */
void tracee_set_hook_up(struct tracee *tracee, const struct chosen_event *event, const char *hook,
			bool up);
/* For a hook that was detached because it is not needed: neither up nor down. */
void tracee_forget_hook(struct tracee *tracee, const char *hook);
/* A warning now and a note in the report, each only once. */
void tracee_warn(struct tracee *tracee, const char *format, ...) PRINTF_LIKE(2, 3);
/* The note alone. */
void tracee_note(struct tracee *tracee, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * A stack from capture_stack() as a stack of the current recording. An id stays known for about a
 * minute of heavy sampling after its last use here; one that is not gives [unknown].
 */
uint32_t tracee_stack(struct tracee *tracee, uint64_t stack_id);
/* The route of the request that awaits that stack's work; else `current`, from current_route(). */
uint64_t tracee_route(const struct tracee *tracee, uint64_t stack_id, uint64_t current);
/* "main", "worker-1"...: known from the first whole stack captured on that thread; until then its
 * name. */
const char *tracee_thread_role(struct tracee *tracee, uint32_t tid);

/* For the session itself. */
/* Puts the process and its notes into the current recording. */
void tracee_introduce(struct tracee *tracee);
/* Those that are up, or those that are down. */
void tracee_publish_hooks(struct tracee *tracee, bool up);
void tracee_add_tick(struct tracee *tracee, const struct tick_record *tick);
void tracee_add_stack_tally(struct tracee *tracee, const struct tally_key *key,
			    const struct tally *tally);
