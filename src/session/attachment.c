#include "session/attachment.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/log.h"
#include "hooks/hooks.h"
#include "session/core.h"
#include "target/service_name.h"

/* By then every gauge that looks back over a window has settled. */
#define DORMANT_AFTER (12 * SECOND)
/* CPU time that moves none of them, such as an idle server's timers take. */
#define MERE_STIR MILLISECOND
#define LONGEST_REST (10 * SECOND)

static const struct family *family_of(const struct tracee *tracee, enum family_id id)
{
	return tracee->session->families[id];
}

static void warn_for_symbolizer(void *tracee, const char *message)
{
	tracee_warn(tracee, "%s", message);
}

static struct tracee *tracee_new(struct session *session, struct target *target)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));

	if (!attachment)
		return NULL;
	tracee_open(&attachment->tracee, session, target);
	process_readings_open(&attachment->readings, target);
	return &attachment->tracee;
}

static void detach_family(struct tracee *tracee, enum family_id id)
{
	if (tracee->states[id] && family_of(tracee, id)->detach)
		family_of(tracee, id)->detach(tracee);
	free(tracee->states[id]);
	tracee->states[id] = NULL;
}

void attachment_free(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct tracee_entry *entry = table_find(&session->tracees, &tracee->pid);

	if (entry) {
		table_remove(&session->tracees, entry);
		bpf_map_delete_elem(core_processes_fd(session), &tracee->pid);
	}
	for (enum family_id id = FAMILY_COUNT; id-- > 0;)
		detach_family(tracee, id);
	hooks_detach_all(tracee);
	process_readings_close(&attachment_of(tracee)->readings);
	tracee_close(tracee);
	free(attachment_of(tracee));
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
		if (family->events & EVENT_BIT(set->events[slot].id)) {
			tracee_set_hook_up(tracee, &set->events[slot], family->name, false);
			tracee->unmeasured[slot] = 1;
		}
}

/* A pattern that matches nothing in a process that the user named is a mistake to correct at once.
 */
static bool is_essential(const struct session *session, const struct family *family)
{
	for (size_t slot = 0; slot < session->options.events.count; slot++) {
		enum event_id id = session->options.events.events[slot].id;

		if (event_types[id].argument && family->events & EVENT_BIT(id))
			return !session->options.follows_new;
	}
	return false;
}

static bool can_attach(const struct tracee *tracee, const struct family *family)
{
	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (family->requires & FAMILY_BIT(id) && !tracee->states[id])
			return false;
	return tracee->session->states[family->id];
}

/* Otherwise it fails only when nothing at all could be measured. */
static int attach_families(struct tracee *tracee, const struct loader *loader, struct error *error)
{
	struct error failures[FAMILY_COUNT];
	bool measures_something = false;
	enum family_id last_failed = 0;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		struct error why = { "" };

		failures[id] = loader->loads[id].failure;
		if (can_attach(tracee, family_of(tracee, id)) &&
		    attach_family(tracee, family_of(tracee, id), &why))
			failures[id] = why;
		if (failures[id].message[0] && is_essential(tracee->session, family_of(tracee, id)))
			return fail(error, -EOPNOTSUPP, "%s", failures[id].message);
		if (failures[id].message[0])
			last_failed = id;
		measures_something |=
			tracee->states[id] && family_of(tracee, id)->events != ALL_EVENTS;
	}
	if (!measures_something)
		return fail(error, -EOPNOTSUPP, "%s", failures[last_failed].message);

	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (failures[id].message[0])
			report_family_down(tracee, family_of(tracee, id), &failures[id]);
	return 0;
}

static int activate(struct tracee *tracee, struct error *error)
{
	struct session *session = tracee->session;
	struct tracee_entry *entry = table_get(&session->tracees, &tracee->pid);

	if (!entry)
		return fail_no_memory(error);
	entry->tracee = tracee;
	tracee->attached_at = clock_monotonic();
	attachment_of(tracee)->counted.active = true;
	if (bpf_map_update_elem(core_processes_fd(session), &tracee->pid,
				&attachment_of(tracee)->counted, BPF_ANY))
		return fail_no_memory(error);

	/* BPF sees an exit or an exec from now on. This sees one that came before. */
	if (target_read_mappings(tracee->target) == -ESRCH)
		return fail(error, -ESRCH, "process %u ended while nodeprof was attaching to it.",
			    tracee->pid);
	return 0;
}

static int set_up(struct tracee *tracee, struct loader *loader, const char *service,
		  struct error *error)
{
	const struct session_options *options = &tracee->session->options;
	struct symbolizer_options naming = { options->symbols, options->source_map_directory,
					     warn_for_symbolizer, tracee, !options->omits_awaits };
	uint64_t start = clock_monotonic();
	int err;

	tracee->service = service ? strdup(service) : service_name_find(tracee->target);
	attachment_of(tracee)->was_given_name = service;
	if (!tracee->service)
		return fail_no_memory(error);
	err = symbolizer_open(tracee->target, &naming, &tracee->symbolizer, error);
	if (err)
		return err;
	log_debug("read symbols in %s", duration_text(clock_monotonic() - start).text);
	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (tracee->session->states[id] && family_of(tracee, id)->prepare)
			family_of(tracee, id)->prepare(tracee);
	err = loader_finish(loader, error);
	if (err)
		return err;

	/* A process that has just started has loaded its libraries meanwhile. */
	modules_refresh(symbolizer_modules(tracee->symbolizer));
	attachment_of(tracee)->module_count = modules_count(symbolizer_modules(tracee->symbolizer));
	return attach_families(tracee, loader, error) ?: activate(tracee, error);
}

int attachment_new(struct loader *loader, struct target *target, const char *service,
		   struct tracee **attached, struct error *error)
{
	struct session *session = loader->session;
	struct tracee *tracee = NULL;
	int err;

	if (tracee_find(session, target->id.pid))
		err = fail(error, -EEXIST, "process %d is being watched already.", target->id.pid);
	else if (session->tracees.count == MAX_TARGETS)
		err = fail(
			error, -E2BIG,
			"process %d is not watched: the limit is %d at once. Choose fewer, with --unit or --cgroup.",
			target->id.pid, MAX_TARGETS);
	else
		err = (tracee = tracee_new(session, target))
			      ? set_up(tracee, loader, service, error)
			      : fail_no_memory(error);

	if (!tracee)
		target_close(target);
	else if (err)
		attachment_free(tracee);
	else
		*attached = tracee;
	return err;
}

void attachment_begin(struct tracee *tracee)
{
	tracee_introduce(tracee);
	process_readings_update(&attachment_of(tracee)->readings, tracee->target,
				tracee->attached_at);
	process_readings_publish(&attachment_of(tracee)->readings, tracee);
	TELL_FAMILIES(tracee, begin);
}

void attachment_name_again(struct tracee *tracee)
{
	const struct session_options *options = &tracee->session->options;
	char name[4 * MAX_SERVICE_NAME], *copy;

	if (attachment_of(tracee)->was_given_name || !options->name_service ||
	    !options->name_service(tracee->pid, name, sizeof(name)) || !(copy = strdup(name)))
		return;
	free(tracee->service);
	tracee->service = copy;
	attachment_of(tracee)->was_given_name = true;
}

void attachment_poll(struct tracee *tracee, uint64_t now)
{
	size_t known = attachment_of(tracee)->module_count;

	if (attachment_of(tracee)->stopped_at)
		return;
	attachment_of(tracee)->module_count = modules_count(symbolizer_modules(tracee->symbolizer));
	if (attachment_of(tracee)->module_count > known)
		TELL_FAMILIES(tracee, on_new_modules, known);
	hooks_poll(tracee, now);
	TELL_FAMILIES(tracee, on_poll, now);
}

void attachment_stop(struct tracee *tracee)
{
	if (attachment_of(tracee)->stopped_at)
		return;
	attachment_of(tracee)->stopped_at = clock_monotonic();
	tracee->is_dormant = false;
	TELL_FAMILIES(tracee, stop);
}

static void read_process_state(struct tracee *tracee)
{
	struct process_state *counted = &attachment_of(tracee)->counted, current;

	if (bpf_map_lookup_elem(core_processes_fd(tracee->session), &tracee->pid, &current))
		return;
	tracee_add(tracee, SERIES(METRIC_LOST_SAMPLES, tracee->service),
		   current.lost_stacks - counted->lost_stacks);
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		uint64_t cost_ns = current.cost_ns[id] - counted->cost_ns[id];

		attachment_of(tracee)->costs.family_ns[id] += cost_ns;
		tracee_add(tracee, SERIES(METRIC_OVERHEAD, tracee->service), to_seconds(cost_ns));
		for (size_t reason = 0; reason < MAX_DROP_REASONS; reason++) {
			uint64_t count = current.drops[id][reason] - counted->drops[id][reason];

			if (count)
				tracee_count_drops(
					tracee, family_of(tracee, id)->drop_reasons[reason], count);
		}
	}
	/* Its record may have found the ring full. */
	tracee->has_ended |= !current.active;
	*counted = current;
}

void attachment_shed(struct tracee *tracee, enum family_id id, const struct error *why)
{
	const struct event_set *set = &tracee->session->options.events;
	struct process_state *counted = &attachment_of(tracee)->counted;

	read_process_state(tracee);
	counted->shed |= FAMILY_BIT(id);
	bpf_map_update_elem(core_processes_fd(tracee->session), &tracee->pid, counted, BPF_EXIST);
	vec_for_each(hook, &tracee->hook_statuses) {
		if (!(family_of(tracee, id)->events & EVENT_BIT(set->events[hook->slot].id)))
			continue;
		hooks_detach_labelled(tracee, strings_text(&tracee->hook_names, hook->name));
		hook->up = false;
	}
	/* Families that measure the same events build on one another. */
	for (enum family_id other = FAMILY_COUNT; other-- > 0;)
		if (family_of(tracee, other)->events != ALL_EVENTS &&
		    family_of(tracee, other)->events & family_of(tracee, id)->events)
			detach_family(tracee, other);
	report_family_down(tracee, family_of(tracee, id), why);
}

static void add_watched_time(struct attachment *attachment, uint64_t now)
{
	struct tracee *tracee = &attachment->tracee;
	struct span span = {
		session_unix_time(tracee->session, attachment->flushed_at ?: tracee->attached_at),
		session_unix_time(tracee->session, attachment->stopped_at ?: now),
	};

	attachment->flushed_at = now;
	if (span_length(span) &&
	    recording_add_watch(tracee->session->recording, tracee->pid, tracee->service, span))
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
}

static void publish_measured(struct tracee *tracee)
{
	const struct event_set *set = &tracee->session->options.events;

	for (size_t slot = 0; slot < set->count; slot++) {
		double ratio = 1 - tracee->unmeasured[slot];

		/* Its windows open only when they are needed. */
		if (set->events[slot].id == EVENT_AWAIT && set->events[slot].is_implied)
			continue;
		if (set->events[slot].id == EVENT_CPU)
			ratio /= core_control(tracee->session)->sample_weight;
		tracee_set(tracee,
			   SERIES(METRIC_MEASURED, tracee->service, tracee->pid_label,
				  set->events[slot].text),
			   ratio);
	}
}

bool attachment_rest(struct tracee *tracee, uint64_t now)
{
	if (!tracee->is_dormant)
		return false;
	tracee->is_dormant = clock_process_cpu(tracee->pid) == tracee->cpu_ns;
	attachment_poll(tracee, now);
	return tracee->is_dormant && now < attachment_of(tracee)->flushed_at + LONGEST_REST &&
	       !repeats_publish(&tracee->repeats, &tracee->session->recording->metrics,
				tracee->service, tracee->pid_label);
}

void attachment_flush(struct tracee *tracee, uint64_t now)
{
	struct process_readings *readings = &attachment_of(tracee)->readings;
	uint64_t virtual_bytes = readings->stat.virtual_bytes;
	uint64_t cpu_ns = process_readings_update(readings, tracee->target, now);

	repeats_clear(&tracee->repeats);
	tracee->is_waiting = false;
	attachment_of(tracee)->costs.target_ns += cpu_ns;
	tracee->cpu_ns = readings->cpu_ns;
	add_watched_time(attachment_of(tracee), now);
	read_process_state(tracee);
	/* Loading a library changes the size of the address space. */
	if (readings->stat.virtual_bytes != virtual_bytes && !attachment_of(tracee)->stopped_at)
		modules_refresh(symbolizer_modules(tracee->symbolizer));

	process_readings_publish(readings, tracee);
	tracee_add(tracee, SERIES(METRIC_TARGET_CPU, tracee->service), to_seconds(cpu_ns));
	tracee_set(tracee, SERIES(METRIC_TARGET_UP, tracee->service, tracee->pid_label),
		   !tracee->has_ended);
	tracee_add(tracee, SERIES(METRIC_UNRESOLVED_FRAMES, tracee->service), 0);
	if (tracee->states[FAMILY_CPU] && session_event(tracee->session, EVENT_CPU))
		tracee_add(tracee, SERIES(METRIC_SAMPLES, tracee->service), 0);
	TELL_FAMILIES(tracee, on_flush, now);
	tracee_publish_hooks(tracee, true);
	publish_measured(tracee);

	if (cpu_ns > MERE_STIR || tracee->is_waiting || !attachment_of(tracee)->ran_at)
		attachment_of(tracee)->ran_at = now;
	tracee->is_dormant = now >= attachment_of(tracee)->ran_at + DORMANT_AFTER &&
			     !tracee->repeats.is_incomplete && !tracee->has_ended;
}
