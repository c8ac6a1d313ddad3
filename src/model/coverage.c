#include "model/coverage.h"

#include <errno.h>
#include <string.h>

void coverage_free(struct coverage *coverage)
{
	vec_free(&coverage->watches);
	vec_free(&coverage->losses);
}

static int compare_processes(const struct watch *a, const struct watch *b)
{
	return COMPARE(a->pid, b->pid) ?: strcmp(a->service, b->service);
}

/* The index of the first watch that does not come before `watch`. */
static size_t place_of(const struct coverage *coverage, const struct watch *watch)
{
	size_t low = 0, high = coverage->watches.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct watch *known = &coverage->watches.items[middle];

		if ((compare_processes(known, watch)
			     ?: COMPARE(known->span.start, watch->span.start)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool continues(const struct watch *a, const struct watch *b)
{
	return compare_processes(a, b) == 0 && spans_touch(a->span, b->span);
}

int coverage_add_watch(struct coverage *coverage, const struct watch *watch)
{
	size_t first = place_of(coverage, watch), past, count = coverage->watches.count;
	struct watch joined = *watch, *watches;

	if (!span_length(watch->span))
		return 0;
	if (!vec_reserve(&coverage->watches, count + 1))
		return -ENOMEM;
	watches = coverage->watches.items;
	if (first && continues(&watches[first - 1], watch))
		first--;
	for (past = first; past < count && continues(&watches[past], &joined); past++)
		joined.span = span_around(joined.span, watches[past].span);
	if (past != first + 1)
		memmove(&watches[first + 1], &watches[past], (count - past) * sizeof(*watches));
	watches[first] = joined;
	coverage->watches.count = count + 1 - (past - first);
	return 0;
}

int coverage_add_loss(struct coverage *coverage, const struct loss *loss)
{
	size_t count = coverage->losses.count;
	struct loss *last = count ? &coverage->losses.items[count - 1] : NULL;

	if (!count || last->kind != loss->kind || !spans_touch(last->span, loss->span))
		return vec_push(&coverage->losses, *loss) ? 0 : -ENOMEM;
	last->span = span_around(last->span, loss->span);
	last->segments += loss->segments;
	return 0;
}

const struct watch *coverage_next(const struct coverage *coverage, const struct watch *watch,
				  const char *service, uint32_t pid)
{
	if (!coverage->watches.count)
		return NULL;
	watch = watch ? watch + 1
		      : coverage->watches.items + place_of(coverage, &(struct watch){ pid, "" });
	for (; watch < coverage->watches.items + coverage->watches.count; watch++) {
		if (pid && watch->pid != pid)
			break;
		if (!service || strcmp(watch->service, service) == 0)
			return watch;
	}
	return NULL;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

int coverage_spans(const struct coverage *coverage, const char *service, uint32_t pid,
		   span_list *spans)
{
	const struct watch *watch = NULL;
	size_t kept = 0;

	*spans = (span_list){ 0 };
	while ((watch = coverage_next(coverage, watch, service, pid))) {
		if (!vec_push(spans, watch->span)) {
			vec_free(spans);
			return -ENOMEM;
		}
	}
	vec_sort(spans, compare_starts);
	vec_for_each(span, spans) {
		if (kept && spans_touch(spans->items[kept - 1], *span))
			spans->items[kept - 1] = span_around(spans->items[kept - 1], *span);
		else
			spans->items[kept++] = *span;
	}
	spans->count = kept;
	return 0;
}

int coverage_gaps(const struct coverage *coverage, const char *service, uint32_t pid,
		  struct span range, uint64_t shortest, span_list *gaps)
{
	span_list covered;
	int err = coverage_spans(coverage, service, pid, &covered);

	*gaps = (span_list){ 0 };
	for (size_t i = 0; !err && i <= covered.count; i++) {
		struct span between = { i ? covered.items[i - 1].end : 0,
					i < covered.count ? covered.items[i].start : UINT64_MAX };
		struct span gap = span_common(between, range);

		if (span_length(gap) >= MAX(shortest, COVERAGE_SLACK) && !vec_push(gaps, gap))
			err = -ENOMEM;
	}
	vec_free(&covered);
	return err;
}

uint64_t coverage_process_time(const struct coverage *coverage, const char *service, uint32_t pid)
{
	const struct watch *watch = NULL;
	uint64_t total = 0;

	while ((watch = coverage_next(coverage, watch, service, pid)))
		total += span_length(watch->span);
	return total;
}

uint64_t coverage_lost_segments(const struct coverage *coverage, enum loss_kind kind)
{
	uint64_t total = 0;

	vec_for_each(loss, &coverage->losses)
		if (loss->kind == kind)
			total += loss->segments;
	return total;
}
