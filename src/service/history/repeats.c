#include "service/history/repeats.h"

#include <string.h>

/* Two services learn of an exit within this of each other. */
#define SAME_EXIT (2 * SECOND)
/* The newest segment on disk ended up to ten seconds ago. */
#define JUST_NOW (15 * SECOND)
/* A stall in progress is measured each second, and so may seem to end this long before its run. */
#define REPORT_LAG (3 * SECOND)

static struct span span_of(const struct event *event)
{
	return (struct span){ event->time, event->time + event->duration_ns };
}

/* An event owns its stall. */
static struct stall *stall_of(struct event *event)
{
	return (struct stall *)event->stall;
}

static int compare_subjects(const struct event *a, const struct event *b)
{
	if (a->pid != b->pid || !a->stall != !b->stall)
		return COMPARE(a->pid, b->pid) ?: COMPARE(!a->stall, !b->stall);
	return a->stall ? COMPARE(a->tid, b->tid) : strcmp(a->name, b->name);
}

static int compare_events(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	return compare_subjects(a, b) ?: COMPARE(a->time, b->time);
}

/* A thread is in one stall at a time. Ids differ between services, and clocks by a little. */
static bool is_same_stall(const struct event *a, const struct event *b)
{
	return span_length(span_common(span_of(a), span_of(b))) >
	       MIN(a->duration_ns, b->duration_ns) / 2;
}

static bool is_same_exit(const struct event *first, const struct event *second)
{
	return (strcmp(first->name, "exit") == 0 || strcmp(first->name, "restart") == 0) &&
	       second->time - first->time < SAME_EXIT;
}

static bool tells_more(const struct event *a, const struct event *b)
{
	if (a->stall->ongoing != b->stall->ongoing)
		return b->stall->ongoing;
	if (!a->stall->ongoing && a->stall->delayed_count != b->stall->delayed_count)
		return a->stall->delayed_count > b->stall->delayed_count;
	return a->stall->ongoing ? span_of(a).end > span_of(b).end
				 : a->duration_ns > b->duration_ns;
}

/* Leaves the better report in `first`. One that came in halfway takes its start from the other. */
static void join_stalls(struct event *first, struct event *second)
{
	struct event earlier = *first;

	if (!tells_more(second, first))
		return;
	*first = *second;
	*second = earlier;
	if (!first->stall->began_before_attach)
		return;
	first->duration_ns += first->time - earlier.time;
	first->time = earlier.time;
	stall_of(first)->began_before_attach = earlier.stall->began_before_attach;
}

void repeats_remove(struct recording *recording, bool has_two_witnesses)
{
	struct event *events = recording->events.items;
	size_t kept = 0;

	vec_sort(&recording->events, compare_events);
	vec_for_each(event, &recording->events) {
		struct event *last = kept ? &events[kept - 1] : NULL;

		if (!last || compare_subjects(last, event) ||
		    !(event->stall ? is_same_stall(last, event)
				   : has_two_witnesses && is_same_exit(last, event))) {
			events[kept++] = *event;
			continue;
		}
		if (event->stall)
			join_stalls(last, event);
		event_free(event);
	}
	recording->events.count = kept;
	recording_sort(recording);
}

static bool goes_on(const struct event *event, uint64_t now, const span_list *live_runs)
{
	uint64_t seen = span_of(event).end;

	vec_for_each(run, live_runs)
		if (seen > run->start && seen + REPORT_LAG >= run->end && seen + JUST_NOW >= now)
			return true;
	return false;
}

void repeats_mark_unseen_ends(struct recording *recording, uint64_t now, const span_list *live_runs)
{
	vec_for_each(event, &recording->events) {
		if (!event->stall || !event->stall->ongoing || goes_on(event, now, live_runs))
			continue;
		stall_of(event)->ongoing = false;
		stall_of(event)->end_unseen = true;
	}
}

bool ends_in_stall(const struct recording *part, uint64_t time)
{
	vec_for_each(event, &part->events)
		if (event->stall && event->stall->ongoing && event->time < time &&
		    span_of(event).end + REPORT_LAG >= part->end)
			return true;
	/* Version 1 reported a stall only as it began and ended. */
	table_for_each(const struct series, series, &part->metrics.series)
		if (series->key.metric == METRIC_LOOP_BLOCKED && series->value > 0 &&
		    to_seconds(part->end) - series->value < to_seconds(time))
			return true;
	return false;
}
