#include "names/thread_role.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "target/procfs.h"

#define FIRST_PRUNE 256

enum role {
	ROLE_UNKNOWN,
	ROLE_WORKER,
	ROLE_POOL,
	ROLE_HELPER,
};

struct known_thread {
	uint32_t tid;
	enum role role;
	uint32_t worker_number;
	char label[24];
};

void thread_roles_init(struct thread_roles *roles, pid_t pid)
{
	*roles = (struct thread_roles){ pid, TABLE_OF(struct known_thread, tid), FIRST_PRUNE };
}

void thread_roles_free(struct thread_roles *roles)
{
	table_free(&roles->threads);
}

static int read_thread(const struct thread_roles *roles, uint32_t tid, struct proc_stat *stat)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%u/stat", roles->pid, tid);
	return proc_stat_read_at(AT_FDCWD, path, stat);
}

static enum role role_by_name(const char *comm)
{
	if (strcmp(comm, "libuv-worker") == 0)
		return ROLE_POOL;
	return strstr(comm, "V8Worker") || strstr(comm, "DelayedTask") ? ROLE_HELPER : ROLE_UNKNOWN;
}

static enum role role_by_frame(const struct frame *frame)
{
	static const struct {
		const char *part;
		enum role role;
	} signs[] = {
		{ "node::worker::Worker::Run", ROLE_WORKER },
		{ "PlatformWorkerThread", ROLE_HELPER },
		{ "DelayedTaskScheduler::", ROLE_HELPER },
		{ "DefaultJobWorker::Run", ROLE_HELPER },
		{ "::BlockingPop", ROLE_HELPER },
		{ "uv__fs_work", ROLE_POOL },
		{ "uv__queue_work", ROLE_POOL },
	};

	if (frame->kind == FRAME_JS)
		return ROLE_WORKER;
	array_for_each(sign, signs)
		if (strstr(frame->name, sign->part))
			return sign->role;
	return ROLE_UNKNOWN;
}

/* The outermost frame that tells anything decides: a worker may do a helper's task. */
static enum role role_by_stack(const struct stacks *stacks, uint32_t stack)
{
	enum role role = ROLE_UNKNOWN;
	struct frame entry = { .name = "", .file = "" };

	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);
		const char *library = text_basename(frame.file);

		role = role_by_frame(&frame) ?: role;
		if (!text_starts_with(library, "libc.") && !text_starts_with(library, "libc-") &&
		    !text_starts_with(library, "libpthread") &&
		    !text_starts_with(library, "ld-musl"))
			entry = frame;
	}
	/* The pool's threads start in libuv's worker(), which has no name in a stripped library. */
	if (!role && (strcmp(entry.name, "worker") == 0 ||
		      text_starts_with(text_basename(entry.file), "libuv.")))
		return ROLE_POOL;
	return role;
}

/* The lowest that no running worker has, so that workers that come and go make few labels. */
static uint32_t free_worker_number(struct thread_roles *roles)
{
	struct proc_stat stat;

	for (uint32_t number = 1;; number++) {
		bool taken = false;

		table_for_each(struct known_thread, thread, &roles->threads) {
			if (thread->worker_number != number)
				continue;
			taken = read_thread(roles, thread->tid, &stat) != -ESRCH ||
				read_thread(roles, roles->pid, &stat) == -ESRCH;
			if (!taken)
				thread->worker_number = 0;
		}
		if (!taken)
			return number;
	}
}

static void assign(struct thread_roles *roles, struct known_thread *thread, enum role role,
		   const char *comm)
{
	thread->role = role;
	if (role == ROLE_WORKER) {
		thread->worker_number = free_worker_number(roles);
		snprintf(thread->label, sizeof(thread->label), "worker-%u", thread->worker_number);
	} else {
		text_copy(thread->label, sizeof(thread->label),
			  role == ROLE_POOL	? "libuv-pool"
			  : role == ROLE_HELPER ? "v8-helper"
						: comm);
	}
}

/* Only among the older half: counts of a thread that has just ended may still be on their way. */
static void forget_ended(struct thread_roles *roles)
{
	struct proc_stat stat;

	for (uint32_t i = roles->threads.count / 2; i-- > 0;) {
		struct known_thread *thread = table_at(&roles->threads, i);

		if (read_thread(roles, thread->tid, &stat) == -ESRCH)
			table_remove(&roles->threads, thread);
	}
	roles->prune_at = MAX(FIRST_PRUNE, roles->threads.count + roles->threads.count / 2);
}

static struct known_thread *get_thread(struct thread_roles *roles, uint32_t tid)
{
	if (roles->threads.count >= roles->prune_at)
		forget_ended(roles);
	return table_get(&roles->threads, &tid);
}

void thread_roles_learn(struct thread_roles *roles, uint32_t tid, const char *comm,
			const struct stacks *stacks, uint32_t stack)
{
	struct known_thread *thread = (pid_t)tid == roles->pid ? NULL : get_thread(roles, tid);

	if (thread && !thread->role)
		assign(roles, thread, role_by_name(comm) ?: role_by_stack(stacks, stack), comm);
}

const char *thread_roles_find(struct thread_roles *roles, uint32_t tid)
{
	struct known_thread *thread;
	struct proc_stat stat;

	if ((pid_t)tid == roles->pid)
		return "main";
	thread = get_thread(roles, tid);
	if (thread && !thread->label[0] && !read_thread(roles, tid, &stat))
		assign(roles, thread, role_by_name(stat.comm), stat.comm);
	return thread && thread->label[0] ? thread->label : NAME_UNKNOWN;
}
