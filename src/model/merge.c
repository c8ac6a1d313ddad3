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

static struct span range_of(const struct merger *merger)
{
	return (struct span){ merger->filter.since, merger->filter.until };
}

static struct span whole_span(const struct merger *merger)
{
	return (struct span){ merger->from->start, merger->from->end };
}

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

static int merge_process(struct merger *merger, uint32_t pid)
{
	const struct process *process = recording_find_process(merger->from, pid);
	int index = process ? recording_add_process(merger->into, process) : 0;
	struct process *known;
	char note[256];

	if (!process || index < 0)
		return index;
	known = &merger->into->processes.items[index];
	if (!*process->service || !*known->service || strcmp(known->service, process->service) == 0)
		return 0;
	snprintf(note, sizeof(note), "PID %u was both %.64s and %.64s, and is shown as the first.",
		 process->pid, known->service, process->service);
	return recording_add_note(merger->into, note);
}

/* A process that was watched only outside the range has no place in the result. */
static bool was_watched_in_range(const struct merger *merger, uint32_t pid)
{
	const struct coverage *coverage = &merger->from->coverage;
	const struct watch *watch = coverage_next(coverage, NULL, NULL, pid);

	if (!merger->is_cut || !coverage->watches.count)
		return true;
	for (; watch; watch = coverage_next(coverage, watch, NULL, pid))
		if (span_length(span_common(watch->span, range_of(merger))))
			return true;
	return false;
}

static bool is_known(const struct merger *merger, const struct measurement *measurement)
{
	return merger->filter.is_known &&
	       merger->filter.is_known(merger->filter.context, measurement);
}

static bool is_known_sample(const struct merger *merger, uint32_t index, struct span time)
{
	const struct sample *sample = table_at(&merger->from->samples, index);

	return is_known(merger, &(struct measurement){
					MEASURED_STACK,
					merger->from->profiles.items[sample->key.profile].event, "",
					.pid = sample->key.pid, .time = time });
}

static bool keeps_tick(const struct merger *merger, const struct tick *tick)
{
	return (!merger->is_cut || in_range(merger, tick->time)) &&
	       !is_known_sample(merger, tick->sample, (struct span){ tick->time, tick->time });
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
	return merger->is_cut ? merge_process(merger, key.pid) : 0;
}

static int note_untimed(struct merger *merger, uint32_t profile)
{
	char note[192];

	snprintf(note, sizeof(note),
		 "Some stacks of '%.64s' have no times, so they reach beyond the range asked for.",
		 merger->from->profiles.items[profile].event);
	return recording_add_note(merger->into, note);
}

/* How much of a sample's ticks, or of a series' points, the filter keeps. */
struct kept {
	uint64_t amount;
	bool has_any, lost_any;
};

static uint64_t kept_weight(const struct merger *merger, uint32_t index, const struct kept *ticks)
{
	const struct sample *sample = table_at(&merger->from->samples, index);

	if (ticks->lost_any || (merger->is_cut && merger->profiles[sample->key.profile].has_ticks))
		return ticks->amount;
	return !ticks->has_any && is_known_sample(merger, index, whole_span(merger))
		       ? 0
		       : sample->weight;
}

static int merge_samples(struct merger *merger)
{
	const struct recording *from = merger->from;
	struct kept *ticks = calloc(from->samples.count + 1, sizeof(*ticks));
	int err = 0;

	if (!ticks)
		return -ENOMEM;
	vec_for_each(tick, &from->ticks) {
		ticks[tick->sample].has_any = true;
		if (keeps_tick(merger, tick))
			ticks[tick->sample].amount += tick->weight;
		else
			ticks[tick->sample].lost_any = true;
	}
	for (uint32_t i = 0; i < from->samples.count && !err; i++) {
		const struct sample *sample = table_at(&from->samples, i);
		uint64_t weight = kept_weight(merger, i, &ticks[i]);

		if (!weight || !keeps_process(merger, sample->key.pid))
			continue;
		err = add_sample(merger, i, weight);
		if (!err && merger->is_cut && !merger->profiles[sample->key.profile].has_ticks)
			err = note_untimed(merger, sample->key.profile);
	}
	free(ticks);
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

		if (!merger->samples[tick->sample] || !keeps_tick(merger, tick))
			continue;
		if (recording_add_tick(merger->into, &copy))
			return -ENOMEM;
	}
	return 0;
}

static bool keeps_event(const struct merger *merger, const struct event *event)
{
	struct measurement measurement = { MEASURED_EVENT, event->name, "", .pid = event->pid,
					   .time = { event->time, event->time } };

	return event->time < merger->filter.until &&
	       event->time + event->duration_ns >= merger->filter.since &&
	       keeps_process(merger, event->pid) &&
	       (event->stall || !is_known(merger, &measurement));
}

static int merge_events(struct merger *merger)
{
	vec_for_each(event, &merger->from->events) {
		struct event copy = *event;

		if (!keeps_event(merger, event))
			continue;
		copy.stack = stack_import(&merger->importer, event->stack);
		if (merge_process(merger, event->pid) || recording_add_event(merger->into, &copy))
			return -ENOMEM;
	}
	return 0;
}

struct measurement series_measurement(const struct metrics *metrics, const struct series *series)
{
	struct series_name name = metrics_name(metrics, series);
	int event = metric_label_index(name.metric, LABEL_EVENT);
	int pid = metric_label_index(name.metric, LABEL_PID);

	return (struct measurement){ MEASURED_METRIC, metric_catalog[name.metric].name,
				     event < 0 ? "" : name.labels[event], name.service,
				     pid < 0 ? 0 : strtoul(name.labels[pid], NULL, 10) };
}

static bool is_known_series(const struct merger *merger, uint32_t index, struct span time)
{
	const struct metrics *from = &merger->from->metrics;
	struct measurement measurement;

	if (!merger->filter.is_known)
		return false;
	measurement = series_measurement(from, table_at(&from->series, index));
	measurement.time = time;
	return is_known(merger, &measurement);
}

/* Takes every step that the range touches. */
static bool keeps_point(const struct merger *merger, const struct point *point)
{
	struct span step = { point->key.time,
			     point->key.time + merger->from->metrics.timeline.step };

	return (!merger->is_cut || span_length(span_common(step, range_of(merger)))) &&
	       !is_known_series(merger, point->key.series, step);
}

static void add_total(struct series *into, const struct series *from)
{
	if (from->histogram)
		histogram_merge(into->histogram, from->histogram);
	else
		into->value = from->value +
			      (metric_catalog[from->key.metric].is_reading ? 0 : into->value);
}

static void add_point_to_total(struct series *into, const struct point *point)
{
	if (into->histogram)
		histogram_add(into->histogram,
			      &(struct observations){ point->key.bucket, point->count,
						      to_uint64(point->value), point->max_ns });
	else
		into->value = point->is_reading ? point->last : into->value + point->value;
}

/* A series that keeps all its points is taken by its total. `*place` is its new index plus one. */
static int merge_series(struct merger *merger, uint32_t index, const struct kept *points,
			uint32_t *place)
{
	const struct metrics *from = &merger->from->metrics;
	const struct series *series = table_at(&from->series, index);
	struct series_name name = metrics_name(from, series);
	struct series *merged;

	if (!keeps_service(merger, name.service) ||
	    (points->has_any ? !points->amount
			     : is_known_series(merger, index, whole_span(merger))))
		return 0;
	merged = metrics_series(&merger->into->metrics, &name);
	if (!merged)
		return -ENOMEM;
	if (!points->lost_any)
		add_total(merged, series);
	*place = table_index(&merger->into->metrics.series, merged) + 1;
	return 0;
}

static int merge_points(struct merger *merger, const struct kept *kept, const uint32_t *places)
{
	const struct timeline *from = &merger->from->metrics.timeline;
	struct metrics *into = &merger->into->metrics;
	bool is_first = true;

	table_for_each(const struct point, point, &from->points) {
		bool is_partial = kept[point->key.series].lost_any;
		struct point copy = *point;

		if (!places[point->key.series] || (is_partial && !keeps_point(merger, point)))
			continue;
		if (is_first && timeline_coarsen(&into->timeline, from->step, from->bucket_width))
			return -ENOMEM;
		is_first = false;
		copy.key.series = places[point->key.series] - 1;
		if (is_partial)
			add_point_to_total(table_at(&into->series, copy.key.series), point);
		if (timeline_add(&into->timeline, &copy))
			return -ENOMEM;
	}
	return 0;
}

static int merge_some_metrics(struct merger *merger)
{
	const struct metrics *from = &merger->from->metrics;
	struct kept *kept = calloc(from->series.count + 1, sizeof(*kept));
	uint32_t *places = calloc(from->series.count + 1, sizeof(*places));
	int err = kept && places ? metrics_fold_like(&merger->into->metrics, from) : -ENOMEM;

	for (uint32_t i = 0; i < from->timeline.points.count && !err; i++) {
		const struct point *point = table_at(&from->timeline.points, i);

		kept[point->key.series].has_any = true;
		if (keeps_point(merger, point))
			kept[point->key.series].amount++;
		else
			kept[point->key.series].lost_any = true;
	}
	for (uint32_t i = 0; i < from->series.count && !err; i++)
		err = merge_series(merger, i, &kept[i], &places[i]);
	err = err ?: merge_points(merger, kept, places);
	free(kept);
	free(places);
	return err;
}

static int merge_metrics(struct merger *merger)
{
	const struct metrics *from = &merger->from->metrics;
	struct metrics *into = &merger->into->metrics;

	if (merger->is_cut || merger->filter.service || merger->filter.is_known)
		return merge_some_metrics(merger);
	if (from->timeline.points.count &&
	    timeline_coarsen(&into->timeline, from->timeline.step, from->timeline.bucket_width))
		return -ENOMEM;
	return metrics_merge(into, from);
}

static int add_watch(struct merger *merger, uint32_t pid, const char *service, struct span span)
{
	if (!keeps_service(merger, service))
		return 0;
	return recording_add_watch(merger->into, pid, service, span_common(span, range_of(merger)));
}

static int merge_coverage(struct merger *merger)
{
	const struct recording *from = merger->from;
	struct span range = range_of(merger), whole = whole_span(merger);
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
	int err;

	if (merger->filter.only_events)
		return merge_events(merger);
	err = merge_profiles(merger, error);
	vec_for_each(process, &merger->from->processes)
		if (!err && keeps_service(merger, process->service) &&
		    was_watched_in_range(merger, process->pid))
			err = merge_process(merger, process->pid);
	vec_for_each(note, &merger->from->notes)
		if (!err)
			err = recording_add_note(merger->into, *note);
	if (err)
		return err;
	if (merge_samples(merger) || (!merger->filter.without_ticks && merge_ticks(merger)) ||
	    merge_events(merger) || merge_metrics(merger) || merge_coverage(merger))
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
		merger.filter.only_events = true;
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
