/* What the families built on bpf/lib/call.bpf.h do alike. */
#pragma once

#include "call.h"
#include "family/family.h"

#define for_each_event_of(type, event, session)                                                    \
	for (const struct chosen_event *(event) = calls_next_event(session, type, NULL); (event);  \
	     (event) = calls_next_event(session, type, event))

/* The next event of that type after `previous`, which may be NULL; NULL past the last. */
const struct chosen_event *calls_next_event(const struct session *session, enum event_id id,
					    const struct chosen_event *previous);
const struct chosen_event *calls_event_in(const struct session *session, uint64_t slot);

/* Fills in a skeleton's call_events. Returns whether any of `events` (EVENT_BITs) takes stacks. */
bool calls_configure(const struct session *session, uint32_t events,
		     struct event_config configs[MAX_SLOTS]);

/* A TALLY_CALL, or with the name of its `error` a TALLY_CALL_ERROR. */
void calls_add_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally,
		     const char *name, const char *error);

/* Deletes what a process left in a map of open calls. Returns how many calls that was. */
size_t calls_forget(const struct tracee *tracee, const struct bpf_map *map);

/*
 * The module that exports a function which every Node has, or NULL. A command that nodeprof starts
 * may not have been linked yet, so this waits a moment for it.
 */
const struct module *calls_find_library(struct tracee *tracee, const char *name,
					struct symbol *symbol);

/*
 * The first module past the `*seen` that a family has been through, which then counts all. One that
 * appears while families attach is announced later, perhaps to a family that has had it.
 */
size_t calls_take_new_modules(const struct tracee *tracee, size_t *seen);

/*
 * Reads the process's mappings again, for an event that waits for a library. The session itself
 * notices one only within a second.
 */
void calls_look_for_modules(struct tracee *tracee);
