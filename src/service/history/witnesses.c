#include "service/history/witnesses.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"

/* A process that lived no longer may have been missed by one of two services that watch the same.
 */
#define ATTACH_LAG (2 * SECOND)

struct edge {
	struct {
		uint64_t series_hash, time;
	} key;
	double amount; /* a counter's gain, or how many a histogram observed */
};

void witnesses_free(struct witnesses *witnesses)
{
	vec_for_each(witness, &witnesses->list) {
		strings_free(&witness->kinds);
		coverage_free(&witness->coverage);
		table_free(&witness->edges);
	}
	vec_free(&witnesses->list);
}

int witnesses_begin(struct witnesses *witnesses, unsigned store, struct span span)
{
	struct witness witness = { store, span, .edges = TABLE_OF(struct edge, key) };

	strings_init(&witness.kinds);
	return vec_push(&witnesses->list, witness) ? 0 : -ENOMEM;
}

static struct witness *current(const struct witnesses *witnesses)
{
	return &witnesses->list.items[witnesses->list.count - 1];
}

/* One store's runs never watched at once, even where a step of the clock makes it seem so. */
static bool is_rival(const struct witnesses *witnesses, const struct witness *witness)
{
	return witness->store != current(witnesses)->store;
}

/* Whether `witness` started or stopped within both `step` and the run being read. */
static bool changes_in(const struct witnesses *witnesses, const struct witness *witness,
		       struct span step)
{
	struct span shared = span_common(step, current(witnesses)->span);

	return is_rival(witnesses, witness) &&
	       (span_holds(shared, witness->span.start) || span_holds(shared, witness->span.end));
}

static bool any_changes_in(const struct witnesses *witnesses, struct span step)
{
	vec_for_each(witness, &witnesses->list)
		if (changes_in(witnesses, witness, step))
			return true;
	return false;
}

struct kind_name {
	char text[512];
};

static struct kind_name kind_of(const struct measurement *measurement)
{
	struct kind_name name;

	snprintf(name.text, sizeof(name.text), "%d %s %s", measurement->kind, measurement->name,
		 measurement->detail);
	return name;
}

static bool was_told(const struct witnesses *witnesses, const char *kind, uint32_t pid,
		     uint64_t time)
{
	vec_for_each(witness, &witnesses->list) {
		const struct watch *watch = NULL;

		if (!is_rival(witnesses, witness) ||
		    strings_find(&witness->kinds, kind) == STRING_FAILED)
			continue;
		while ((watch = coverage_next(&witness->coverage, watch, NULL, pid)))
			if (spans_touch(watch->span, (struct span){ time, time }))
				return true;
	}
	return false;
}

static bool was_ever_watched(const struct witnesses *witnesses, uint32_t pid)
{
	vec_for_each(witness, &witnesses->list)
		if (is_rival(witnesses, witness) &&
		    coverage_next(&witness->coverage, NULL, NULL, pid))
			return true;
	return false;
}

static uint64_t middle(struct span span)
{
	return span.start / 2 + span.end / 2;
}

static uint64_t distance(struct span a, struct span b)
{
	struct span common = span_common(a, b);

	return span_length((struct span){ common.end, common.start });
}

/*
 * A step goes by the middle of the part of it in which its process was watched. What is stamped
 * just outside every watch goes by the edge of the nearest.
 */
static uint64_t moment_of(const struct watch *watch, struct span time)
{
	return MIN(MAX(middle(span_common(watch->span, time)), watch->span.start), watch->span.end);
}

static bool was_step_told(const struct witnesses *witnesses, const char *kind,
			  const struct watch *watch, struct span step)
{
	struct span watched = span_common(watch->span, step);

	if (span_length(step) == SECOND && span_length(watched) && any_changes_in(witnesses, step))
		return was_told(witnesses, kind, watch->pid, watched.start) &&
		       was_told(witnesses, kind, watch->pid, watched.end);
	return was_told(witnesses, kind, watch->pid, moment_of(watch, step));
}

static bool is_known(void *context, const struct measurement *measurement)
{
	struct witnesses *witnesses = context;
	const struct coverage *own = &witnesses->part->coverage;
	const char *service = measurement->pid ? NULL : measurement->service;
	struct kind_name kind = kind_of(measurement);
	const struct watch *watch = NULL;
	uint64_t nearest = UINT64_MAX;
	unsigned told = 0, unseen = 0;

	while ((watch = coverage_next(own, watch, service, measurement->pid))) {
		uint64_t away = distance(watch->span, measurement->time);

		if (away > nearest)
			continue;
		if (away < nearest)
			told = unseen = 0;
		nearest = away;
		if (was_step_told(witnesses, kind.text, watch, measurement->time))
			told++;
		else if (!was_ever_watched(witnesses, watch->pid) &&
			 span_length(watch->span) > ATTACH_LAG)
			unseen++;
	}
	witnesses->met_partial_overlap |= told && unseen;
	return told;
}

static int add_kind(struct witness *witness, struct measurement measurement)
{
	return strings_intern(&witness->kinds, kind_of(&measurement).text) == STRING_FAILED
		       ? -ENOMEM
		       : 0;
}

static struct span second_of(const struct point *point)
{
	return (struct span){ point->key.time, point->key.time + SECOND };
}

static struct edge edge_of(const struct metrics *metrics, const struct point *point)
{
	struct series_name name =
		metrics_name(metrics, table_at(&metrics->series, point->key.series));
	uint64_t hash = hash_more(name.metric, name.service, strlen(name.service) + 1);

	for (size_t i = 0; metric_catalog[name.metric].labels[i]; i++)
		hash = hash_more(hash, name.labels[i], strlen(name.labels[i]) + 1);
	return (struct edge){ { hash, point->key.time },
			      point->count ? (double)point->count : point->value };
}

static int remember_edges(struct witness *witness, const struct metrics *metrics)
{
	table_for_each(const struct point, point, &metrics->timeline.points) {
		struct edge more, *edge;

		if (point->is_reading || !(span_holds(second_of(point), witness->span.start) ||
					   span_holds(second_of(point), witness->span.end)))
			continue;
		more = edge_of(metrics, point);
		edge = table_get(&witness->edges, &more.key);
		if (!edge)
			return -ENOMEM;
		edge->amount += more.amount;
	}
	return 0;
}

/* Two witnesses may put one duration in neighbouring buckets, so any of the series' will do. */
static void take_off(struct metrics *metrics, struct point *point, double amount)
{
	struct series *series = table_at(&metrics->series, point->key.series);
	struct histogram *histogram = series->histogram;
	uint64_t count = to_uint64(amount);

	if (!histogram) {
		series->value -= amount;
		point->value -= amount;
	} else if (count && count <= MIN(point->count, histogram->buckets[point->key.bucket])) {
		uint64_t sum_ns = to_uint64(point->value * amount / (double)point->count);

		histogram->buckets[point->key.bucket] -= count;
		histogram->count -= count;
		histogram->sum_ns -= MIN(sum_ns, histogram->sum_ns);
		point->count -= count;
		point->value -= (double)sum_ns;
	}
}

static void take_off_edges(const struct witnesses *witnesses, struct witness *rival,
			   struct metrics *metrics)
{
	table_for_each(struct point, point, &metrics->timeline.points) {
		struct edge own, *told;

		if (point->is_reading || !changes_in(witnesses, rival, second_of(point)))
			continue;
		own = edge_of(metrics, point);
		told = table_find(&rival->edges, &own.key);
		if (!told)
			continue;
		own.amount = MIN(own.amount, told->amount);
		told->amount -= own.amount;
		take_off(metrics, point, own.amount);
	}
}

static int remember(struct witness *witness, const struct recording *part)
{
	int err = 0;

	vec_for_each(watch, &part->coverage.watches)
		err = err
			      ?: coverage_add_watch(&witness->coverage,
						    &(struct watch){ watch->pid, "", watch->span });
	vec_for_each(profile, &part->profiles)
		err = err
			      ?: add_kind(witness, (struct measurement){ MEASURED_STACK,
									 profile->event, "" });
	vec_for_each(event, &part->events)
		err = err
			      ?: add_kind(witness,
					  (struct measurement){ MEASURED_EVENT, event->name, "" });
	table_for_each(const struct series, series, &part->metrics.series)
		err = err ?: add_kind(witness, series_measurement(&part->metrics, series));
	return err || part->metrics.timeline.step != SECOND
		       ? err
		       : remember_edges(witness, &part->metrics);
}

int witnesses_hear(struct witnesses *witnesses, struct recording *part, struct merge_filter *filter)
{
	witnesses->part = part;
	vec_for_each(witness, &witnesses->list) {
		if (is_rival(witnesses, witness) &&
		    spans_touch(witness->span, (struct span){ part->start, part->end })) {
			filter->is_known = is_known;
			filter->context = witnesses;
			if (part->metrics.timeline.step == SECOND)
				take_off_edges(witnesses, witness, &part->metrics);
		}
	}
	return remember(current(witnesses), part);
}

bool witnesses_change_in(const struct witnesses *witnesses, struct span span)
{
	struct span own = current(witnesses)->span;

	return span.start <= own.start || span.end >= own.end || any_changes_in(witnesses, span);
}
