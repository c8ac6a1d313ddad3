/*
 * Heap allocation. JavaScript allocates by moving a pointer through a buffer, and calls into V8
 * only for the next one. Whoever does so is charged with that whole buffer: the more a function
 * allocates, the more often it is the one.
 */
#include "alloc.h"
#include "lib/hook.bpf.h"
#include "lib/sleep.bpf.h"
#include "lib/tally.bpf.h"

#define YOUNG_PAGE_BYTES (256 << 10)
#define LARGEST_OBJECT_BYTES (1ULL << 31)

/* The bytes that one stack stands for rise and fall, to keep to about 1,000 stacks a second. */
#define LEAST_INTERVAL_BYTES (32ULL << 10)
#define MOST_DOUBLINGS 12
#define WINDOW_NS 50000000
#define MOST_IN_WINDOW 64

const volatile struct event_config alloc_event;

struct sampler {
	int64_t bytes_to_next;
	uint64_t window_start;
	uint32_t in_window, doublings;
	uint64_t last_pause; /* the start of the latest collection that was charged a page */
	bool runs_js;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct sampler);
} alloc_samplers SEC(".maps");

static __always_inline uint64_t bytes_at(struct pt_regs *ctx)
{
	uint64_t second = PT_REGS_PARM2(ctx), third = PT_REGS_PARM3(ctx);
	uint64_t fourth = PT_REGS_PARM4(ctx);

	switch (hook_cookie(ctx)) {
	case ALLOC_YOUNG_PAGE:
		return YOUNG_PAGE_BYTES;
	case ALLOC_SIZE_IN_2:
		return second;
	case ALLOC_SIZE_IN_3:
		return third;
	case ALLOC_RANGE_FROM_2:
		return third - second;
	default:
		return fourth - third;
	}
}

static __always_inline void count_towards_rate(struct sampler *sampler, uint64_t now)
{
	bool is_full = ++sampler->in_window >= MOST_IN_WINDOW;

	if (!is_full && now - sampler->window_start < WINDOW_NS)
		return;
	if (is_full && sampler->doublings < MOST_DOUBLINGS)
		sampler->doublings++;
	else if (sampler->in_window < MOST_IN_WINDOW / 4 && sampler->doublings)
		sampler->doublings--;
	sampler->window_start = now;
	sampler->in_window = 0;
}

/*
 * The bytes that this hit stands for, or 0 if it is passed over. One is taken in each interval of
 * bytes, unevenly, so as not to keep step with a program that repeats itself.
 */
static __always_inline uint64_t draw(struct sampler *sampler, uint64_t bytes, uint64_t now)
{
	uint64_t interval = LEAST_INTERVAL_BYTES << sampler->doublings;

	if (bytes < interval) {
		sampler->bytes_to_next -= (int64_t)bytes;
		if (sampler->bytes_to_next > 0)
			return 0;
		sampler->bytes_to_next +=
			(int64_t)(interval / 2 + bpf_get_prandom_u32() % interval);
		bytes = interval;
	}
	count_towards_rate(sampler, now);
	return bytes;
}

/*
 * The collector uses the same allocators to move objects, here and on its helper threads. Only the
 * young page with which it starts afresh is JavaScript's to fill.
 */
static __always_inline bool is_first_page(void *ctx, struct sampler *sampler, uint64_t pause)
{
	if (hook_cookie(ctx) != ALLOC_YOUNG_PAGE || sampler->last_pause == pause)
		return false;
	sampler->last_pause = pause;
	return true;
}

SEC("uprobe")
int on_allocation(struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t bytes = bytes_at(ctx), now = bpf_ktime_get_ns();
	struct alloc_line sample = {};
	struct thread_state *state;
	struct sampler *sampler;
	THREAD(thread);

	if (!hook_hit(ctx, &thread) || !bytes || bytes > LARGEST_OBJECT_BYTES)
		return 0;
	state = thread_state();
	sampler = bpf_task_storage_get(&alloc_samplers, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!state || !sampler) {
		count_drop(&thread, FAMILY_ALLOC, DROP_ALLOC_NO_MEMORY);
		return 0;
	}
	if (state->gc_since && !is_first_page(ctx, sampler, state->gc_since))
		return 0;
	sample.bytes = draw(sampler, bytes, now);
	if (!sample.bytes)
		return 0;
	sample.line.stack = hook_stack(ctx, &thread);
	sampler->runs_js |= is_main_thread(task) || stack_has_js(sample.line.stack);
	if (!sampler->runs_js)
		return 0;

	if (alloc_event.stacks)
		tally_stack(&thread, alloc_event.slot, sample.line.stack, current_route(),
			    sample.bytes);
	else
		sample.line.stack = 0;
	if (wants_line(&alloc_event, 0)) {
		sample.line.record = record_of(&thread, FAMILY_ALLOC, 0, now);
		sample.line.slot = alloc_event.slot;
		send(&thread, &sample, sizeof(sample));
	}
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
