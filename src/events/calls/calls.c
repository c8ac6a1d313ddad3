#include "events/calls/calls.h"

#include <bpf/bpf.h>
#include <unistd.h>

#define LINKING_PATIENCE (500 * MILLISECOND)

const struct chosen_event *calls_next_event(const struct session *session, enum event_id id,
					    const struct chosen_event *previous)
{
	const struct event_set *set = &session->options.events;

	for (size_t slot = previous ? previous->config.slot + 1 : 0; slot < set->count; slot++)
		if (set->events[slot].id == id)
			return &set->events[slot];
	return NULL;
}

const struct chosen_event *calls_event_in(const struct session *session, uint64_t slot)
{
	return &session->options.events.events[slot % MAX_SLOTS];
}

bool calls_configure(const struct session *session, uint32_t events,
		     struct event_config configs[MAX_SLOTS])
{
	const struct event_set *set = &session->options.events;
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
	const char *event = event_types[calls_event_in(tracee->session, key->labels[0])->id].name;

	if (key->type == TALLY_CALL)
		tracee_observe(tracee, SERIES(METRIC_EVENT_DURATION, tracee->service, event, name),
			       key, tally);
	else
		tracee_add(tracee, SERIES(METRIC_EVENT_ERRORS, tracee->service, event, name, error),
			   (double)tally->count);
}

size_t calls_forget(const struct tracee *tracee, const struct bpf_map *map)
{
	struct open_call_key key, next;
	int fd = bpf_map__fd(map);
	bool has_next = !bpf_map_get_next_key(fd, NULL, &next);
	size_t count = 0;

	/* The walk starts over whenever BPF deletes the key that it stands on, so it is bounded. */
	for (size_t step = 0; has_next && step < 2UL * MAX_OPEN_CALLS; step++) {
		key = next;
		has_next = !bpf_map_get_next_key(fd, &key, &next);
		if (key.pid == tracee->pid && !bpf_map_delete_elem(fd, &key))
			count += !(key.kind & OPEN_CALL_REPEATS);
	}
	return count;
}

const struct module *calls_find_library(struct tracee *tracee, const char *name,
					struct symbol *symbol)
{
	struct modules *modules = symbolizer_modules(tracee->symbolizer);
	uint64_t deadline = clock_monotonic() + LINKING_PATIENCE;

	for (useconds_t pause = 0;; pause = 2 * pause + 1000) {
		const struct module *module =
			modules_find_symbol(modules, SYMBOLS_EXPORTED, name, symbol);

		if (module || clock_monotonic() >= deadline || target_has_exited(tracee->target))
			return module;
		usleep(pause);
		modules_refresh(modules);
	}
}

size_t calls_take_new_modules(const struct tracee *tracee, size_t *seen)
{
	size_t first = *seen;

	*seen = modules_count(symbolizer_modules(tracee->symbolizer));
	return first;
}

void calls_look_for_modules(struct tracee *tracee)
{
	if (!tracee->session->options.expects_many)
		modules_refresh(symbolizer_modules(tracee->symbolizer));
}
