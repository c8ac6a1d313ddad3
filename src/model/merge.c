#include "model/merge.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* Rates within this factor are one rate, as two runs of one profiler measure it. */
#define SAME_RATE_FACTOR 1.5

struct merged_profile {
	uint32_t index; /* in `into` */
	double scale;	/* from a weight in `from` to one in `into` */
	bool has_ticks;
};

struct merger {
	struct recording *into;
	const struct recording *from;
	struct merge_filter filter;
	bool is_cut; /* by the range */
	struct stack_importer importer;
	struct merged_profile *profiles;
	uint32_t *samples; /* by index in `from`: the index in `into` plus one, or 0 */
};

static bool in_range(const struct merger *merger, uint64_t time)
{
	return time >= merger->filter.since && time < merger->filter.until;
}

bool service_matches(const char *pattern, const char *service)
{
	return !pattern || strcmp(pattern, service) == 0 || fnmatch(pattern, service, 0) == 0;
}

static bool keeps_service(const struct merger *merger, const char *service)
{
	return service_matches(merger->filter.service, service);
}

static bool keeps_process(const struct merger *merger, uint32_t pid)
{
	const struct process *process;

	if (!merger->filter.service)
		return true;
	process = recording_find_process(merger->from, pid);
	return process && keeps_service(merger, process->service);
}

static uint64_t scaled(uint64_t weight, double scale, uint64_t max)
{
	/* A double would round away the last digits of a large weight. */
	uint64_t whole = scale == 1 ? weight : to_uint64(round((double)weight * scale));

	return MIN(whole, max);
}

static void convert_to_time(struct recording *recording, uint32_t index)
{
	struct profile *profile = &recording->profiles.items[index];
	double scale = (double)profile->period_ns / MICROSECOND;

	table_for_each(struct sample, sample, &recording->samples)
		if (sample->key.profile == index)
			sample->weight = scaled(sample->weight, scale, INT64_MAX);
	vec_for_each(tick, &recording->ticks)
		if (((struct sample *)table_at(&recording->samples, tick->sample))->key.profile ==
		    index)
			tick->weight = scaled(tick->weight, scale, UINT32_MAX);
	profile->unit = UNIT_MICROSECONDS;
	profile->period_ns = 0;
}

static bool is_time(const struct profile *profile)
{
	return profile->unit == UNIT_MICROSECONDS ||
	       (profile->unit == UNIT_SAMPLES && profile->period_ns);
}

static bool have_like_rates(const struct profile *a, const struct profile *b)
{
	uint64_t longer = MAX(a->period_ns, b->period_ns),
		 shorter = MIN(a->period_ns, b->period_ns);

	return !shorter || (double)longer <= (double)shorter * SAME_RATE_FACTOR;
}

/* The mean period keeps the total time right. Where either is unknown, so is the mean. */
static uint64_t mean_period(uint64_t a, double a_weight, uint64_t b, double b_weight)
{
	if (!a || !b)
		return 0;
	return (uint64_t)round(((double)a * a_weight + (double)b * b_weight) /
			       (a_weight + b_weight));
}

static int reconcile_units(struct merger *merger, uint32_t index, struct error *error)
{
	struct merged_profile *merged = &merger->profiles[index];
	struct profile *into = &merger->into->profiles.items[merged->index];
	const struct profile *from = &merger->from->profiles.items[index];
	uint64_t into_weight, from_weight;

	if (into->unit == from->unit && into->period_ns == from->period_ns)
		return 0;
	into_weight = recording_total_weight(merger->into, merged->index);
	from_weight = recording_total_weight(merger->from, index);
	if (!from_weight)
		return 0;
	if (!into_weight) {
		into->unit = from->unit;
		into->period_ns = from->period_ns;
	} else if (into->unit == from->unit && have_like_rates(into, from)) {
		into->period_ns = mean_period(into->period_ns, (double)into_weight, from->period_ns,
					      (double)from_weight);
	} else if (is_time(into) && is_time(from)) {
		if (into->unit == UNIT_SAMPLES)
			convert_to_time(merger->into, merged->index);
		if (from->unit == UNIT_SAMPLES)
			merged->scale = (double)from->period_ns / MICROSECOND;
		return recording_add_note(
			merger->into,
			"The recordings were sampled at different rates, so their stacks are weighed in microseconds.");
	} else {
		return fail(
			error, -EINVAL,
			"the stacks of '%s' are weighed in units that cannot be added. Report on the recordings one by one.",
			from->event);
	}
	return 0;
}

static int merge_profiles(struct merger *merger, struct error *error)
{
	const struct recording *from = merger->from;

	for (uint32_t i = 0; i < from->profiles.count; i++) {
		int result = recording_add_profile(merger->into, &from->profiles.items[i]);

		if (result < 0)
			return result;
		merger->profiles[i] = (struct merged_profile){ .index = result, .scale = 1 };
		result = reconcile_units(merger, i, error);
		if (result)
			return result;
	}
	vec_for_each(tick, &from->ticks) {
		const struct sample *sample = table_at(&from->samples, tick->sample);

		merger->profiles[sample->key.profile].has_ticks = true;
	}
	return 0;
}

static int merge_process(struct merger *merger, const struct process *process)
{
	int index = recording_add_process(merger->into, process);
	struct process *known;
	char note[256];

	if (index < 0)
		return index;
	known = &merger->into->processes.items[index];
	if (!*process->service || !*known->service || strcmp(known->service, process->service) == 0)
		return 0;
	snprintf(note, sizeof(note), "PID %u was both %.64s and %.64s, and is shown as the first.",
		 process->pid, known->service, process->service);
	return recording_add_note(merger->into, note);
}

static int add_sample(struct merger *merger, uint32_t index, uint64_t weight)
{
	const struct sample *sample = table_at(&merger->from->samples, index);
	const struct merged_profile *profile = &merger->profiles[sample->key.profile];
	struct recording *into = merger->into;
	struct sample_key key = {
		.profile = profile->index,
		.pid = sample->key.pid,
		.thread = recording_intern(into, recording_text(merger->from, sample->key.thread)),
		.route = recording_intern(into, recording_text(merger->from, sample->key.route)),
		.stack = stack_import(&merger->importer, sample->key.stack),
	};
	int result = recording_add_sample(into, &key, scaled(weight, profile->scale, INT64_MAX));

	if (result < 0)
		return result;
	merger->samples[index] = result + 1;
	return 0;
}

static int note_untimed(struct merger *merger, uint32_t profile)
{
	char note[192];

	snprintf(note, sizeof(note),
		 "Some stacks of '%.64s' have no times, so they reach beyond the range asked for.",
		 merger->from->profiles.items[profile].event);
	return recording_add_note(merger->into, note);
}

static int merge_samples(struct merger *merger)
{
	const struct recording *from = merger->from;
	uint64_t *weights_in_range = calloc(from->samples.count + 1, sizeof(*weights_in_range));
	int err = 0;

	if (!weights_in_range)
		return -ENOMEM;
	vec_for_each(tick, &from->ticks)
		if (in_range(merger, tick->time))
			weights_in_range[tick->sample] += tick->weight;
	for (uint32_t i = 0; i < from->samples.count && !err; i++) {
		const struct sample *sample = table_at(&from->samples, i);
		bool has_ticks = merger->profiles[sample->key.profile].has_ticks;
		uint64_t weight =
			merger->is_cut && has_ticks ? weights_in_range[i] : sample->weight;

		if (!weight || !keeps_process(merger, sample->key.pid))
			continue;
		err = add_sample(merger, i, weight);
		if (!err && merger->is_cut && !has_ticks)
			err = note_untimed(merger, sample->key.profile);
	}
	free(weights_in_range);
	return err;
}

static int merge_ticks(struct merger *merger)
{
	vec_for_each(tick, &merger->from->ticks) {
		const struct sample *sample = table_at(&merger->from->samples, tick->sample);
		struct tick copy = { tick->time, merger->samples[tick->sample] - 1,
				     scaled(tick->weight,
					    merger->profiles[sample->key.profile].scale,
					    UINT32_MAX) };

		if (!merger->samples[tick->sample] ||
		    (merger->is_cut && !in_range(merger, tick->time)))
			continue;
		if (recording_add_tick(merger->into, &copy))
			return -ENOMEM;
	}
	return 0;
}

static int merge_events(struct merger *merger)
{
	vec_for_each(event, &merger->from->events) {
		struct event copy = *event;

		if (event->time >= merger->filter.until ||
		    event->time + event->duration_ns < merger->filter.since ||
		    !keeps_process(merger, event->pid))
			continue;
		copy.stack = stack_import(&merger->importer, event->stack);
		if (recording_add_event(merger->into, &copy))
			return -ENOMEM;
	}
	return 0;
}

static int replay_point(struct metrics *into, const struct series_name *name,
			const struct point *point)
{
	into->now = point->key.time;
	if (metric_catalog[name->metric].type == METRIC_HISTOGRAM)
		return metrics_observe(into, name,
				       &(struct observations){ point->key.bucket, point->count,
							       to_uint64(point->value),
							       point->max_ns });
	return point->is_reading ? metrics_set(into, name, point->value)
				 : metrics_add(into, name, point->value);
}

/* Takes every step that the range touches. */
static int replay_timeline(struct merger *merger)
{
	const struct metrics *from = &merger->from->metrics;

	table_for_each(const struct point, point, &from->timeline.points) {
		struct series_name name =
			metrics_name(from, table_at(&from->series, point->key.series));

		if (point->key.time < merger->filter.until &&
		    point->key.time + from->timeline.step > merger->filter.since &&
		    keeps_service(merger, name.service) &&
		    replay_point(&merger->into->metrics, &name, point))
			return -ENOMEM;
	}
	return 0;
}

static bool keeps_series(const struct series_name *name, void *merger)
{
	return keeps_service(merger, name->service);
}

static int merge_metrics(struct merger *merger)
{
	const struct metrics *from = &merger->from->metrics;
	struct metrics kept;
	int err;

	if (merger->is_cut && from->timeline.points.count)
		return replay_timeline(merger);
	if (!merger->filter.service)
		return metrics_merge(&merger->into->metrics, from);
	metrics_init(&kept);
	kept.timeline.step = from->timeline.step;
	err = metrics_merge(&kept, from);
	if (!err)
		err = metrics_retain(&kept, keeps_series, merger);
	if (!err)
		err = metrics_merge(&merger->into->metrics, &kept);
	metrics_free(&kept);
	return err;
}

static int add_watch(struct merger *merger, uint32_t pid, const char *service, struct span span)
{
	struct span range = { merger->filter.since, merger->filter.until };

	if (!keeps_service(merger, service))
		return 0;
	return recording_add_watch(merger->into, pid, service, span_common(span, range));
}

static int merge_coverage(struct merger *merger)
{
	const struct recording *from = merger->from;
	struct span range = { merger->filter.since, merger->filter.until };
	struct span whole = { from->start, from->end };
	struct coverage *into = &merger->into->coverage;
	int err = 0;

	into->is_estimated |= from->coverage.is_estimated;
	vec_for_each(watch, &from->coverage.watches)
		err = err ?: add_watch(merger, watch->pid, watch->service, watch->span);
	vec_for_each(loss, &from->coverage.losses) {
		struct loss part = { loss->kind, span_common(loss->span, range), loss->segments };

		if (span_length(part.span))
			err = err ?: coverage_add_loss(into, &part);
	}
	if (from->coverage.watches.count || from->coverage.losses.count)
		return err;
	into->is_estimated |= from->processes.count && span_length(whole);
	vec_for_each(process, &from->processes)
		err = err ?: add_watch(merger, process->pid, process->service, whole);
	/* Stacks or events of no known process: another tool's file. */
	if (!from->processes.count && (from->samples.count || from->events.count))
		err = err ?: add_watch(merger, 0, "", whole);
	return err;
}

static void widen_span(struct merger *merger)
{
	struct recording *into = merger->into;
	uint64_t start = MAX(merger->from->start, merger->filter.since);

	if (!merger->from->end)
		return;
	into->start = into->end ? MIN(into->start, start) : start;
	into->end = MAX(into->end, MIN(merger->from->end, merger->filter.until));
}

static int merge(struct merger *merger, struct error *error)
{
	int err = merge_profiles(merger, error);

	vec_for_each(process, &merger->from->processes)
		if (!err && keeps_service(merger, process->service))
			err = merge_process(merger, process);
	vec_for_each(note, &merger->from->notes)
		if (!err)
			err = recording_add_note(merger->into, *note);
	if (err)
		return err;
	if (merge_samples(merger) || merge_ticks(merger) || merge_events(merger) ||
	    merge_metrics(merger) || merge_coverage(merger))
		return -ENOMEM;
	widen_span(merger);
	return 0;
}

int recording_merge(struct recording *into, const struct recording *from,
		    const struct merge_filter *filter, struct error *error)
{
	struct merger merger = {
		.into = into,
		.from = from,
		.filter = filter ? *filter : (struct merge_filter){ 0 },
		.importer = { .to = &into->stacks, .from = &from->stacks },
	};
	int err;

	if (!merger.filter.until)
		merger.filter.until = UINT64_MAX;
	if (from->end && (from->end < merger.filter.since || from->start >= merger.filter.until))
		return 0;
	merger.is_cut = from->start < merger.filter.since ||
			(from->end ? from->end : UINT64_MAX) > merger.filter.until;
	merger.profiles = calloc(from->profiles.count + 1, sizeof(*merger.profiles));
	merger.samples = calloc(from->samples.count + 1, sizeof(*merger.samples));
	err = merger.profiles && merger.samples ? merge(&merger, error) : -ENOMEM;
	free(merger.profiles);
	free(merger.samples);
	stack_importer_free(&merger.importer);
	return err == -ENOMEM ? fail_no_memory(error) : err;
}
