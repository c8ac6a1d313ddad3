#include "events/memory/heaps.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/text.h"
#include "heap_watch.h"

/* A worker that is gone sooner is not worth the search, which takes a few milliseconds. */
#define LEAST_AGE (SECOND / 2)
#define MAX_STACK (1024 * MIB)
#define QUICK_SEARCHES 10
#define SLOW_SEARCH_INTERVAL (60 * SECOND)

struct thread {
	uint32_t tid;
	uint32_t look; /* in which it was last seen */
	uint64_t first_seen, cpu_ns, stack_pointer;
	bool was_searched;
};

int heaps_open(struct heaps *heaps, struct tracee *tracee, const struct bpf_program *iterator,
	       struct error *error)
{
	const struct module *node = symbolizer_node_module(tracee->symbolizer);
	struct symbol platform;

	heaps->threads = TABLE_OF(struct thread, tid);
	if (binary_find_symbol(node->binary, SYMBOLS_EXPORTED, NODE_PLATFORM_SYMBOL, &platform))
		return fail(
			error, -ENOTSUP,
			"the heap of %u is not measured: its binary does not export Node's platform. A newer nodeprof may know this Node.",
			tracee->pid);
	heaps->platform = node->bias + platform.address;
	heaps->search_due = 1;
	return thread_visit_open(&heaps->visit, tracee, iterator, error);
}

void heaps_close(struct heaps *heaps)
{
	thread_visit_close(&heaps->visit);
	vec_for_each(heap, &heaps->list)
		heap_free(*heap);
	vec_free(&heaps->list);
	table_free(&heaps->threads);
}

struct heap *heaps_find(const struct heaps *heaps, uint32_t tid)
{
	vec_for_each(heap, &heaps->list)
		if ((*heap)->tid == tid)
			return *heap;
	return NULL;
}

bool heaps_are_lost(const struct heaps *heaps)
{
	return heaps->failures >= QUICK_SEARCHES;
}

static bool note_thread(struct heaps *heaps, const struct tracee *tracee,
			const struct thread_reading *reading, uint64_t now)
{
	struct thread *thread = table_get(&heaps->threads, &(uint32_t){ reading->tid });

	if (!thread)
		return false;
	thread->first_seen = thread->first_seen ?: now;
	thread->look = heaps->looks;
	thread->cpu_ns = reading->cpu_ns;
	thread->stack_pointer = reading->stack_pointer;
	if (thread->tid == tracee->pid)
		heaps->limit_bytes = reading->limit_pages * getpagesize();
	return true;
}

/* False unless every thread was noted. A process that has ended has none. */
static bool read_threads(struct heaps *heaps, struct tracee *tracee, uint64_t now)
{
	int fd = bpf_iter_create(bpf_link__fd(heaps->visit.link));
	struct thread_reading readings[64];
	size_t count = 0;
	ssize_t size = -1;
	bool ok = true;

	while (fd >= 0 && (size = read(fd, readings, sizeof(readings))) > 0)
		for (size_t i = 0; i < size / sizeof(*readings); i++, count++)
			ok &= note_thread(heaps, tracee, &readings[i], now);
	if (fd >= 0)
		close(fd);
	if (size < 0 || !ok)
		tracee_count_drops(tracee, "thread_visit_failed", 1);
	return !size && ok && count;
}

static void follow_threads(struct heaps *heaps)
{
	size_t kept = 0;

	for (uint32_t i = heaps->threads.count; i-- > 0;)
		if (((struct thread *)table_at(&heaps->threads, i))->look != heaps->looks)
			table_remove(&heaps->threads, table_at(&heaps->threads, i));
	vec_for_each(heap, &heaps->list) {
		const struct thread *thread = table_find(&heaps->threads, &(*heap)->tid);

		if (thread) {
			(*heap)->cpu_ns = thread->cpu_ns;
			heaps->list.items[kept++] = *heap;
		} else {
			heap_free(*heap);
		}
	}
	heaps->list.count = kept;
}

/* An isolate knows where its thread's stack overflows, and no other thread is as near to that. */
static const struct thread *thread_of(const struct heaps *heaps, const struct v8_isolate *isolate)
{
	const struct thread *nearest = NULL;

	table_for_each(const struct thread, thread, &heaps->threads)
		if (thread->stack_pointer > isolate->stack_limit &&
		    thread->stack_pointer - isolate->stack_limit < MAX_STACK &&
		    (!nearest || thread->stack_pointer < nearest->stack_pointer))
			nearest = thread;
	return nearest;
}

/* Roles are learnt from stacks, and a thread with an isolate is one that runs JavaScript. */
static const char *label_thread(struct tracee *tracee, uint32_t tid)
{
	struct frame script = { .name = "", .file = "", .kind = FRAME_JS };
	struct stacks stacks;
	uint32_t stack;

	stacks_init(&stacks);
	stack = stacks_push(&stacks, STACK_EMPTY, &script);
	if (stack != STACK_FAILED)
		thread_roles_learn(&tracee->roles, tid, "", &stacks, stack);
	stacks_free(&stacks);
	return tracee_thread_role(tracee, tid);
}

static int add_heap(struct heaps *heaps, struct tracee *tracee, const struct v8_isolate *isolate,
		    uint64_t now)
{
	const struct thread *thread = thread_of(heaps, isolate);
	struct v8_heap reader = { &tracee->target->memory };
	struct heap *heap;
	int err;

	if (!thread || heaps_find(heaps, thread->tid))
		return 0;
	heap = calloc(1, sizeof(*heap));
	err = heap ? v8_meter_derive(&reader, isolate, &heap->meter, &heaps->failure)
		   : fail_no_memory(&heaps->failure);
	if (!err && !vec_push(&heaps->list, heap))
		err = fail_no_memory(&heaps->failure);
	if (err) {
		free(heap);
		return err;
	}
	heap->tid = thread->tid;
	heap->cpu_ns = thread->cpu_ns;
	text_copy(heap->thread, sizeof(heap->thread), label_thread(tracee, thread->tid));
	lag_init(&heap->lag, now);
	return 0;
}

static int search(struct heaps *heaps, struct tracee *tracee, uint64_t now)
{
	struct v8_heap reader = { &tracee->target->memory };
	v8_isolates isolates = {};
	size_t known = heaps->list.count;
	int err = 0;

	vec_for_each(heap, &heaps->list)
		if (!vec_push(&isolates, (*heap)->meter.isolate))
			err = -ENOMEM;
	err = err ?: v8_isolates_find(&reader, heaps->platform, &isolates);
	error_describe(&heaps->failure, "its main thread's heap was not found");
	/* An isolate's thread was then there before the search, or is after it. */
	if (!err && isolates.count > known && read_threads(heaps, tracee, now))
		for (size_t i = known; i < isolates.count; i++)
			err = add_heap(heaps, tracee, &isolates.items[i], now) ?: err;
	vec_free(&isolates);
	return err ?: heaps_find(heaps, tracee->pid) ? 0 : -ENOENT;
}

static bool has_new_thread(struct heaps *heaps, uint64_t now)
{
	bool any = false;

	table_for_each(struct thread, thread, &heaps->threads) {
		if (!thread->was_searched && now - thread->first_seen >= LEAST_AGE)
			any = thread->was_searched = true;
	}
	return any;
}

bool heaps_await_search(const struct heaps *heaps, uint64_t now)
{
	table_for_each(const struct thread, thread, &heaps->threads)
		if (!thread->was_searched)
			return true;
	return heaps->search_due && now >= heaps->search_due;
}

void heaps_look(struct heaps *heaps, struct tracee *tracee, uint64_t now)
{
	heaps->looks++;
	if (!read_threads(heaps, tracee, now))
		return;
	follow_threads(heaps);
	if (!has_new_thread(heaps, now) && !(heaps->search_due && now >= heaps->search_due))
		return;
	if (search(heaps, tracee, now)) {
		heaps->failures++;
		heaps->search_due =
			now + (heaps_are_lost(heaps) ? SLOW_SEARCH_INTERVAL : SECOND / 2);
	} else {
		heaps->failures = 0;
		heaps->search_due = 0;
	}
}
