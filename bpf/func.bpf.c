/*
 * Any native function. A call is known by its stack pointer, which tells threads and levels of
 * recursion apart, and cannot pair a return with a call that was unwound past.
 */
#include "lib/call.bpf.h"
#include "kernel/call.h"

/* The kernel arms no more return probes than this on one thread. */
#define MAX_URETPROBE_DEPTH 64

OPEN_CALLS(struct open_call) func_calls SEC(".maps");
/* The function that this thread entered last, until any returns. */
THREAD_STORAGE(union func_cookie) func_threads SEC(".maps");

static __always_inline struct open_call_key key_of(const struct thread *thread,
						   union func_cookie cookie, uint64_t sp)
{
	return (struct open_call_key){ thread->pid, cookie.slot << 16 | cookie.name, sp };
}

static __always_inline bool continues_call(union func_cookie cookie)
{
	union func_cookie *last = own_storage(&func_threads), before;

	if (!last)
		return false;
	before = *last;
	*last = cookie;
	return cookie.is_part && before.bits && !before.is_part && before.name == cookie.name;
}

static __always_inline bool is_too_deep(void)
{
	struct task_struct___call *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, utask, depth) >= MAX_URETPROBE_DEPTH;
}

SEC("uprobe")
int BPF_KPROBE(on_func_entry)
{
	union func_cookie cookie = { hook_cookie(ctx) };
	struct open_call call = {};
	struct open_call_key key;
	THREAD(thread);

	if (!hook_hit(ctx, &thread) || continues_call(cookie))
		return 0;
	if (is_too_deep()) {
		count_drop(&thread, FAMILY_FUNC, DROP_FUNC_TOO_DEEP);
		return 0;
	}
	key = key_of(&thread, cookie, hook_entry_sp(ctx));
	if (bpf_map_lookup_elem(&func_calls, &key))
		count_drop(&thread, FAMILY_FUNC, DROP_FUNC_NO_RETURN);
	/* Under a threshold the stack waits for the return, when few calls turn out to need one. */
	if (wants_stack(cookie.slot, 0))
		ask_here(ctx, &thread, &call.asker);
	call.start = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&func_calls, &key, &call, BPF_ANY))
		count_drop(&thread, FAMILY_FUNC, DROP_FUNC_UNTRACKED);
	return 0;
}

SEC("uprobe")
int BPF_KPROBE(on_func_return)
{
	union func_cookie cookie = { hook_cookie(ctx) }, *last = existing_storage(&func_threads);
	uint64_t now = bpf_ktime_get_ns(), duration_ns;
	struct open_call_key key;
	struct call_thread *own;
	struct open_call *call;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	if (last)
		last->bits = 0;
	key = key_of(&thread, cookie, hook_entry_sp(ctx));
	call = bpf_map_lookup_elem(&func_calls, &key);
	if (!call) /* it began before attach, or is a part */
		return 0;
	duration_ns = now - call->start;
	if (!cookie.is_repeat)
		count_call(&thread, FAMILY_FUNC, cookie.slot, cookie.name, duration_ns);
	if (!call->asker.tid && wants_stack(cookie.slot, duration_ns))
		ask_here(ctx, &thread, &call->asker);
	own = own_storage(&call_threads);
	if (!own) {
		count_drop(&thread, FAMILY_FUNC, DROP_FUNC_UNTRACKED);
	} else if (end_call(&thread, FAMILY_FUNC, cookie.slot, call, duration_ns,
			    &own->line.line) &&
		   !cookie.is_repeat) {
		own->line.name = cookie.name;
		own->line.text[0] = '\0';
		send_call(&thread, &own->line);
	}
	bpf_map_delete_elem(&func_calls, &key);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
