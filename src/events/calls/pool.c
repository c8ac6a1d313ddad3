/* The `pool` event; and for other events' stacks, who asked the thread pool for what it does. */
#include <stdio.h>

#include "base/text.h"
#include "events/calls/calls.h"
#include "hooks/hooks.h"

#include "pool.skel.h"

#define SERVED_EVENTS (EVENT_BIT(EVENT_FS) | EVENT_BIT(EVENT_DNS) | EVENT_BIT(EVENT_SYSCALL))
#define LABEL "libuv thread pool"

static const char *const kind_names[JOB_KINDS] = {
	[JOB_WORK] = "work",
	[JOB_FS] = "fs",
	[JOB_DNS] = "dns",
};

struct pool_state {
	struct pool_bpf *bpf;		  /* NULL where nothing needs it */
	const struct chosen_event *event; /* whose budget the hooks are on */
};

static const struct chosen_event *first_in_need(const struct session *session)
{
	const struct event_set *set = &session->options.events;

	for (size_t slot = 0; slot < set->count; slot++)
		if (SERVED_EVENTS & EVENT_BIT(set->events[slot].id) &&
		    set->events[slot].config.stacks)
			return &set->events[slot];
	return NULL;
}

static int open_pool(struct session *session, struct bpf_object_skeleton **skeleton,
		     struct error *error)
{
	struct pool_state *state = session->states[FAMILY_POOL];

	state->event = session_event(session, EVENT_POOL) ?: first_in_need(session);
	if (!state->event)
		return 0;
	state->bpf = pool_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	state->bpf->rodata->pool_event = session_event_config(session, EVENT_POOL);
	state->bpf->rodata->takes_stacks = calls_configure(
		session, SERVED_EVENTS | EVENT_BIT(EVENT_POOL), state->bpf->rodata->call_events);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static void close_pool(struct session *session)
{
	pool_bpf__destroy(((struct pool_state *)session->states[FAMILY_POOL])->bpf);
}

/* The kernel's thread that polls the ring. libuv sends file operations only to such a ring. */
static bool has_io_uring_thread(const struct tracee *tracee)
{
	pid_list tids = {};
	bool found = false;

	proc_list_threads((pid_t)tracee->pid, &tids);
	vec_for_each(tid, &tids) {
		struct proc_stat stat;

		found |= !proc_stat_read(*tid, &stat) && text_starts_with(stat.comm, "iou-sqp-");
	}
	vec_free(&tids);
	return found;
}

struct libuv_hook {
	const char *function;
	struct bpf_program *program;
	uint32_t cookie;
};

static int hook_libuv(struct tracee *tracee, const struct module *libuv,
		      const struct libuv_hook *wanted, struct error *error)
{
	const struct pool_state *state = tracee->session->states[FAMILY_POOL];
	struct hook hook = { wanted->program, state->event, LABEL, wanted->cookie };
	struct symbol symbol;

	if (binary_find_symbol(libuv->binary, SYMBOLS_ALL, wanted->function, &symbol))
		return fail(
			error, -ENOENT,
			"%s of process %u is stripped, so its thread pool cannot be followed: there is no `pool` event, and asynchronous calls lack the JavaScript that made them. Install its debug symbols (libuv1-dbgsym on Debian).",
			text_basename(libuv->mapping.path), tracee->pid);
	return hook_function(tracee, &hook, libuv, &symbol, error);
}

/* Which of them exist depends on the version. What one misses is counted as a lost stack. */
static void hook_io_uring(struct tracee *tracee, const struct module *libuv,
			  struct bpf_program *program)
{
	static const char *const operations[] = {
		"close",  "ftruncate", "fsync_or_fdatasync", "link",   "mkdir",
		"open",	  "statx",     "read_or_write",	     "rename", "symlink",
		"unlink",
	};

	array_for_each(operation, operations) {
		char function[64];

		snprintf(function, sizeof(function), "uv__iou_fs_%s", *operation);
		hook_libuv(tracee, libuv, &(struct libuv_hook){ function, program, BY_IO_URING },
			   NULL);
	}
}

static int hook_pool(struct tracee *tracee, const struct pool_bpf *bpf, const struct module *libuv,
		     struct error *error)
{
	const struct libuv_hook hooks[] = {
		{ "uv__fs_work", bpf->progs.on_job_begin, JOB_FS },
		{ "uv__getaddrinfo_work", bpf->progs.on_job_begin, JOB_DNS },
		{ "uv__getnameinfo_work", bpf->progs.on_job_begin, JOB_DNS },
		{ "uv__queue_work", bpf->progs.on_job_begin, JOB_WORK },
		{ "uv_async_send", bpf->progs.on_job_end },
		{ "uv__work_submit", bpf->progs.on_job_submit, BY_WORK_SUBMIT },
		{ "uv_queue_work", bpf->progs.on_job_submit, BY_QUEUE_WORK },
	};

	array_for_each(hook, hooks) {
		int err = hook_libuv(tracee, libuv, hook, error);

		if (err) {
			hooks_detach_labelled(tracee, LABEL);
			return err;
		}
	}
	if (session_event_config(tracee->session, EVENT_FS).stacks && has_io_uring_thread(tracee))
		hook_io_uring(tracee, libuv, bpf->progs.on_job_submit);
	return 0;
}

static int attach_pool(struct tracee *tracee, struct error *error)
{
	const struct pool_state *state = tracee->session->states[FAMILY_POOL];
	const struct module *libuv;
	struct symbol symbol;

	if (!state->bpf)
		return 0;
	libuv = calls_find_library(tracee, "uv_queue_work", &symbol);
	return hook_pool(tracee, state->bpf, libuv ?: symbolizer_node_module(tracee->symbolizer),
			 error);
}

static void detach_pool(struct tracee *tracee)
{
	const struct pool_state *state = tracee->session->states[FAMILY_POOL];

	if (state->bpf)
		calls_forget(tracee, state->bpf->maps.queued_jobs);
}

static void on_line(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct call_line *line = (const struct call_line *)record;
	const struct field fields[] = {
		TEXT_FIELD("name", kind_names[line->name % JOB_KINDS]),
		DURATION_FIELD("wait_seconds", line->result),
		DURATION_FIELD("run_seconds", line->line.duration_ns - line->result),
	};

	(void)size;
	tracee_add_line(tracee, &line->line, fields, ARRAY_SIZE(fields));
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	char name[16];

	snprintf(name, sizeof(name), "%s %s", kind_names[key->labels[1] / 2 % JOB_KINDS],
		 key->labels[1] % 2 == PHASE_WAIT ? "wait" : "run");
	calls_add_tally(tracee, key, tally, name, NULL);
}

const struct family pool_family = {
	.id = FAMILY_POOL,
	.name = "pool",
	.events = EVENT_BIT(EVENT_POOL),
	.assists = SERVED_EVENTS,
	.hooks = "uprobes on libuv's uv__work_submit, its work functions and uv_async_send",
	.drop_reasons = { [DROP_POOL_UNTRACKED] = "pool_untracked" },
	.state_size = sizeof(struct pool_state),
	.open = open_pool,
	.close = close_pool,
	.attach = attach_pool,
	.detach = detach_pool,
	.on_record = on_line,
	.on_tally = on_tally,
};
