#include "probe/calls.h"

#include <bpf/bpf.h>

const struct chosen_event *calls_next_event(const struct probe *probe, enum event_id id,
					    const struct chosen_event *previous)
{
	const struct event_set *set = &probe->options.events;

	for (size_t slot = previous ? previous->config.slot + 1 : 0; slot < set->count; slot++)
		if (set->events[slot].id == id)
			return &set->events[slot];
	return NULL;
}

const struct chosen_event *calls_event_in(const struct probe *probe, uint64_t slot)
{
	return &probe->options.events.events[slot % MAX_SLOTS];
}

bool calls_configure(const struct probe *probe, uint32_t events,
		     struct event_config configs[MAX_SLOTS])
{
	const struct event_set *set = &probe->options.events;
	bool takes_stacks = false;

	for (size_t slot = 0; slot < set->count; slot++) {
		configs[slot] = set->events[slot].config;
		takes_stacks |= events & EVENT_BIT(set->events[slot].id) && configs[slot].stacks;
	}
	return takes_stacks;
}

void calls_add_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally,
		     const char *name, const char *error)
{
	const char *event = event_types[calls_event_in(tracee->probe, key->labels[0])->id].name;

	if (key->type == TALLY_CALL)
		tracee_observe(tracee, SERIES(METRIC_EVENT_DURATION, tracee->service, event, name),
			       key, tally);
	else
		tracee_add(tracee, SERIES(METRIC_EVENT_ERRORS, tracee->service, event, name, error),
			   (double)tally->count);
}

void calls_forget(const struct tracee *tracee, const struct bpf_map *map)
{
	struct open_call_key key, next;
	int fd = bpf_map__fd(map);
	bool has_next = !bpf_map_get_next_key(fd, NULL, &next);

	/* The walk starts over whenever BPF deletes the key that it stands on, so it is bounded. */
	for (size_t step = 0; has_next && step < 2UL * MAX_OPEN_CALLS; step++) {
		key = next;
		has_next = !bpf_map_get_next_key(fd, &key, &next);
		if (key.pid == tracee->pid)
			bpf_map_delete_elem(fd, &key);
	}
}

void calls_look_for_modules(struct tracee *tracee)
{
	if (!tracee->probe->options.expects_many)
		modules_refresh(symbolizer_modules(tracee->symbolizer));
}
