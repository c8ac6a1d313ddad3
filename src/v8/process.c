#include "v8/process.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "sym/node_binary.h"
#include "target/thread_sample.h"

#define MAX_MAPS_SIZE (128 * MIB)
#define MAX_SYSCALL_TEXT 512
#define PATIENCE (10 * SECOND)
/* How much of a running thread's stack counts as in use, since its stack pointer is unknown. */
#define RUNNING_STACK (128 * KIB)
#define MAX_STACK (64 * MIB)
#define THREAD_LOOKS 20
#define TICK_TIMEOUT_MS 200
#define DERIVING_TRIES 200
#define LOOK_INTERVAL (5 * MILLISECOND)

static int read_file_backed(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct v8_process *process = container_of(memory, struct v8_process, file_backed);

	if (!binary_read(process->binary, address - process->bias, out, size))
		return 0;
	return memory_read(&process->target->memory, address, out, size);
}

static int read_binary(struct v8_process *process, const struct module *node, struct error *error)
{
	struct symbol platform;
	int err = v8_constants_read(node->binary, &process->constants);

	if (err)
		return fail(error, err, "reading its symbols failed (%s)", strerror(-err));
	if (binary_find_symbol(node->binary, SYMBOLS_EXPORTED, NODE_PLATFORM_SYMBOL, &platform))
		return fail(error, -ENOTSUP, "its binary does not export Node's platform");
	process->binary = binary_retain(node->binary);
	process->bias = node->bias;
	process->platform = node->bias + platform.address;
	node_version_read(node, &process->target->memory, process->version);
	return v8_layout_derive(&process->constants, &process->layout, error)
		       ?: v8_object_layout_derive(&process->constants, &process->objects, error);
}

int v8_process_open(struct target *target, struct v8_process *process, struct error *error)
{
	const struct module *node;
	struct modules *modules;
	struct error reason;
	int err = modules_open(target, &modules);

	*process = (struct v8_process){ { read_file_backed }, target };
	if (err)
		return fail(error, err, "cannot read the code that %d has loaded: %s.",
			    target->id.pid, strerror(-err));
	node = node_module_find(modules);
	if (!node)
		err = fail(error, -ENOEXEC,
			   "%d is not a Node.js process. 'nodeprof list' shows those that are.",
			   target->id.pid);
	else if ((err = read_binary(process, node, &reason)))
		error_describe(
			error,
			"cannot read the heap of %d: %s. A newer nodeprof may know this Node.",
			target->id.pid, reason.message);
	modules_close(modules);
	if (err)
		v8_process_close(process);
	return err;
}

void v8_process_close(struct v8_process *process)
{
	if (process->binary)
		binary_release(process->binary);
	process->binary = NULL;
	vec_free(&process->constants);
	vec_free(&process->threads);
}

/* The file holds "running", or a system call with its arguments, the stack pointer and the pc. */
uint64_t v8_thread_stack_pointer(const struct target *target, pid_t tid)
{
	char path[64], *text, *space;
	uint64_t pointer = 0;

	snprintf(path, sizeof(path), "task/%d/syscall", tid);
	if (target_read_file(target, ACCESS_PROC_FILE, path, MAX_SYSCALL_TEXT, &text, NULL))
		return 0;
	space = strrchr(text, ' ');
	if (space)
		space = memrchr(text, ' ', space - text);
	if (space)
		pointer = strtoull(space, NULL, 16);
	free(text);
	return pointer;
}

/* The main thread's stack may not have grown down to its limit yet, so it is the next mapping. */
static void find_stack(struct v8_thread *thread, const char *maps, pid_t pid)
{
	for (const char *line = maps, *next; *line; line = next + !!*next) {
		const char *dash = strchrnul(line, '-');
		uint64_t end = *dash ? strtoull(dash + 1, NULL, 16) : 0;

		next = strchrnul(line, '\n');
		if (end <= thread->isolate.stack_limit)
			continue;
		thread->stack_end = end;
		if (memmem(line, next - line, " [stack]", strlen(" [stack]")))
			thread->tid = pid;
		return;
	}
}

/*
 * Returns how many isolates are still without a thread. A thread that runs does not tell its stack
 * pointer, so with `sample` it is taken from one tick of a timer.
 */
static size_t match_threads(struct v8_process *process, const pid_list *tids,
			    struct thread_sample *sample)
{
	size_t unmatched = 0;

	vec_for_each(tid, tids) {
		uint64_t pointer = v8_thread_stack_pointer(process->target, *tid);

		if (!pointer && sample && *tid != process->target->id.pid &&
		    !thread_sample_take(*tid, TICK_TIMEOUT_MS, sample))
			pointer = sample->sp;
		vec_for_each(thread, &process->threads)
			if (!thread->tid && v8_thread_has_on_stack(thread, pointer))
				thread->tid = *tid;
	}
	vec_for_each(thread, &process->threads)
		unmatched += !thread->tid;
	return unmatched;
}

/* /proc lists threads in the order of their start, which their ids lose when they wrap. */
static size_t rank_of(const struct v8_thread *thread, const pid_list *tids)
{
	size_t rank = 0;

	while (rank < tids->count && tids->items[rank] != thread->tid)
		rank++;
	return rank;
}

static int compare_threads(const void *left, const void *right, void *tids)
{
	const struct v8_thread *a = left, *b = right;

	return COMPARE(rank_of(a, tids), rank_of(b, tids))
		       ?: COMPARE(a->isolate.address, b->isolate.address);
}

static int place_isolates(struct v8_process *process, const v8_isolates *isolates)
{
	pid_t pid = process->target->id.pid;
	struct thread_sample sample;
	pid_list tids = {};
	char *maps;
	int err = target_read_file(process->target, ACCESS_PROC_FILE, "maps", MAX_MAPS_SIZE, &maps,
				   NULL);

	if (err)
		return err;
	vec_for_each(isolate, isolates) {
		struct v8_thread thread = { *isolate };

		find_stack(&thread, maps, pid);
		if (!vec_push(&process->threads, thread))
			err = -ENOMEM;
	}
	free(maps);
	err = err ?: proc_list_threads(pid, &tids);
	for (int look = 0;
	     !err && look < THREAD_LOOKS && match_threads(process, &tids, look ? &sample : NULL);
	     look++)
		usleep(LOOK_INTERVAL / MICROSECOND);
	if (!err)
		qsort_r(process->threads.items, process->threads.count, sizeof(struct v8_thread),
			compare_threads, &tids);
	vec_free(&tids);
	return err;
}

int v8_process_find_threads(struct v8_process *process, struct error *error)
{
	struct v8_heap reader = { &process->target->memory, &process->layout };
	pid_t pid = process->target->id.pid;
	v8_isolates isolates = {};
	int err = v8_isolates_find(&reader, process->platform, &isolates);

	process->threads.count = 0;
	if (!err && isolates.count)
		err = place_isolates(process, &isolates);
	vec_free(&isolates);
	if (target_has_exited(process->target))
		return fail(error, -ESRCH, "process %d has exited.", pid);
	if (err)
		return fail(error, err, "cannot find the heaps of %d: %s.", pid, strerror(-err));
	if (!process->threads.count)
		return fail(
			error, -ENOTSUP,
			"found no heap in %d. If it has only just started, try again; else a newer nodeprof may know this Node.",
			pid);
	return 0;
}

void v8_thread_label(const struct v8_process *process, const struct v8_thread *thread, char *label,
		     size_t size)
{
	pid_t pid = process->target->id.pid;

	if (thread->tid == pid)
		snprintf(label, size, "main");
	else
		snprintf(label, size, "worker-%td",
			 thread - process->threads.items + (process->threads.items->tid != pid));
}

static void bound_stack(const struct v8_process *process, const struct v8_thread *thread,
			struct v8_source *source)
{
	uint64_t pointer = v8_thread_stack_pointer(process->target, thread->tid);
	uint64_t limit = thread->isolate.stack_limit, end = thread->stack_end;

	if (end <= limit || end - limit > MAX_STACK)
		return;
	if (!v8_thread_has_on_stack(thread, pointer))
		pointer = end - MIN(end - limit, RUNNING_STACK);
	source->stack_start = pointer / sizeof(uint64_t) * sizeof(uint64_t);
	source->stack_end = end;
}

int v8_thread_source(struct v8_process *process, const struct v8_thread *thread,
		     struct v8_source *source, struct error *error)
{
	struct v8_heap reader = { &process->target->memory, &process->layout };
	struct error reason;

	*source = (struct v8_source){
		.memory = &process->target->memory,
		.outside = &process->file_backed,
		.layout = &process->layout,
		.objects = &process->objects,
		.isolate = thread->isolate,
		.patience_ns = PATIENCE,
	};
	bound_stack(process, thread, source);
	for (int tries = 1;
	     v8_spaces_derive(&reader, thread->isolate.heap, &source->spaces, &reason); tries++) {
		if (tries == DERIVING_TRIES)
			return fail(error, -ENOTSUP, "%s", reason.message);
		usleep(LOOK_INTERVAL / MICROSECOND);
		v8_heap_refresh(&reader);
	}
	return 0;
}
