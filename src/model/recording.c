#include "model/recording.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

struct process_place {
	uint32_t pid, index;
};

struct recording *recording_new(void)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return NULL;
	stacks_init(&recording->stacks);
	recording->process_places = TABLE_OF(struct process_place, pid);
	recording->samples = TABLE_OF(struct sample, key);
	metrics_init(&recording->metrics);
	recording->metrics.timeline.step = SECOND;
	return recording;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	vec_for_each(event, &recording->events)
		event_free(event);
	vec_free(&recording->events);
	vec_free(&recording->profiles);
	vec_free(&recording->processes);
	table_free(&recording->process_places);
	coverage_free(&recording->coverage);
	vec_free(&recording->ticks);
	vec_free(&recording->notes);
	table_free(&recording->samples);
	metrics_free(&recording->metrics);
	stacks_free(&recording->stacks);
	free(recording);
}

static const char *own_copy(struct recording *recording, const char *text)
{
	uint32_t id = recording_intern(recording, text);

	return id == STRING_FAILED ? NULL : recording_text(recording, id);
}

int recording_find_profile(const struct recording *recording, const char *event)
{
	vec_for_each(profile, &recording->profiles)
		if (strcmp(profile->event, event) == 0)
			return profile - recording->profiles.items;
	return -ENOENT;
}

int recording_add_profile(struct recording *recording, const struct profile *profile)
{
	int index = recording_find_profile(recording, profile->event);
	struct profile copy = *profile;

	if (index >= 0)
		return index;
	copy.event = own_copy(recording, profile->event);
	if (!copy.event || !vec_push(&recording->profiles, copy))
		return -ENOMEM;
	return recording->profiles.count - 1;
}

const struct process *recording_find_process(const struct recording *recording, uint32_t pid)
{
	const struct process_place *place = table_find(&recording->process_places, &pid);

	return place ? &recording->processes.items[place->index] : NULL;
}

int recording_add_process(struct recording *recording, const struct process *process)
{
	const struct process *known = recording_find_process(recording, process->pid);
	struct process copy = *process;
	struct process_place *place;

	if (known)
		return known - recording->processes.items;
	copy.service = own_copy(recording, process->service);
	copy.version = own_copy(recording, process->version);
	if (!copy.service || !copy.version ||
	    !vec_reserve(&recording->processes, recording->processes.count + 1))
		return -ENOMEM;
	place = table_get(&recording->process_places, &process->pid);
	if (!place)
		return -ENOMEM;
	place->index = recording->processes.count++;
	recording->processes.items[place->index] = copy;
	return place->index;
}

int recording_add_watch(struct recording *recording, uint32_t pid, const char *service,
			struct span span)
{
	struct watch watch = { pid, own_copy(recording, service), span };

	return watch.service ? coverage_add_watch(&recording->coverage, &watch) : -ENOMEM;
}

static struct span own_span(const struct recording *recording)
{
	return (struct span){ recording->start, recording->end };
}

/* For a recording without watches: how many of its processes, named or not, match. */
static size_t count_matches(const struct recording *recording, const char *service, uint32_t pid)
{
	size_t count = 0;

	if (recording->coverage.losses.count)
		return 0;
	vec_for_each(process, &recording->processes)
		count += (!pid || process->pid == pid) &&
			 (!service || strcmp(process->service, service) == 0);
	return recording->processes.count ? count
					  : recording->samples.count || recording->events.count;
}

uint64_t recording_covered_time(const struct recording *recording, const char *service,
				uint32_t pid)
{
	uint64_t total = 0;
	span_list spans;

	if (!recording->coverage.watches.count)
		return count_matches(recording, service, pid) ? span_length(own_span(recording))
							      : 0;
	coverage_spans(&recording->coverage, service, pid, &spans);
	vec_for_each(span, &spans)
		total += span_length(*span);
	vec_free(&spans);
	return total;
}

uint64_t recording_process_time(const struct recording *recording, const char *service,
				uint32_t pid)
{
	if (!recording->coverage.watches.count)
		return count_matches(recording, service, pid) * span_length(own_span(recording));
	return coverage_process_time(&recording->coverage, service, pid);
}

struct span recording_range(const struct recording *recording)
{
	struct span asked = recording->coverage.asked;

	if (!recording->end)
		return asked;
	return span_around((struct span){ asked.start ?: recording->start, asked.end },
			   own_span(recording));
}

int recording_gaps(const struct recording *recording, const char *service, uint32_t pid,
		   uint64_t shortest, span_list *gaps)
{
	struct watch whole = { .service = "", .span = own_span(recording) };
	struct span range = recording_range(recording);

	if (recording->coverage.watches.count || !recording_covered_time(recording, service, pid))
		return coverage_gaps(&recording->coverage, service, pid, range, shortest, gaps);
	return coverage_gaps(&(struct coverage){ .watches = { &whole, 1 } }, NULL, 0, range,
			     shortest, gaps);
}

int recording_put_profile_first(struct recording *recording, uint32_t index)
{
	struct table samples = TABLE_OF(struct sample, key);
	struct profile first = recording->profiles.items[0];

	table_for_each(const struct sample, sample, &recording->samples) {
		struct sample moved = *sample, *entry;

		if (moved.key.profile == 0 || moved.key.profile == index)
			moved.key.profile = index - moved.key.profile;
		entry = table_get(&samples, &moved.key);
		if (!entry) {
			table_free(&samples);
			return -ENOMEM;
		}
		*entry = moved;
	}
	table_free(&recording->samples);
	recording->samples = samples;
	recording->profiles.items[0] = recording->profiles.items[index];
	recording->profiles.items[index] = first;
	return 0;
}

int recording_add_sample(struct recording *recording, const struct sample_key *key, uint64_t weight)
{
	struct sample *sample;

	if (key->stack == STACK_FAILED || key->thread == STRING_FAILED ||
	    key->route == STRING_FAILED)
		return -ENOMEM;
	sample = table_get(&recording->samples, key);
	if (!sample)
		return -ENOMEM;
	sample->weight += weight;
	return table_index(&recording->samples, sample);
}

static int count_dropped(struct recording *recording, uint32_t pid, const char *reason)
{
	const struct process *process = recording_find_process(recording, pid);

	return metrics_add(&recording->metrics,
			   SERIES(METRIC_DROPPED, process ? process->service : "", reason), 1);
}

int recording_add_tick(struct recording *recording, const struct tick *tick)
{
	const struct sample *sample = table_at(&recording->samples, tick->sample);

	if (recording->ticks.count >= MAX_TICKS)
		return count_dropped(recording, sample->key.pid, "tick_limit");
	return vec_push(&recording->ticks, *tick) ? 0 : -ENOMEM;
}

int recording_add_event(struct recording *recording, const struct event *event)
{
	struct event copy;

	/* Stalls get room of their own, so that a flood of requests cannot crowd them out. */
	if (recording->events.count >= (event->stall ? 2 * MAX_EVENTS : MAX_EVENTS))
		return count_dropped(recording, event->pid, "event_limit");
	if (event->stack == STACK_FAILED ||
	    !vec_reserve(&recording->events, recording->events.count + 1) ||
	    event_copy(&copy, event, &recording->stacks.strings))
		return -ENOMEM;
	recording->events.items[recording->events.count++] = copy;
	return 0;
}

int recording_add_note(struct recording *recording, const char *note)
{
	vec_for_each(known, &recording->notes)
		if (strcmp(*known, note) == 0)
			return 0;
	if (recording->notes.count >= MAX_NOTES)
		return count_dropped(recording, 0, "note_limit");
	note = own_copy(recording, note);
	return note && vec_push(&recording->notes, note) ? 0 : -ENOMEM;
}

uint64_t recording_total_weight(const struct recording *recording, uint32_t profile)
{
	uint64_t total = 0;

	table_for_each(const struct sample, sample, &recording->samples)
		if (sample->key.profile == profile)
			total += sample->weight;
	return total;
}

static int compare_ticks(const void *a, const void *b)
{
	return COMPARE(((const struct tick *)a)->time, ((const struct tick *)b)->time);
}

static int compare_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	/* The duration puts an ongoing stall before its own end. */
	return a->time != b->time ? COMPARE(a->time, b->time)
				  : COMPARE(a->duration_ns, b->duration_ns);
}

void recording_sort(struct recording *recording)
{
	vec_sort(&recording->ticks, compare_ticks);
	vec_sort(&recording->events, compare_events);
}
