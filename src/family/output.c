#include "family/output.h"

#include <stdarg.h>
#include <string.h>

#include "base/log.h"
#include "model/labels.h"

#define MAX_DISTINCT_WARNINGS 1000

static struct recording *recording_of(const struct tracee *tracee)
{
	return tracee->session->recording;
}

void tracee_count_drops(struct tracee *tracee, const char *reason, uint64_t count)
{
	metrics_add(&recording_of(tracee)->metrics, SERIES(METRIC_DROPPED, tracee->service, reason),
		    count);
}

static void count_failure(struct tracee *tracee, int result)
{
	if (result < 0)
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
}

void tracee_add(struct tracee *tracee, const struct series_name *name, double amount)
{
	count_failure(tracee, metrics_add(&recording_of(tracee)->metrics, name, amount));
}

void tracee_set(struct tracee *tracee, const struct series_name *name, double value)
{
	repeats_note(&tracee->repeats, name, value);
	count_failure(tracee, metrics_set(&recording_of(tracee)->metrics, name, value));
}

void tracee_observe(struct tracee *tracee, const struct series_name *name,
		    const struct tally_key *key, const struct tally *tally)
{
	struct observations observations = { MIN(key->bucket, HISTOGRAM_BUCKETS - 1), tally->count,
					     tally->sum, tally->max };

	if (name->metric == METRIC_LOOP_BLOCK && tracee->hear_stretches)
		tracee->hear_stretches(tracee, series_label(name, LABEL_THREAD), &observations);
	if (metrics_observe(&recording_of(tracee)->metrics, name, &observations))
		tracee_count_drops(tracee, DROP_NO_MEMORY, tally->count);
}

const char *tracee_thread_role(struct tracee *tracee, uint32_t tid)
{
	return thread_roles_find(&tracee->roles, tid);
}

static struct known_stack export_stack(struct tracee *tracee, uint64_t id)
{
	struct known_stack known = { .unnamed_frames = 1 };

	if (stacks_count(&recording_of(tracee)->stacks) >= MAX_STACK_NODES) {
		tracee_count_drops(tracee, "stack_limit", 1);
		id = 0;
	}
	if (!stack_table_export(&tracee->session->stacks, id, &known))
		known.stack =
			stacks_push(&recording_of(tracee)->stacks, STACK_EMPTY,
				    &(struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED });
	return known;
}

uint32_t tracee_stack(struct tracee *tracee, uint64_t stack_id)
{
	return stack_id ? export_stack(tracee, stack_id).stack : STACK_EMPTY;
}

uint64_t tracee_route(const struct tracee *tracee, uint64_t stack_id, uint64_t current)
{
	return stack_table_route(&tracee->session->stacks, stack_id) ?: current;
}

static uint32_t route_label(struct tracee *tracee, uint64_t id)
{
	char label[1024];

	if (!id || !tracee->name_route || !tracee->name_route(tracee, id, label, sizeof(label)))
		return 0;
	return recording_intern(recording_of(tracee), label);
}

/* Returns the sample's index. */
static int add_sample(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
		      uint32_t stack, uint64_t route, uint64_t weight)
{
	struct recording *recording = recording_of(tracee);
	int profile = recording_find_profile(recording, event->text);
	struct sample_key key = {
		.profile = profile,
		.pid = tracee->pid,
		.thread = recording_intern(recording, tracee_thread_role(tracee, tid)),
		.route = route_label(tracee, route),
		.stack = stack,
	};

	return profile < 0 ? profile : recording_add_sample(recording, &key, weight);
}

static void add_tick(struct tracee *tracee, int sample, uint64_t time, uint64_t weight)
{
	struct tick tick = { session_unix_time(tracee->session, time), sample,
			     MIN(weight, UINT32_MAX) };

	count_failure(tracee,
		      sample < 0 ? sample : recording_add_tick(recording_of(tracee), &tick));
}

void tracee_add_stack(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
		      uint64_t stack_id, uint64_t route, uint64_t weight, uint64_t time)
{
	int sample;

	if (!weight || !event->config.stacks)
		return;
	sample = add_sample(tracee, event, tid, export_stack(tracee, stack_id).stack,
			    tracee_route(tracee, stack_id, route), weight);
	if (time)
		add_tick(tracee, sample, time, weight);
	else
		count_failure(tracee, sample);
}

void tracee_add_named_stack(struct tracee *tracee, const struct chosen_event *event, uint32_t tid,
			    uint32_t stack, uint64_t route, uint64_t weight)
{
	if (weight && event->config.stacks)
		count_failure(tracee, add_sample(tracee, event, tid, stack, route, weight));
}

void tracee_add_tick(struct tracee *tracee, const struct tick_record *tick)
{
	const struct chosen_event *cpu = session_event(tracee->session, EVENT_CPU);

	add_tick(tracee,
		 add_sample(tracee, cpu, tick->record.tid, tracee_stack(tracee, tick->stack),
			    tracee_route(tracee, tick->stack, tick->route), 0),
		 tick->record.time, tick->weight);
}

void tracee_add_stack_tally(struct tracee *tracee, const struct tally_key *key,
			    const struct tally *tally)
{
	const struct chosen_event *event =
		&tracee->session->options.events.events[(key->labels[2] >> 32) % MAX_SLOTS];
	struct known_stack known = export_stack(tracee, key->labels[0]);

	if (event->id == EVENT_CPU)
		tracee_add(tracee, SERIES(METRIC_SAMPLES, tracee->service), tally->count);
	if (known.unnamed_frames)
		tracee_add(tracee, SERIES(METRIC_UNRESOLVED_FRAMES, tracee->service),
			   known.unnamed_frames * tally->count);
	if (tally->sum && add_sample(tracee, event, (uint32_t)key->labels[2], known.stack,
				     known.route ?: key->labels[1], tally->sum) < 0)
		tracee_add(tracee, SERIES(METRIC_LOST_SAMPLES, tracee->service), tally->count);
}

void tracee_add_event(struct tracee *tracee, const struct event *event)
{
	count_failure(tracee, recording_add_event(recording_of(tracee), event));
}

void tracee_add_line(struct tracee *tracee, const struct line_record *line,
		     const struct field *fields, size_t field_count)
{
	const struct chosen_event *chosen =
		&tracee->session->options.events.events[line->slot % MAX_SLOTS];
	struct event event = {
		.name = event_types[chosen->id].name,
		.time = session_unix_time(tracee->session, line->record.time),
		.duration_ns = line->duration_ns,
		.pid = tracee->pid,
		.tid = line->record.tid,
		.stack = tracee_stack(tracee, line->stack),
		.field_count = field_count,
		.fields = fields,
	};

	tracee_add_event(tracee, &event);
}

void tracee_set_hook_up(struct tracee *tracee, const struct chosen_event *event, const char *hook,
			bool up)
{
	struct hook_status status = { event->config.slot, strings_intern(&tracee->hook_names, hook),
				      up };

	vec_for_each(known, &tracee->hook_statuses) {
		if (known->slot == status.slot && known->name == status.name) {
			known->up = up;
			return;
		}
	}
	if (status.name == STRING_FAILED || !vec_push(&tracee->hook_statuses, status))
		count_failure(tracee, -ENOMEM);
}

void tracee_forget_hook(struct tracee *tracee, const char *hook)
{
	uint32_t name = strings_find(&tracee->hook_names, hook);
	size_t kept = 0;

	vec_for_each(known, &tracee->hook_statuses)
		if (known->name != name)
			tracee->hook_statuses.items[kept++] = *known;
	tracee->hook_statuses.count = kept;
}

void tracee_publish_hooks(struct tracee *tracee, bool up)
{
	vec_for_each(hook, &tracee->hook_statuses)
		if (hook->up == up)
			tracee_set(tracee,
				   SERIES(METRIC_PROBE_UP, tracee->service,
					  tracee->session->options.events.events[hook->slot].text,
					  strings_text(&tracee->hook_names, hook->name)),
				   up);
}

static void add_note(struct tracee *tracee, bool is_warning, const char *format, va_list arguments)
{
	struct strings *notes = &tracee->notes, *warnings = &tracee->session->warnings;
	struct error note;

	vsnprintf(note.message, sizeof(note.message), format, arguments);
	if (strings_find(notes, note.message) != STRING_FAILED)
		return;
	if (strings_count(notes) <= MAX_NOTES)
		strings_intern(notes, note.message);
	count_failure(tracee, recording_add_note(recording_of(tracee), note.message));

	if (!is_warning || strings_find(warnings, note.message) != STRING_FAILED)
		return;
	if (strings_count(warnings) > MAX_DISTINCT_WARNINGS)
		strings_free(warnings);
	strings_intern(warnings, note.message);
	log_warning("%s", note.message);
}

void tracee_warn(struct tracee *tracee, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_note(tracee, true, format, arguments);
	va_end(arguments);
}

void tracee_note(struct tracee *tracee, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_note(tracee, false, format, arguments);
	va_end(arguments);
}

void tracee_introduce(struct tracee *tracee)
{
	struct process process = { tracee->pid, tracee->service,
				   symbolizer_node_version(tracee->symbolizer) };

	/* Made now, since there may be no memory for it when it is needed. */
	tracee_count_drops(tracee, DROP_NO_MEMORY, 0);
	count_failure(tracee, recording_add_process(recording_of(tracee), &process));
	for (uint32_t id = 1; id < strings_count(&tracee->notes); id++)
		count_failure(tracee, recording_add_note(recording_of(tracee),
							 strings_text(&tracee->notes, id)));
}
