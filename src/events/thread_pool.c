/*
 * For how long libuv's thread pool had work waiting and no thread for it. That takes no hook: the
 * pool is one set of variables in the process, which are looked at ten times a second.
 */
#include <stdlib.h>

#include "family/family.h"

/* Its variables are of one source file, so any that lies further off only has the same name. */
#define MAX_VARIABLE_DISTANCE 4096
/* A process that has not run for this long is left alone until it has run again. */
#define IDLE_AFTER (30 * SECOND)

struct thread_pool {
	uint64_t queue, idle_threads; /* addresses; 0 where libuv is stripped */
	uint64_t looked_at, full_ns;
	uint64_t cpu_ns, active_at;
	bool is_full;
};

static int attach_thread_pool(struct tracee *tracee, struct error *error)
{
	struct thread_pool *pool = tracee->states[FAMILY_THREAD_POOL];
	struct symbol queue, idle;
	const struct module *libuv = modules_find_symbol(symbolizer_modules(tracee->symbolizer),
							 SYMBOLS_EXPORTED, "uv_queue_work", &queue);

	(void)error;
	if (!libuv || binary_find_symbol(libuv->binary, SYMBOLS_ALL, "wq", &queue) ||
	    binary_find_symbol(libuv->binary, SYMBOLS_ALL, "idle_threads", &idle) ||
	    llabs((int64_t)(queue.address - idle.address)) > MAX_VARIABLE_DISTANCE)
		return 0;
	*pool = (struct thread_pool){ libuv->bias + queue.address, libuv->bias + idle.address,
				      clock_monotonic(), .active_at = clock_monotonic() };
	return 0;
}

/* The queue is a ring whose head points at itself while it is empty, and is 0 before the first job.
 */
static bool is_full(struct memory *memory, const struct thread_pool *pool)
{
	uint32_t idle_threads;
	uint64_t first;

	return !memory_read(memory, pool->queue, &first, sizeof(first)) && first &&
	       first != pool->queue &&
	       !memory_read(memory, pool->idle_threads, &idle_threads, sizeof(idle_threads)) &&
	       !idle_threads;
}

static void look(struct tracee *tracee, uint64_t now)
{
	struct thread_pool *pool = tracee->states[FAMILY_THREAD_POOL];
	/* The pool's own work can make a look late. The time between two that find it full counts.
	 */
	uint64_t longest_ns = pool->is_full ? SECOND : 2 * POLL_INTERVAL;

	if (!pool->queue || now < pool->looked_at + POLL_INTERVAL / 2)
		return;
	pool->is_full =
		now < pool->active_at + IDLE_AFTER && is_full(&tracee->target->memory, pool);
	if (pool->is_full)
		pool->full_ns += MIN(now - pool->looked_at, longest_ns);
	pool->looked_at = now;
}

static void flush(struct tracee *tracee, uint64_t now)
{
	struct thread_pool *pool = tracee->states[FAMILY_THREAD_POOL];

	if (!pool->queue)
		return;
	tracee_add(tracee, SERIES(METRIC_THREAD_POOL_FULL, tracee->service, tracee->pid_label),
		   to_seconds(pool->full_ns));
	pool->full_ns = 0;
	if (pool->is_full || tracee->cpu_ns != pool->cpu_ns)
		pool->active_at = now;
	pool->cpu_ns = tracee->cpu_ns;
}

const struct family thread_pool_family = {
	.id = FAMILY_THREAD_POOL,
	.name = "thread_pool",
	.assists = EVENT_BIT(EVENT_HTTP_SERVER),
	.requires = FAMILY_BIT(FAMILY_SOCKET),
	.tracee_state_size = sizeof(struct thread_pool),
	.attach = attach_thread_pool,
	.on_poll = look,
	.on_flush = flush,
};
