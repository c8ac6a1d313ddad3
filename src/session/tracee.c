/* The life of one watched process, from attach to its end. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/log.h"
#include "hooks/hooks.h"
#include "session/internal.h"
#include "target/service_name.h"

struct tracee *tracee_find(const struct session *session, uint32_t pid)
{
	const struct tracee_entry *entry = table_find(&session->core->tracees, &pid);

	return entry ? entry->tracee : NULL;
}

static void warn_for_symbolizer(void *tracee, const char *message)
{
	tracee_warn(tracee, "%s", message);
}

static struct tracee *tracee_new(struct session *session, struct target *target)
{
	struct tracee *tracee = calloc(1, sizeof(*tracee));
	struct tracee_core *core = calloc(1, sizeof(*core));

	if (!tracee || !core) {
		free(tracee);
		free(core);
		return NULL;
	}
	*tracee = (struct tracee){
		.session = session, .target = target, .pid = target->id.pid, .core = core
	};
	snprintf(tracee->pid_label, sizeof(tracee->pid_label), "%u", tracee->pid);
	thread_roles_init(&core->roles, target->id.pid);
	process_readings_open(&core->readings, target);
	strings_init(&core->notes);
	strings_init(&core->hook_names);
	return tracee;
}

static void detach_family(struct tracee *tracee, enum family_id id)
{
	if (tracee->states[id] && family_by_id(id)->detach)
		family_by_id(id)->detach(tracee);
	free(tracee->states[id]);
	tracee->states[id] = NULL;
}

void tracee_free(struct tracee *tracee)
{
	struct session_core *session = tracee->session->core;
	struct tracee_entry *entry = table_find(&session->tracees, &tracee->pid);

	if (entry) {
		table_remove(&session->tracees, entry);
		bpf_map_delete_elem(session->processes_fd, &tracee->pid);
	}
	for (enum family_id id = FAMILY_COUNT; id-- > 0;)
		detach_family(tracee, id);
	hooks_detach_all(tracee);
	symbolizer_close(tracee->symbolizer);
	target_close(tracee->target);

	thread_roles_free(&tracee->core->roles);
	process_readings_close(&tracee->core->readings);
	strings_free(&tracee->core->notes);
	strings_free(&tracee->core->hook_names);
	vec_free(&tracee->core->hooks);
	free(tracee->core);
	free(tracee->service);
	free(tracee);
}

static int attach_family(struct tracee *tracee, const struct family *family, struct error *error)
{
	uint64_t start = clock_monotonic();
	int err = 0;

	tracee->states[family->id] = calloc(1, family->tracee_state_size ?: 1);
	if (!tracee->states[family->id])
		return fail_no_memory(error);
	if (family->attach)
		err = family->attach(tracee, error);
	if (err)
		detach_family(tracee, family->id);
	log_debug("%s: ready in %s", family->name, duration_text(clock_monotonic() - start).text);
	return err;
}

static void report_family_down(struct tracee *tracee, const struct family *family,
			       const struct error *why)
{
	const struct event_set *set = &tracee->session->options.events;

	tracee_warn(tracee, "%s", why->message);
	for (size_t slot = 0; slot < set->count; slot++)
		if (family->events & EVENT_BIT(set->events[slot].id))
			tracee_set_hook_up(tracee, &set->events[slot], family->name, false);
}

/* A pattern that matches nothing in a process that the user named is a mistake to correct at once.
 */
static bool is_essential(const struct session *session, const struct family *family)
{
	for (size_t slot = 0; slot < session->options.events.count; slot++) {
		enum event_id id = session->options.events.events[slot].id;

		if (event_types[id].argument && family->events & EVENT_BIT(id))
			return !session->options.on_exec;
	}
	return false;
}

/* Otherwise it fails only when nothing at all could be measured. */
static int attach_families(struct tracee *tracee, struct error *error)
{
	struct error failures[FAMILY_COUNT];
	bool measures_something = false;
	enum family_id last_failed = 0;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		struct error why = { "" };

		failures[id] = tracee->session->core->loader.loads[id].failure;
		if (tracee->session->states[id] && attach_family(tracee, family_by_id(id), &why))
			failures[id] = why;
		if (failures[id].message[0] && is_essential(tracee->session, family_by_id(id)))
			return fail(error, -EOPNOTSUPP, "%s", failures[id].message);
		if (failures[id].message[0])
			last_failed = id;
		measures_something |= tracee->states[id] && family_by_id(id)->events != ALL_EVENTS;
	}
	if (!measures_something)
		return fail(error, -EOPNOTSUPP, "%s", failures[last_failed].message);

	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (failures[id].message[0])
			report_family_down(tracee, family_by_id(id), &failures[id]);
	return 0;
}

static int activate(struct tracee *tracee, struct error *error)
{
	struct session_core *session = tracee->session->core;
	struct tracee_entry *entry = table_get(&session->tracees, &tracee->pid);

	if (!entry)
		return fail_no_memory(error);
	entry->tracee = tracee;
	tracee->attached_at = clock_monotonic();
	tracee->core->counted.active = true;
	if (bpf_map_update_elem(session->processes_fd, &tracee->pid, &tracee->core->counted,
				BPF_ANY))
		return fail_no_memory(error);

	/* BPF sees an exit or an exec from now on. This sees one that came before. */
	if (target_read_mappings(tracee->target) == -ESRCH)
		return fail(error, -ESRCH, "process %u ended while nodeprof was attaching to it.",
			    tracee->pid);
	return 0;
}

static int set_up(struct tracee *tracee, const char *service, struct error *error)
{
	const struct session_options *options = &tracee->session->options;
	struct symbolizer_options naming = { options->symbols, options->source_map_directory,
					     warn_for_symbolizer, tracee };
	uint64_t start = clock_monotonic();
	int err;

	tracee->service = service ? strdup(service) : service_name_find(tracee->target);
	if (!tracee->service)
		return fail_no_memory(error);
	err = symbolizer_open(tracee->target, &naming, &tracee->symbolizer, error);
	if (err)
		return err;
	log_debug("read symbols in %s", duration_text(clock_monotonic() - start).text);
	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (tracee->session->states[id] && family_by_id(id)->prepare)
			family_by_id(id)->prepare(tracee);
	err = loader_finish(tracee->session, error);
	if (err)
		return err;

	/* A process that has just started has loaded its libraries meanwhile. */
	modules_refresh(symbolizer_modules(tracee->symbolizer));
	tracee->core->module_count = modules_count(symbolizer_modules(tracee->symbolizer));
	return attach_families(tracee, error) ?: activate(tracee, error);
}

int session_attach(struct session *session, struct target *target, const char *service,
		   struct error *error)
{
	struct tracee *tracee = NULL;
	int err;

	if (tracee_find(session, target->id.pid))
		err = fail(error, -EEXIST, "process %d is being watched already.", target->id.pid);
	else if (session->core->tracees.count == MAX_TARGETS)
		err = fail(
			error, -E2BIG,
			"process %d is not watched: the limit is %d at once. Choose fewer, with --unit or --cgroup.",
			target->id.pid, MAX_TARGETS);
	else
		err = (tracee = tracee_new(session, target)) ? set_up(tracee, service, error)
							     : fail_no_memory(error);

	if (!tracee)
		target_close(target);
	else if (err)
		tracee_free(tracee);
	if (err)
		return err;

	if (!session->recording->start)
		session->recording->start = session->recording->metrics.now =
			session_unix_time(session, tracee->attached_at);
	if (!session->core->overhead.agent_ns)
		overhead_begin(session, tracee->attached_at);
	tracee_introduce(tracee);
	process_readings_update(&tracee->core->readings, target, tracee->attached_at);
	process_readings_publish(&tracee->core->readings, tracee);
	TELL_FAMILIES(tracee, begin);
	return 0;
}

void tracee_poll(struct tracee *tracee, uint64_t now)
{
	size_t known = tracee->core->module_count;

	tracee->core->module_count = modules_count(symbolizer_modules(tracee->symbolizer));
	if (tracee->core->module_count > known)
		TELL_FAMILIES(tracee, on_new_modules, known);
	hooks_poll(tracee, now);
	TELL_FAMILIES(tracee, on_poll, now);
}

void tracee_stop(struct tracee *tracee)
{
	if (tracee->core->is_stopped)
		return;
	tracee->core->is_stopped = true;
	TELL_FAMILIES(tracee, stop);
}

static void read_process_state(struct tracee *tracee)
{
	struct process_state *counted = &tracee->core->counted, current;

	if (bpf_map_lookup_elem(tracee->session->core->processes_fd, &tracee->pid, &current))
		return;
	tracee_add(tracee, SERIES(METRIC_LOST_SAMPLES, tracee->service),
		   current.lost_stacks - counted->lost_stacks);
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		uint64_t cost_ns = current.cost_ns[id] - counted->cost_ns[id];

		tracee->core->costs.family_ns[id] += cost_ns;
		tracee_add(tracee, SERIES(METRIC_OVERHEAD, tracee->service), to_seconds(cost_ns));
		for (size_t reason = 0; reason < MAX_DROP_REASONS; reason++) {
			uint64_t count = current.drops[id][reason] - counted->drops[id][reason];

			if (count)
				tracee_count_drops(tracee, family_by_id(id)->drop_reasons[reason],
						   count);
		}
	}
	/* Its record may have found the ring full. */
	tracee->core->has_ended |= !current.active;
	*counted = current;
}

void tracee_shed(struct tracee *tracee, enum family_id id, const struct error *why)
{
	const struct event_set *set = &tracee->session->options.events;
	struct tracee_core *core = tracee->core;

	read_process_state(tracee);
	core->counted.shed |= 1U << id;
	bpf_map_update_elem(tracee->session->core->processes_fd, &tracee->pid, &core->counted,
			    BPF_EXIST);
	vec_for_each(hook, &core->hooks) {
		if (!(family_by_id(id)->events & EVENT_BIT(set->events[hook->slot].id)))
			continue;
		hooks_detach_labelled(tracee, strings_text(&core->hook_names, hook->name));
		hook->up = false;
	}
	/* Families that measure the same events build on one another. */
	for (enum family_id other = FAMILY_COUNT; other-- > 0;)
		if (family_by_id(other)->events != ALL_EVENTS &&
		    family_by_id(other)->events & family_by_id(id)->events)
			detach_family(tracee, other);
	report_family_down(tracee, family_by_id(id), why);
}

void tracee_flush(struct tracee *tracee, uint64_t now)
{
	struct process_readings *readings = &tracee->core->readings;
	uint64_t virtual_bytes = readings->stat.virtual_bytes;
	uint64_t cpu_ns = process_readings_update(readings, tracee->target, now);

	tracee->core->costs.target_ns += cpu_ns;
	read_process_state(tracee);
	/* Loading a library changes the size of the address space. */
	if (readings->stat.virtual_bytes != virtual_bytes && !tracee->core->is_stopped)
		modules_refresh(symbolizer_modules(tracee->symbolizer));

	process_readings_publish(readings, tracee);
	tracee_add(tracee, SERIES(METRIC_TARGET_CPU, tracee->service), to_seconds(cpu_ns));
	tracee_set(tracee, SERIES(METRIC_TARGET_UP, tracee->service, tracee->pid_label),
		   !tracee->core->has_ended);
	tracee_add(tracee, SERIES(METRIC_UNRESOLVED_FRAMES, tracee->service), 0);
	if (tracee->states[FAMILY_CPU] && session_event(tracee->session, EVENT_CPU))
		tracee_add(tracee, SERIES(METRIC_SAMPLES, tracee->service), 0);
	TELL_FAMILIES(tracee, on_flush, now);
	tracee_publish_hooks(tracee, true);
}
