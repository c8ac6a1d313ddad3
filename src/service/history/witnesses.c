#include "service/history/witnesses.h"

#include <stdio.h>

/* A process that lived no longer may have been missed by one of two services that watch the same.
 */
#define ATTACH_LAG (2 * SECOND)

void witnesses_free(struct witnesses *witnesses)
{
	vec_for_each(witness, &witnesses->list) {
		strings_free(&witness->kinds);
		coverage_free(&witness->coverage);
	}
	vec_free(&witnesses->list);
}

int witnesses_begin(struct witnesses *witnesses, unsigned store, struct span span)
{
	struct witness witness = { store, span };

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
		if (was_told(witnesses, kind.text, watch->pid, moment_of(watch, measurement->time)))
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
	return err;
}

int witnesses_hear(struct witnesses *witnesses, const struct recording *part,
		   struct merge_filter *filter)
{
	witnesses->part = part;
	vec_for_each(witness, &witnesses->list) {
		if (is_rival(witnesses, witness) &&
		    spans_touch(witness->span, (struct span){ part->start, part->end })) {
			filter->is_known = is_known;
			filter->context = witnesses;
		}
	}
	return remember(current(witnesses), part);
}

bool witnesses_change_in(const struct witnesses *witnesses, struct span span)
{
	vec_for_each(witness, &witnesses->list)
		if (is_rival(witnesses, witness) &&
		    (span_holds(span, witness->span.start) || span_holds(span, witness->span.end)))
			return true;
	return false;
}
