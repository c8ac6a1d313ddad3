#include "events/await/stuck_search.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "events/socket/path_router.h"
#include "v8/awaiting.h"

#define BETWEEN_WALKS (500 * MILLISECOND)
/* A scavenge between two walks moves the calls that are still young, so there may be a third. */
#define MAX_WALKS 3
#define NAP (5 * MILLISECOND)
#define DERIVING_TRIES 100
#define PATIENCE (2 * SECOND)

struct stuck_search {
	struct memory memory; /* the target's, until it is cancelled */
	struct v8_process process;
	struct path_router *router;
	struct stuck_result result;
	pthread_t thread;
	bool is_cancelled, is_done;
};

static bool is_cancelled(const struct stuck_search *search)
{
	return __atomic_load_n(&search->is_cancelled, __ATOMIC_RELAXED);
}

static int read_unless_cancelled(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct stuck_search *search = container_of(memory, struct stuck_search, memory);

	return is_cancelled(search)
		       ? -ECANCELED
		       : memory_read(&search->process.target->memory, address, out, size);
}

static void nap(const struct stuck_search *search, uint64_t ns)
{
	for (uint64_t end = clock_monotonic() + ns;
	     clock_monotonic() < end && !is_cancelled(search);)
		usleep(NAP / MICROSECOND);
}

static int walk_heap(struct stuck_search *search, const struct v8_isolate *isolate,
		     struct v8_awaiting *awaiting)
{
	struct v8_source source = {
		&search->memory,	  &search->memory, &search->process.layout,
		&search->process.objects, *isolate,	   .patience_ns = PATIENCE
	};
	struct v8_heap reader = { &search->memory, &search->process.layout };

	for (int tries = 1; v8_spaces_derive(&reader, isolate->heap, &source.spaces, NULL);
	     tries++) {
		if (tries == DERIVING_TRIES || is_cancelled(search))
			return -EAGAIN;
		nap(search, NAP);
		v8_heap_refresh(&reader);
	}
	return v8_awaiting_find(&source, awaiting);
}

static int add_chain(struct stuck_search *search, uint64_t isolate,
		     const struct v8_awaiting *awaiting, const struct v8_awaiting_call *innermost)
{
	const struct v8_awaiting_call *request = v8_awaiting_request(awaiting, innermost);
	struct stuck_key key = { .isolate = isolate };
	struct table *groups = &search->result.groups;
	const struct v8_awaiting_call *call = innermost;
	struct stuck_group *group;

	key.route = request ? path_router_route(search->router, request->url) : NULL;
	if (!key.route)
		return 0;
	key.method = path_router_method(request->method);
	for (size_t i = 0; call && i < MAX_STUCK_FRAMES; i++) {
		key.frames[i] = call->frame;
		call = table_find(&awaiting->calls, &call->awaiter);
	}
	if (groups->count == MAX_STUCK_GROUPS && !table_find(groups, &key)) {
		search->result.left_out++;
		return 0;
	}
	group = table_get(groups, &key);
	if (!group)
		return -ENOMEM;
	group->count++;
	return 0;
}

static int add_unmoved(struct stuck_search *search, uint64_t isolate,
		       const struct v8_awaiting *before, const struct v8_awaiting *after)
{
	int err = 0;

	table_for_each(const struct v8_awaiting_call, call, &after->calls) {
		const struct v8_awaiting_call *earlier = table_find(&before->calls, &call->address);

		/* A young address is used again and again, so the request must be the same too. */
		if (!err && !call->is_awaiter && earlier &&
		    memcmp(&earlier->frame, &call->frame, sizeof(call->frame)) == 0 &&
		    earlier->awaiter == call->awaiter &&
		    strcmp(earlier->url ?: "", call->url ?: "") == 0)
			err = add_chain(search, isolate, after, call);
	}
	return err;
}

static int search_heap(struct stuck_search *search, const struct v8_isolate *isolate)
{
	uint32_t known_groups = search->result.groups.count;
	struct v8_awaiting before = {};
	int err = walk_heap(search, isolate, &before);

	for (int walks = 1; !err && walks < MAX_WALKS && before.calls.count &&
			    search->result.groups.count == known_groups;
	     walks++) {
		struct v8_awaiting after = {};

		nap(search, BETWEEN_WALKS);
		err = walk_heap(search, isolate, &after)
			      ?: add_unmoved(search, isolate->address, &before, &after);
		v8_awaiting_free(&before);
		before = after;
	}
	v8_awaiting_free(&before);
	return err;
}

static void *run(void *argument)
{
	struct stuck_search *search = argument;
	struct v8_heap reader = { &search->memory, &search->process.layout };
	v8_isolates isolates = {};
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	search->result.err = v8_isolates_find(&reader, search->process.platform, &isolates);
	vec_for_each(isolate, &isolates)
		search->result.err = search_heap(search, isolate) ?: search->result.err;
	vec_free(&isolates);
	search->result.cpu_ns = clock_thread_cpu();
	__atomic_store_n(&search->is_done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void release(struct stuck_search *search)
{
	table_free(&search->result.groups);
	path_router_free(search->router);
	v8_process_close(&search->process);
	free(search);
}

int stuck_search_start(struct target *target, const char *const *route_patterns, size_t count,
		       struct stuck_search **started, struct error *error)
{
	struct stuck_search *search = calloc(1, sizeof(*search));
	int err;

	if (!search)
		return fail_no_memory(error);
	search->memory.read = read_unless_cancelled;
	search->result.groups = TABLE_OF(struct stuck_group, key);
	search->router = path_router_new(route_patterns, count);
	err = v8_process_open(target, &search->process, error);
	if (!err && (!search->router || pthread_create(&search->thread, NULL, run, search)))
		err = fail_no_memory(error);
	if (err)
		release(search);
	else
		*started = search;
	return err;
}

static bool is_done(const struct stuck_search *search)
{
	return __atomic_load_n(&search->is_done, __ATOMIC_ACQUIRE);
}

bool stuck_search_wait(struct stuck_search *search, uint64_t patience_ns)
{
	for (uint64_t end = clock_monotonic() + patience_ns;
	     !is_done(search) && clock_monotonic() < end;)
		nap(search, NAP);
	return is_done(search);
}

const struct stuck_result *stuck_search_result(const struct stuck_search *search)
{
	return &search->result;
}

void stuck_search_free(struct stuck_search *search)
{
	if (!search)
		return;
	__atomic_store_n(&search->is_cancelled, true, __ATOMIC_RELAXED);
	pthread_join(search->thread, NULL);
	release(search);
}
