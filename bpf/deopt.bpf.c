/* Optimised code giving up: each exit calls Deoptimizer::New(function, kind, [id,] from, ...). */
#include "deopt.h"
#include "lib/hook.bpf.h"
#include "lib/tally.bpf.h"

const volatile struct event_config deopt_event;

/* Its cookie is set where the function has the `id` argument. */
SEC("uprobe")
int on_deopt(struct pt_regs *ctx)
{
	const struct unwind_process *process;
	struct deopt_line line = {};
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	line.line.record = record_of(&thread, FAMILY_DEOPT, 0, bpf_ktime_get_ns());
	line.line.slot = deopt_event.slot;
	if (deopt_event.stacks) {
		line.line.stack = hook_stack(ctx, &thread);
		tally_stack(&thread, deopt_event.slot, line.line.stack, current_route(), 1);
	}
	if (!deopt_event.lines)
		return 0;

	line.exit = hook_cookie(ctx) ? PT_REGS_PARM4_CORE(ctx) : PT_REGS_PARM3_CORE(ctx);
	process = bpf_map_lookup_elem(&unwind_processes, &thread.pid);
	if (process && process->v8.function_shared) {
		line.function.kind = V8_FRAME_FUNCTION;
		line.function.object = v8_shared_of(NULL, &process->v8, PT_REGS_PARM1(ctx));
		line.function.id = v8_read_id(NULL, &process->v8, line.function.object);
	}
	send(&thread, &line, sizeof(line));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
