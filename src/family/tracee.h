/* What a family may know: the process that it watches, and the session that all processes share. */
#pragma once

#include <bpf/libbpf.h>

#include "family/options.h"
#include "family/repeats.h"
#include "names/stack_table.h"

/* The command that nodeprof started, if it did. */
struct command_start {
	uint32_t pid;
	bool is_held;  /* right now, before any script has run */
	uint64_t time; /* monotonic */
	uint64_t held_ns;
	uint64_t unsampled_ns; /* the CPU time that Node had used before it was held */
};

struct session {
	struct session_options options;
	struct recording *recording; /* replaced by each session_take(): keep no id from it */
	const struct family *const *families;	  /* by id */
	void *states[FAMILY_COUNT];		  /* NULL where the family is not loaded */
	struct bpf_object *objects[FAMILY_COUNT]; /* likewise, and until all have loaded */
	struct bpf_object_open_opts open_options;
	struct table tracees; /* of struct tracee_entry */
	struct stack_table stacks;
	struct strings warnings; /* given already */
	uint64_t unix_minus_monotonic;
	struct command_start command;
};

struct hook_status {
	uint32_t slot, name; /* the name is in tracee.hook_names */
	bool up;
};

/* What the `memory` event knows of a process that has just ended. */
struct end_explanation {
	bool is_heap_full;
	uint64_t heap_limit;	    /* 0 where unknown */
	const struct event *census; /* its latest, or NULL */
};

/* A process being watched. */
struct tracee {
	struct session *session;
	struct target *target;
	struct symbolizer *symbolizer;
	uint32_t pid;
	char pid_label[12];
	char *service;
	uint64_t attached_at; /* monotonic */
	uint64_t cpu_ns;      /* that it had used at the latest flush */
	/* Set by a family in each flush while its figures change though the process does not run.
	 */
	bool is_waiting;
	bool is_dormant; /* it has not run for a while: it is polled once a second, and seldom
			    flushed */
	bool has_ended;	 /* by exit or exec */
	void *states[FAMILY_COUNT];   /* NULL where the family is not attached */
	double unmeasured[MAX_SLOTS]; /* of each event: 1 less its nodeprof_measured_ratio */
	struct hooks *hooks;
	/* Set by the family that knows routes. It writes "GET /users/:id", or returns false. */
	bool (*name_route)(struct tracee *tracee, uint64_t id, char *name, size_t size);
	/* Likewise: whether it has read a request since it was attached. */
	bool (*has_served)(const struct tracee *tracee);
	/* Set by the family that knows heaps. The first hears all of METRIC_LOOP_BLOCK. */
	void (*hear_stretches)(struct tracee *tracee, const char *thread,
			       const struct observations *stretches);
	void (*explain_end)(const struct tracee *tracee, struct end_explanation *end);
	/* Set by the family that knows errors: the class of an uncaught one, or NULL; and where it
	 * was made. */
	const char *(*describe_crash)(struct tracee *tracee, uint32_t *stack);

	struct repeats repeats;
	struct thread_roles roles;
	struct strings notes, hook_names;
	VEC(struct hook_status) hook_statuses;
};

struct tracee_entry {
	uint32_t pid;
	struct tracee *tracee;
};

#define for_each_tracee(entry, session)                                                            \
	table_for_each(struct tracee_entry, entry, &(session)->tracees)

/* Takes `target`, which tracee_close() closes. */
void tracee_open(struct tracee *tracee, struct session *session, struct target *target);
void tracee_close(struct tracee *tracee);
/* NULL where that process is not watched. */
struct tracee *tracee_find(const struct session *session, uint32_t pid);

/* NULL where it was not chosen. */
const struct chosen_event *session_event(const struct session *session, enum event_id id);
/* For a skeleton's rodata. All false where it was not chosen. */
struct event_config session_event_config(const struct session *session, enum event_id id);
/* For NAME_bpf__open_opts(). */
const struct bpf_object_open_opts *session_open_options(const struct session *session);
/* A map of any loaded object, or NULL. */
struct bpf_map *session_map(const struct session *session, const char *name);
uint64_t session_unix_time(const struct session *session, uint64_t monotonic);
