/* Heaps whose live objects or buffers keep growing, and how long they have left. */
#include <string.h>

#include "model/census_event.h"
#include "report/findings/rules/growth.h"
#include "report/findings/rules/rules.h"

#define CRITICAL_TIME_LEFT (3600 * SECOND)

/* The readings of every series that this rule follows, one series after another. */
struct curves {
	struct reading *readings;
	struct extent {
		size_t first, count;
	} * extents; /* by series */
};

static bool is_followed(const struct metrics *metrics, const struct point *point)
{
	enum metric_id metric =
		((const struct series *)table_at(&metrics->series, point->key.series))->key.metric;

	return metric == METRIC_HEAP_USED || metric == METRIC_HEAP_OLD_USED ||
	       metric == METRIC_HEAP_LIVE || metric == METRIC_EXTERNAL_MEMORY ||
	       metric == METRIC_EXTERNAL_LIVE;
}

static int compare_readings(const void *left, const void *right)
{
	const struct reading *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

static bool collect_curves(const struct metrics *metrics, struct curves *curves)
{
	size_t total = 0;

	curves->extents = calloc(metrics->series.count, sizeof(*curves->extents));
	if (!curves->extents)
		return false;
	table_for_each(const struct point, point, &metrics->timeline.points)
		curves->extents[point->key.series].count += is_followed(metrics, point);
	for (uint32_t i = 0; i < metrics->series.count; i++) {
		size_t count = curves->extents[i].count;

		curves->extents[i] = (struct extent){ total };
		total += count;
	}
	curves->readings = calloc(total + 1, sizeof(*curves->readings));
	table_for_each(const struct point, point, &metrics->timeline.points) {
		struct extent *extent = &curves->extents[point->key.series];

		if (curves->readings && is_followed(metrics, point))
			curves->readings[extent->first + extent->count++] =
				(struct reading){ point->key.time, point->last };
	}
	return curves->readings;
}

/* The series of another metric for the same thread, or NULL. */
static const struct series *sibling(const struct metrics *metrics, const struct series *series,
				    enum metric_id metric)
{
	struct series_name name = metrics_name(metrics, series);

	name.metric = metric;
	return metrics_find(metrics, &name);
}

static struct curve curve_of(const struct metrics *metrics, const struct curves *curves,
			     const struct series *heap, enum metric_id metric)
{
	const struct series *series = sibling(metrics, heap, metric);
	struct extent extent =
		series ? curves->extents[table_index(&metrics->series, series)] : (struct extent){};

	qsort(curves->readings + extent.first, extent.count, sizeof(struct reading),
	      compare_readings);
	return (struct curve){ curves->readings + extent.first, extent.count };
}

static struct growth growth_of(const struct inquiry *inquiry, struct growth_evidence evidence)
{
	struct growth growth;
	int result = growth_find(&evidence, &growth);

	inquiry->findings->out_of_memory |= result < 0;
	return result > 0 ? growth : (struct growth){};
}

/* Its latest, but one that names a holder before one that does not. */
static const struct event *find_census(const struct inquiry *inquiry, const struct subject *subject,
				       uint64_t since)
{
	const struct event *found = NULL;

	vec_for_each(event, &inquiry->recording->events) {
		const struct field *thread;

		if (event->pid != subject->pid || event->time < since ||
		    strcmp(event->name, CENSUS_EVENT) != 0 ||
		    event_number(event, CENSUS_RANK, FIELD_INTEGER) != 1)
			continue;
		thread = event_field(event, CENSUS_THREAD, FIELD_TEXT);
		if (thread && strcmp(thread->text, subject->thread) == 0 &&
		    (!found || event_field(event, CENSUS_HELD_BY, FIELD_TEXT) ||
		     !event_field(found, CENSUS_HELD_BY, FIELD_TEXT)))
			found = event;
	}
	return found;
}

static void consider_limit(struct finding *finding, const char *kind, double limit, double used,
			   double rate)
{
	uint64_t left_ns;

	if (limit <= 0 || rate <= 0)
		return;
	left_ns = MAX(to_uint64((limit - used) / rate * SECOND), SECOND);
	if (finding->limit && finding->left_ns <= left_ns)
		return;
	finding->limit = kind;
	finding->limit_bytes = to_uint64(limit);
	finding->left_ns = left_ns;
}

static void find_time_left(const struct inquiry *inquiry, const struct series *heap, uint64_t end,
			   const struct growth *objects, const struct growth *buffers,
			   struct finding *finding)
{
	const struct series *limit = sibling(inquiry->metrics, heap, METRIC_HEAP_OLD_LIMIT);
	double since = to_seconds(end - MIN(end, objects->last.time));

	consider_limit(finding, "heap", limit ? limit->value : 0,
		       objects->last.bytes + objects->rate * since, objects->rate);
	consider_limit(finding, "cgroup",
		       process_value(inquiry, METRIC_MEMORY_LIMIT, &finding->subject),
		       process_value(inquiry, METRIC_PROCESS_RESIDENT_MEMORY, &finding->subject),
		       objects->rate + buffers->rate);
}

static void report(const struct inquiry *inquiry, const struct series *heap, uint64_t end,
		   const struct growth *objects, const struct growth *buffers)
{
	const struct growth *most = buffers->rate > objects->rate ? buffers : objects;
	struct subject subject = subject_of_series(inquiry, heap);
	const struct series *up = process_series(inquiry, METRIC_TARGET_UP, &subject);
	struct finding finding = {
		RULE_MEMORY_GROWTH,
		SEVERITY_WARNING,
		/* It comes before the collections and stalls that it causes. */
		.weight = 3 + (most->last.bytes - most->first.bytes) / most->last.bytes,
		.subject = subject,
		.reason = most == buffers ? "buffers" : "heap",
		.count = most->collections,
		.earlier = to_uint64(most->first.bytes),
		.latest = to_uint64(most->last.bytes),
		.period_ns = most->last.time - most->first.time,
		.bytes_per_second = to_uint64(most->rate),
		.has_ended = up && !up->value,
		.event = find_census(inquiry, &subject, most->first.time),
	};

	if (!finding.has_ended)
		find_time_left(inquiry, heap, end, objects, buffers, &finding);
	if (finding.limit && finding.left_ns < CRITICAL_TIME_LEFT)
		finding.severity = SEVERITY_CRITICAL;
	findings_add(inquiry->findings, &finding);
}

static void judge_heap(const struct inquiry *inquiry, const struct curves *curves,
		       const struct series *heap)
{
#define CURVE(metric) curve_of(inquiry->metrics, curves, heap, METRIC_##metric)
	uint64_t end = trend_of(&inquiry->trends, heap)->last_time;
	struct growth objects =
		growth_of(inquiry, (struct growth_evidence){ CURVE(HEAP_LIVE), CURVE(HEAP_USED),
							     CURVE(HEAP_OLD_USED), end });
	struct growth buffers =
		growth_of(inquiry, (struct growth_evidence){ CURVE(EXTERNAL_LIVE),
							     CURVE(EXTERNAL_MEMORY), .end = end });

	if (objects.rate || buffers.rate)
		report(inquiry, heap, end, &objects, &buffers);
}

void judge_memory(const struct inquiry *inquiry)
{
	struct curves curves = {};

	if (!metrics_has(inquiry->metrics, SERIES(METRIC_HEAP_LIVE, NULL)))
		return;
	if (collect_curves(inquiry->metrics, &curves)) {
		for_each_series_of(METRIC_HEAP_USED, heap, inquiry->metrics)
			judge_heap(inquiry, &curves, heap);
	} else {
		inquiry->findings->out_of_memory = true;
	}
	free(curves.readings);
	free(curves.extents);
}
