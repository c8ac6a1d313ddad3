/* The privileged step of starting one CPU's sampling timer, which the service leaves to its broker.
 */
#pragma once

#include <stdint.h>

struct cpu_timer_request {
	uint32_t cpu;
	uint64_t period_ns;
};

/* Both return a perf event that runs no program yet, or a negative errno: -ENODEV while offline. */
int cpu_timer_open(const struct cpu_timer_request *request);
int cpu_timer_open_directly(const struct cpu_timer_request *request);

/* From now on cpu_timer_open() asks `delegate`. */
void cpu_timer_delegate_to(int (*delegate)(const struct cpu_timer_request *request));
