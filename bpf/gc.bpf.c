/*
 * Collector pauses, from the start of V8's prologue callbacks to that of its epilogue callbacks.
 * As in Node's own observer, a pause that lies within another is part of it.
 */
#include "gc.h"
#include "lib/tally.bpf.h"
#include "lib/usdt.bpf.h"

/* Off when pauses are timed only for `stall` or `alloc`. */
const volatile struct event_config gc_event;

/* The one in progress, while thread_state.gc_since is set. */
struct pause {
	uint64_t stack_pointer;
	uint16_t attachment;
	uint8_t kind;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct pause);
} gc_pauses SEC(".maps");

static __always_inline struct pause *current_pause(void)
{
	return bpf_task_storage_get(&gc_pauses, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline enum gc_kind kind_of_type(uint32_t type)
{
	switch (type) {
	case 1 << 0: /* scavenge */
	case 1 << 1: /* minor mark-sweep */
		return GC_MINOR;
	case 1 << 2:
		return GC_MAJOR;
	case 1 << 3:
		return GC_INCREMENTAL;
	case 1 << 4:
		return GC_WEAK_CALLBACKS;
	default:
		return GC_KIND_COUNT;
	}
}

/* GC_KIND_COUNT where it is not known. */
static __always_inline enum gc_kind kind_at(struct pt_regs *ctx, union gc_cookie cookie)
{
	const uint32_t mark_compactor = 1;
	uint32_t argument = PT_REGS_PARM2(ctx);

	if (cookie.is_usdt)
		argument = usdt_argument(ctx, 0);
	switch (cookie.clue) {
	case GC_CLUE_TYPE:
		return kind_of_type(argument);
	case GC_CLUE_OLD_TYPE:
		return kind_of_type(argument << 1);
	case GC_CLUE_COLLECTOR:
		return argument == mark_compactor ? GC_MAJOR : GC_MINOR;
	case GC_CLUE_INCREMENTAL:
		return GC_INCREMENTAL;
	case GC_CLUE_WEAK_CALLBACKS:
		return GC_WEAK_CALLBACKS;
	default:
		return GC_KIND_COUNT;
	}
}

SEC("uprobe")
int on_pause_start(struct pt_regs *ctx)
{
	union gc_cookie cookie = { .bits = hook_cookie(ctx) };
	struct thread_state *state;
	THREAD(thread);
	struct pause *pause;
	enum gc_kind kind;

	if (!hook_hit(ctx, &thread))
		return 0;
	state = thread_state();
	pause = current_pause();
	if (!state || !pause) {
		count_drop(&thread, FAMILY_GC, DROP_GC_NO_MEMORY);
		return 0;
	}
	if (state->gc_since && pause->attachment == cookie.attachment &&
	    PT_REGS_SP(ctx) < pause->stack_pointer)
		return 0;
	kind = kind_at(ctx, cookie);
	if (kind == GC_KIND_COUNT) {
		count_drop(&thread, FAMILY_GC, DROP_GC_UNKNOWN_KIND);
		return 0;
	}
	/* From Node 20 V8 takes this call for a nested one, and tells no observer of it. */
	if (kind == GC_WEAK_CALLBACKS && cookie.clue == GC_CLUE_TYPE && !cookie.is_usdt)
		return 0;
	*pause = (struct pause){ PT_REGS_SP(ctx), cookie.attachment, kind };
	state->gc_since = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void count_pause(void *ctx, const struct thread *thread, enum gc_kind kind,
					uint64_t start, uint64_t duration)
{
	struct gc_line line = {};

	tally_duration(thread, TALLY_KEY(thread, FAMILY_GC, TALLY_GC_PAUSE, kind, thread->tid),
		       duration);
	if (duration < gc_event.min_ns)
		return;
	/* Taken last, it adds nothing to the pause, and its pointers are those after the move. */
	if (gc_event.stacks) {
		line.line.stack = hook_stack(ctx, thread);
		if (tally_stack(thread, gc_event.slot, line.line.stack, current_route(), 1) >= 0)
			tally(thread, TALLY_KEY(thread, FAMILY_GC, TALLY_GC_STACK, line.line.stack),
			      1);
	}
	if (gc_event.lines) {
		line.line.record = record_of(thread, FAMILY_GC, 0, start);
		line.line.duration_ns = duration;
		line.line.slot = gc_event.slot;
		line.kind = kind;
		send(thread, &line, sizeof(line));
	}
}

SEC("uprobe")
int on_pause_end(struct pt_regs *ctx)
{
	union gc_cookie cookie = { .bits = hook_cookie(ctx) };
	struct thread_state *state = thread_state();
	struct pause *pause = current_pause();
	uint64_t now = bpf_ktime_get_ns(), start;
	THREAD(thread);

	if (!state || !pause || !state->gc_since || pause->attachment != cookie.attachment)
		return 0;
	if (cookie.clue == GC_CLUE_COLLECTION ? pause->kind > GC_MAJOR
					      : pause->kind != kind_at(ctx, cookie))
		return 0;
	/* The pause is over even if counting has stopped meanwhile. */
	start = state->gc_since;
	state->gc_total_ns += now - start;
	state->gc_since = 0;
	if (hook_hit(ctx, &thread) && gc_event.enabled)
		count_pause(ctx, &thread, pause->kind, start, now - start);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
