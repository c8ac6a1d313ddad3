/*
 * Any native function, from its entry to an instruction that ends it: see src/sym/call_ends.h. A
 * call is known by its stack pointer, which is the same at both, and which tells threads and levels
 * of recursion apart.
 *
 * An exception, a longjmp or a jump to unknown code ends a call unseen. That is counted when the
 * next call begins at the same depth, or when watching ends.
 */
#include "lib/call.bpf.h"

enum call_phase {
	IN_FUNCTION,
	RESTARTING, /* about to pass its own entry again */
	IN_CALLEE,
};

struct func_call {
	struct open_call call;
	uint64_t return_address; /* while IN_CALLEE */
	enum call_phase phase;
};

OPEN_CALLS(struct func_call) func_calls SEC(".maps");
/* The function that this thread entered last, until any returns. */
THREAD_STORAGE(union func_cookie) func_threads SEC(".maps");

/* Only at a function's entry and exits. */
static __always_inline uint64_t return_address(struct pt_regs *ctx)
{
#ifdef __TARGET_ARCH_arm64
	return ctx->regs[30];
#else
	uint64_t address;

	bpf_probe_read_user(&address, sizeof(address), (void *)PT_REGS_SP(ctx));
	return address;
#endif
}

/* Whether this is the rest of a function that the compiler split, entered from its first half. */
static __always_inline bool continues_call(union func_cookie cookie)
{
	union func_cookie *last = own_storage(&func_threads), before;

	if (!last)
		return false;
	before = *last;
	*last = cookie;
	return cookie.is_part && before.bits && !before.is_part && before.name == cookie.name;
}

static __always_inline void begin(struct pt_regs *ctx, const struct thread *thread,
				  union func_cookie cookie, const struct open_call_key *key)
{
	struct func_call *earlier = bpf_map_lookup_elem(&func_calls, key), call = {};

	if (earlier && earlier->phase == RESTARTING) {
		earlier->phase = IN_FUNCTION;
		return;
	}
	if (continues_call(cookie))
		return;
	if ((earlier || cookie.is_endless) && !cookie.is_repeat)
		count_drop(thread, FAMILY_FUNC, DROP_FUNC_NO_RETURN);
	/* Under a threshold the stack waits for the end, when few calls turn out to need one. */
	if (wants_stack(cookie.slot, 0)) {
		ask_here(ctx, thread, &call.call.asker);
		count_asker(thread, cookie.slot, &call.call.asker);
	}
	call.call.start = bpf_ktime_get_ns();
	if (!cookie.is_endless && bpf_map_update_elem(&func_calls, key, &call, BPF_ANY))
		count_drop(thread, FAMILY_FUNC, DROP_FUNC_UNTRACKED);
}

static __always_inline void end(struct pt_regs *ctx, const struct thread *thread,
				union func_cookie cookie, struct open_call *call)
{
	uint64_t duration_ns = bpf_ktime_get_ns() - call->start;
	union func_cookie *last = existing_storage(&func_threads);
	struct call_thread *own;

	if (last)
		last->bits = 0;
	if (!call->asker.tid && wants_stack(cookie.slot, duration_ns)) {
		ask_here(ctx, thread, &call->asker);
		count_asker(thread, cookie.slot, &call->asker);
	}
	if (cookie.is_repeat)
		return;
	count_call(thread, FAMILY_FUNC, cookie.slot, cookie.name, duration_ns);
	own = own_storage(&call_threads);
	if (!own) {
		count_drop(thread, FAMILY_FUNC, DROP_FUNC_UNTRACKED);
	} else if (begin_line(thread, FAMILY_FUNC, cookie.slot, call, duration_ns,
			      &own->line.line)) {
		own->line.name = cookie.name;
		own->line.text[0] = '\0';
		send_call(thread, &own->line);
	}
}

/* One program for all, because a function's first instruction can also be its last. */
SEC("uprobe")
int on_func(struct pt_regs *ctx)
{
	union func_cookie cookie = { hook_cookie(ctx) };
	struct open_call_key key;
	struct func_call *call;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	key.pid = thread.pid;
	key.kind = cookie.slot << 8 | cookie.function | (cookie.is_repeat ? OPEN_CALL_REPEATS : 0);
	key.id = PT_REGS_SP(ctx);
	if (cookie.is_entry)
		begin(ctx, &thread, cookie, &key);
	if (cookie.end == FUNC_NO_END)
		return 0;
	call = bpf_map_lookup_elem(&func_calls, &key);
	if (!call) /* it began before attach, or this is another caller of a callee */
		return 0;

	if (cookie.end == FUNC_RESTART) {
		call->phase = RESTARTING;
	} else if (cookie.end == FUNC_UNFOLLOWED_JUMP) {
		call->phase = IN_FUNCTION;
	} else if (cookie.end == FUNC_TAIL_CALL) {
		call->phase = IN_CALLEE;
		call->return_address = return_address(ctx);
	} else if (cookie.end == FUNC_RETURN ||
		   (call->phase == IN_CALLEE && call->return_address == return_address(ctx))) {
		end(ctx, &thread, cookie, &call->call);
		bpf_map_delete_elem(&func_calls, &key);
	}
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
