#include "family/tracee.h"

void tracee_open(struct tracee *tracee, struct session *session, struct target *target)
{
	*tracee = (struct tracee){ .session = session, .target = target, .pid = target->id.pid };
	snprintf(tracee->pid_label, sizeof(tracee->pid_label), "%u", tracee->pid);
	thread_roles_init(&tracee->roles, target->id.pid);
	strings_init(&tracee->notes);
	strings_init(&tracee->hook_names);
}

void tracee_close(struct tracee *tracee)
{
	symbolizer_close(tracee->symbolizer);
	target_close(tracee->target);
	thread_roles_free(&tracee->roles);
	repeats_free(&tracee->repeats);
	strings_free(&tracee->notes);
	strings_free(&tracee->hook_names);
	vec_free(&tracee->hook_statuses);
	free(tracee->service);
}

struct tracee *tracee_find(const struct session *session, uint32_t pid)
{
	const struct tracee_entry *entry = table_find(&session->tracees, &pid);

	return entry ? entry->tracee : NULL;
}

const struct bpf_object_open_opts *session_open_options(const struct session *session)
{
	return &session->open_options;
}

struct bpf_map *session_map(const struct session *session, const char *name)
{
	array_for_each(object, session->objects) {
		struct bpf_map *map = *object ? bpf_object__find_map_by_name(*object, name) : NULL;

		if (map)
			return map;
	}
	return NULL;
}

const struct chosen_event *session_event(const struct session *session, enum event_id id)
{
	return event_set_find(&session->options.events, id);
}

struct event_config session_event_config(const struct session *session, enum event_id id)
{
	const struct chosen_event *event = session_event(session, id);

	return event ? event->config : (struct event_config){ 0 };
}

uint64_t session_unix_time(const struct session *session, uint64_t monotonic)
{
	return monotonic + session->unix_minus_monotonic;
}
