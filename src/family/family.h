/*
 * What a family of events implements, and what it may use. A family is one BPF object, one file
 * here, and one row in families.c. Every callback is optional, and all run on one thread.
 */
#pragma once

#include <bpf/libbpf.h>

#include "session/session.h"

struct family {
	enum family_id id;
	const char *name;
	/* EVENT_BITs, for any of which it is loaded: those that it measures, and those that it adds
	 * to. */
	uint32_t events, assists;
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
	/* After each drain of the tallies: every second, and for session_take(). Set every gauge.
	 */
	void (*on_flush)(struct tracee *tracee, uint64_t now);
};

extern const struct family core_family, unwind_family, cpu_family, gc_family, stall_family,
	socket_family, tls_family, http2_family, offcpu_family, syscall_family, dns_family,
	pool_family, alloc_family, deopt_family, func_family, usdt_family;

const struct family *family_by_id(enum family_id id);

struct session {
	struct session_options options;
	struct recording *recording; /* replaced by each session_take(): keep no id from it */
	void *states[FAMILY_COUNT];  /* NULL where the family is not loaded */
	struct session_core *core;
};

/* A process being watched. */
struct tracee {
	struct session *session;
	struct target *target;
	struct symbolizer *symbolizer;
	uint32_t pid;
	char pid_label[12];
	char *service;
	uint64_t attached_at;	    /* monotonic */
	void *states[FAMILY_COUNT]; /* NULL where the family is not attached */
	struct hooks *hooks;
	struct tracee_core *core;
};

/* NULL where it was not chosen. */
const struct chosen_event *session_event(const struct session *session, enum event_id id);
/* For a skeleton's rodata. All false where it was not chosen. */
struct event_config session_event_config(const struct session *session, enum event_id id);
/* For NAME_bpf__open_opts(). */
const struct bpf_object_open_opts *session_open_options(const struct session *session);
/* A map of any loaded object, or NULL. */
struct bpf_map *session_map(const struct session *session, const char *name);
uint64_t session_unix_time(const struct session *session, uint64_t monotonic);

/* Into the recording. A failure to allocate is counted there, so none of these returns one. */
void tracee_add(struct tracee *tracee, const struct series_name *name, double amount);
void tracee_set(struct tracee *tracee, const struct series_name *name, double value);
void tracee_observe(struct tracee *tracee, const struct series_name *name,
		    const struct tally_key *key, const struct tally *tally);
void tracee_observe_one(struct tracee *tracee, const struct series_name *name, uint64_t ns);
void tracee_count_drops(struct tracee *tracee, const char *reason, uint64_t count);
/* Adds weight to the profile of `event`; with a monotonic `time` other than 0, a tick too. */
void tracee_add_stack(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
		      uint64_t stack_id, uint64_t route, uint64_t weight, uint64_t time);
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
/* "main", "worker-1"...: known from the first whole stack captured on that thread; until then its
 * name. */
const char *tracee_thread_role(struct tracee *tracee, uint32_t tid);
