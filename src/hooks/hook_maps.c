#include "hooks/hook_maps.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#define BUDGETS_SIZE (MAX_HOOK_BUDGETS * sizeof(struct hook_budget))

static struct {
	size_t holders;
	/* Mapped, so that looking at them costs no system call. A free one has no divisor. */
	volatile struct hook_budget *budgets;
	uint32_t next_budget;
	struct table specs;
} shared;

int hook_maps_hold(const struct session *session)
{
	if (!shared.holders) {
		struct bpf_map *map = session_map(session, "hook_budgets");
		void *budgets;

		if (!map)
			return -ENODEV;
		budgets = mmap(NULL, BUDGETS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			       bpf_map__fd(map), 0);
		if (budgets == MAP_FAILED)
			return -errno;
		shared.budgets = budgets;
		shared.specs = SET_OF(struct usdt_spec);
	}
	shared.holders++;
	return 0;
}

void hook_maps_release(void)
{
	if (--shared.holders)
		return;
	munmap((void *)shared.budgets, BUDGETS_SIZE);
	table_free(&shared.specs);
}

int hook_budget_open(uint32_t divisor)
{
	/* In turn, so that a hook still being detached does not spend its successor's. */
	for (size_t tried = 0; tried < MAX_HOOK_BUDGETS; tried++) {
		uint16_t index = shared.next_budget++ % MAX_HOOK_BUDGETS;

		if (!shared.budgets[index].divisor) {
			shared.budgets[index] = (struct hook_budget){ .divisor = divisor };
			return index;
		}
	}
	return -ENOSPC;
}

bool hook_budget_is_spent(uint16_t index)
{
	return shared.budgets[index].is_spent;
}

uint64_t hook_budget_cost(uint16_t index)
{
	return shared.budgets[index].cost_ns;
}

void hook_budget_spend(uint16_t index)
{
	shared.budgets[index].is_spent = true;
}

void hook_budget_close(uint16_t index)
{
	hook_budget_spend(index);
	shared.budgets[index].divisor = 0;
}

int hook_usdt_spec_add(const struct session *session, const struct usdt_spec *spec)
{
	struct bpf_map *map = session_map(session, "usdt_specs");
	struct usdt_spec *entry = table_find(&shared.specs, spec);
	uint32_t index = shared.specs.count;
	int result;

	if (!map) /* no program reads arguments */
		return 0;
	if (entry)
		return (int)table_index(&shared.specs, entry);
	if (index == MAX_USDT_SPECS)
		return -ENOSPC;
	result = bpf_map_update_elem(bpf_map__fd(map), &index, spec, BPF_ANY);
	if (result)
		return result;
	return table_get(&shared.specs, spec) ? (int)index : -ENOMEM;
}
