/* What nodeprof itself costs. */
#include "probe/internal.h"

void overhead_account(struct probe *probe, uint64_t now)
{
	struct probe_core *core = probe->core;
	uint64_t agent_ns = clock_own_cpu(), spent = agent_ns - core->agent_cpu_ns;

	(void)now;
	core->agent_cpu_ns = agent_ns;
	table_for_each(struct tracee_entry, entry, &core->tracees)
		tracee_add(entry->tracee, SERIES(METRIC_OVERHEAD, entry->tracee->service),
			   to_seconds(spent) / core->tracees.count);
}
