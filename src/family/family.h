/*
 * What a family of events implements, and what it may use. A family is one BPF object, one file or
 * folder in src/events, and one row in include/families.h. Every callback is optional, and all run
 * on one thread.
 */
#pragma once

#include "family/output.h"

struct family {
	enum family_id id;
	const char *name;
	/* EVENT_BITs, for any of which it is loaded: those that it measures, and those that it adds
	 * to. */
	uint32_t events, assists;
	/* FAMILY_BITs of those without which it is not attached to a process. */
	uint32_t requires;
	const char *hooks;			    /* in order of preference, for `doctor` */
	const char *drop_reasons[MAX_DROP_REASONS]; /* labels for count_drop() */
	/* Of the zeroed blocks at probe->states[id] and tracee->states[id]. */
	size_t state_size, tracee_state_size;

	/*
	 * Opens and configures its skeleton, which is then loaded and has its tracepoints attached.
	 * -EINVAL means that the user wrote an event wrongly.
	 */
	int (*open)(struct session *session, struct bpf_object_skeleton **skeleton,
		    struct error *error);
	/* After that: the last moment at which privilege is certain. */
	int (*start)(struct session *session, struct error *error);
	/* Called if open() was, whatever failed. */
	void (*close)(struct session *session);

	/*
	 * Work for attach() that needs no BPF and can be done while the programs are still loading.
	 * It has no tracee state yet, and attach() may never follow.
	 */
	void (*prepare)(struct tracee *tracee);
	/* Nothing is counted until all have attached. A failure disables it for this process. */
	int (*attach)(struct tracee *tracee, struct error *error);
	/* Counting has begun: BPF knows the process from now on. */
	void (*begin)(struct tracee *tracee);
	/* Counting has ended; a last drain and flush follow. */
	void (*stop)(struct tracee *tracee);
	/* Called if attach() was. Its hooks are detached for it. */
	void (*detach)(struct tracee *tracee);

	void (*on_record)(struct tracee *tracee, const struct record *record, size_t size);
	void (*on_tally)(struct tracee *tracee, const struct tally_key *key,
			 const struct tally *tally);
	void (*on_tick)(struct tracee *tracee, const struct tick_record *tick);
	/* Modules from index `first` on were loaded after attach. */
	void (*on_new_modules)(struct tracee *tracee, size_t first);
	/* After each read of the ring. Keep it free for an idle process: there may be hundreds. */
	void (*on_poll)(struct tracee *tracee, uint64_t now);
	/* For all its processes at once, while a drain can still take in what this counts. */
	void (*before_drain)(struct session *session);
	/* After each drain of the tallies: every second unless it is dormant, and for
	 * session_take(). Set every gauge.
	 */
	void (*on_flush)(struct tracee *tracee, uint64_t now);
	/* After the last flush of a recording that is about to be handed over. */
	void (*on_take)(struct tracee *tracee, uint64_t now);
	/*
	 * For --max-overhead: measures only one in `weight` in full, and lets that stand for the
	 * rest. It is 1 again when there is room.
	 */
	void (*thin_out)(struct tracee *tracee, uint32_t weight);
};

/* Whether any of the chosen events needs that family. */
static inline bool session_wants(const struct session *session, enum family_id id)
{
	const struct family *family = session->families[id];

	for (size_t slot = 0; slot < session->options.events.count; slot++)
		if ((family->events | family->assists) &
		    EVENT_BIT(session->options.events.events[slot].id))
			return true;
	return false;
}

#define DECLARE_FAMILY(ID, name) extern const struct family name##_family;
FAMILIES(DECLARE_FAMILY)

/* Calls an optional callback of each family that is attached to `tracee`. */
#define TELL_FAMILIES(tracee, callback, ...)                                                       \
	for (enum family_id told = 0; told < FAMILY_COUNT; told++)                                 \
		if ((tracee)->states[told] && (tracee)->session->families[told]->callback)         \
	(tracee)->session->families[told]->callback(tracee, ##__VA_ARGS__)
