/* On-CPU samples. The timer runs on every CPU, so new threads need nothing, and switches cost
 * nothing. */
#include "lib/stack.bpf.h"
#include "lib/tally.bpf.h"

/* In a virtual machine, where setting the timer and taking its interrupt both leave the guest. */
#define TIMER_INTERRUPT_NS 5000

/* Off when the samples are only for other events. */
const volatile struct event_config cpu_event;

SEC("perf_event")
int on_sample(void *ctx)
{
	struct tick_record tick = {};
	THREAD(thread);
	int half = 0;

	if (!watched(&thread))
		return 0;
	thread.entry_ns = TIMER_INTERRUPT_NS;
	tick.record = record_of(&thread, FAMILY_CORE, RECORD_TICK, bpf_ktime_get_ns());
	tick.stack = capture_sample(ctx, &thread, CAPTURE_KERNEL, &tick.receivers);
	tick.route = current_route();
	tick.weight = thread.control->sample_weight;

	if (cpu_event.enabled)
		half = tally_stack(&thread, cpu_event.slot, tick.stack, tick.route, tick.weight);
	if (half < 0 || !tick.stack)
		return 0;
	tick.half = half;
	send(&thread, &tick, sizeof(tick));
	return 0;
}

/* Only the name matters: libbpf finds the running kernel's number. */
enum cpuhp_state {
	CPUHP_AP_ACTIVE,
};

/* The CPUs that need a new timer, and since when. User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, uint32_t);
	__type(value, uint64_t);
} cpu_arrivals SEC(".maps");

/* The last step of bringing a CPU online lets threads run on it. Going offline, `goal` is lower. */
SEC("tp_btf/cpuhp_enter")
int BPF_PROG(on_hotplug_step, uint32_t cpu, int goal, int step)
{
	uint64_t now = bpf_ktime_get_ns();

	if (step == (int)bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_ACTIVE) && goal >= step)
		bpf_map_update_elem(&cpu_arrivals, &cpu, &now, BPF_NOEXIST);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
