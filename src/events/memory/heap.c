#include "events/memory/heap.h"

/* A thread that has used less CPU time than this has not changed its heap by much. */
#define NOTABLE_CPU (2 * MILLISECOND)
#define LONGEST_WAIT (10 * SECOND)
#define SETTLING (300 * MILLISECOND)

#define NOTABLE_GARBAGE (2 * MIB)
#define LARGE_YOUNG_SPACE (32 * MIB)
#define YOUNG_DISTRUST (30 * SECOND)

#define MAX_COUNTED_HANDLES 100000
/* Each handle takes a read of some 2 µs, so this holds their cost to 0.1% of a CPU. */
#define WAIT_PER_HANDLE (2 * MILLISECOND)
#define LOOP_TRIES 3

void heap_free(struct heap *heap)
{
	if (heap)
		free(heap->census);
	free(heap);
}

static void settle(struct heap *heap)
{
	heap->live = heap->settling_live;
	heap->live_external = heap->settling_external;
	heap->settles_at = 0;
	heap->has_news = true;
	thresholds_note_alive(&heap->thresholds, heap->live + heap->live_external);
}

static void note_major_collection(struct heap *heap, const struct v8_usage *usage, uint64_t now)
{
	if (heap->settles_at)
		settle(heap);
	heap->settling_live = usage->old_used;
	heap->settling_external = usage->external;
	heap->settles_at = now + SETTLING;
}

/*
 * Young objects can be most of a leak for a long while. They count unless they have lately turned
 * out to be garbage, or their space had grown large before nodeprof came.
 */
static uint64_t size_for_thresholds(struct heap *heap, const struct v8_usage *usage, uint64_t now)
{
	if (heap->read_at ? usage->used + NOTABLE_GARBAGE < heap->usage.used
			  : usage->spaces[0].total > LARGE_YOUNG_SPACE)
		heap->young_counts_at = now + YOUNG_DISTRUST;
	return (now >= heap->young_counts_at ? usage->used : usage->old_used) + usage->external;
}

static void read_usage(struct heap *heap, struct tracee *tracee, uint64_t now)
{
	struct v8_usage usage;
	int err = v8_usage_read(&tracee->target->memory, &heap->meter, &usage);

	heap->is_stale = err == -EBUSY || err == -EAGAIN;
	if (err)
		return;
	if (heap->read_at && usage.epoch.major_collections != heap->usage.epoch.major_collections)
		note_major_collection(heap, &usage, now);
	thresholds_note_size(&heap->thresholds, size_for_thresholds(heap, &usage, now));
	heap->usage = usage;
	heap->read_at = now;
	heap->read_cpu_ns = heap->cpu_ns;
	heap->has_news = true;
}

static void count_handles(struct heap *heap, struct tracee *tracee, uint64_t now)
{
	struct uv_loop_counts counts;
	int err = -EAGAIN;

	for (int tries = 0; err == -EAGAIN && tries < LOOP_TRIES; tries++) {
		struct v8_heap reader = { &tracee->target->memory };

		err = uv_loop_count(&reader, &heap->meter.isolate, MAX_COUNTED_HANDLES, &counts);
	}
	heap->loop_due = now + counts.walked * WAIT_PER_HANDLE;
	heap->has_loop = !err;
	if (err) {
		tracee_count_drops(tracee, err == -E2BIG ? "handle_limit" : "handles_unread", 1);
		return;
	}
	heap->loop = counts;
	heap->loop_cpu_ns = heap->cpu_ns;
}

void heap_update(struct heap *heap, struct tracee *tracee, uint64_t now, bool is_exact)
{
	uint64_t used_ns = heap->cpu_ns - heap->read_cpu_ns;
	bool is_due = is_exact || now - heap->read_at >= LONGEST_WAIT;

	if (!is_exact)
		heap->is_busy = used_ns >= NOTABLE_CPU;
	if (!heap->read_at || heap->is_stale || (used_ns && (is_due || heap->is_busy)))
		read_usage(heap, tracee, now);
	if (is_exact && heap->cpu_ns != heap->loop_cpu_ns &&
	    (now >= heap->loop_due || heap->loop_due - now < SECOND))
		count_handles(heap, tracee, now);
}

void heap_poll(struct heap *heap, struct tracee *tracee, uint64_t now)
{
	struct memory *memory = &tracee->target->memory;
	struct v8_epoch epoch;

	if (heap->settles_at) {
		uint64_t external = v8_external_read(memory, &heap->meter);

		if (external)
			heap->settling_external = MIN(heap->settling_external, external);
		if (now >= heap->settles_at)
			settle(heap);
	}
	if (heap->is_stale || (!v8_epoch_read(memory, &heap->meter.spaces, &epoch) &&
			       epoch.major_collections != heap->usage.epoch.major_collections))
		read_usage(heap, tracee, now);
}
