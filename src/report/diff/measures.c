#include "report/diff/measures.h"

#include <errno.h>
#include <math.h>

#include "base/macros.h"

/* Two runs differ in more than their luck, and a quantile is known only to within 9%. */
#define LEAST_RATIO 1.25
#define STRIKING_RATIO 3
/* A route has a row for a statement that it makes this often a request. */
#define LEAST_REPEATS 2

static struct frequency longer_than(const struct histogram *durations, uint64_t ns)
{
	return (struct frequency){ (double)(durations->count -
					    histogram_count_up_to(durations, ns)),
				   (double)durations->count };
}

/* They do if more of one side's durations lie above a mark between the two quantiles. */
static bool quantiles_differ(const struct histogram *a, const struct histogram *b, double quantile)
{
	uint64_t mark;

	if (!a || !b)
		return false;
	mark = to_uint64(sqrt((double)histogram_quantile(a, quantile) *
			      (double)histogram_quantile(b, quantile)));
	return shares_differ(longer_than(a, mark), longer_than(b, mark));
}

static bool is_beyond_chance(const struct measure_kind *kind, const struct figure *high,
			     const struct figure *low)
{
	switch (kind->test) {
	case BY_RATE:
		return rates_differ(high->frequency, low->frequency);
	case BY_SHARE:
		return shares_differ(high->frequency, low->frequency);
	case BY_QUANTILE:
		return quantiles_differ(high->durations, low->durations, kind->quantile);
	case BY_RATE_OR_LENGTH:
		return rates_differ(high->frequency, low->frequency) ||
		       quantiles_differ(high->durations, low->durations, 0.5);
	case BY_FINDING:
		return high->has_finding;
	default:
		return kind->test == BY_SIZE;
	}
}

/* It may have taken the place of many, so only the sum of all calls can say that this is worse. */
static bool is_new_statement(const struct measure *measure)
{
	return measure->key.statement && kind_of(measure)->topic == TOPIC_CALLS &&
	       !measure->sides[DIFF_BEFORE].value && measure->sides[DIFF_AFTER].value;
}

static void judge(struct measure *measure)
{
	const struct figure *before = &measure->sides[DIFF_BEFORE],
			    *after = &measure->sides[DIFF_AFTER];
	bool has_grown = after->value > before->value;
	const struct figure *high = has_grown ? after : before, *low = has_grown ? before : after;
	const struct measure_kind *kind = kind_of(measure);

	if (!measure_is_paired(measure) || kind->test == BY_NOTHING || high->value == low->value ||
	    is_new_statement(measure))
		return;
	measure->verdict = CHANGE_NOISE;
	if (high->is_bound || high->value < LEAST_RATIO * low->value ||
	    high->value - low->value < kind->least)
		return;
	if (is_beyond_chance(kind, high, low))
		measure->verdict = has_grown ? CHANGE_MORE : CHANGE_LESS;
	else
		measure->has_too_few = high->value >= STRIKING_RATIO * low->value;
}

static bool is_worth_a_row(const struct measure *measure)
{
	const struct figure *before = &measure->sides[DIFF_BEFORE],
			    *after = &measure->sides[DIFF_AFTER];
	const struct figure *high = after->value > before->value ? after : before;
	enum topic topic = kind_of(measure)->topic;

	/* That there were no stalls is worth saying. That a route never failed is not. */
	if (high->value <= 0)
		return measure->key.id == MEASURE_STALLS && measure_is_paired(measure);
	if (measure->key.id == MEASURE_ROUTE_CALLS)
		return !high->is_bound && high->value >= LEAST_REPEATS;
	if ((before->is_bound || !before->is_known) && (after->is_bound || !after->is_known))
		return false;
	/* One row is enough to say that a route or a statement is only on one side. */
	return measure_is_paired(measure) || measure->key.id == MEASURE_P50 ||
	       (topic != TOPIC_ROUTES && topic != TOPIC_STATEMENTS);
}

bool measure_is_quiet(const struct measure *measure)
{
	return measure->verdict <= CHANGE_NOISE && measure_is_paired(measure) &&
	       !measure->has_too_few && !is_new_statement(measure);
}

static int urgency(const struct measure *measure)
{
	if (measure->verdict == CHANGE_MORE || measure->verdict == CHANGE_LESS)
		return measure->verdict == CHANGE_MORE ? 3 : 2;
	return !measure_is_quiet(measure);
}

/* A route's strings and a statement's are in the order of their cost. */
static int compare_rows(const void *left, const void *right)
{
	const struct measure *a = *(const struct measure *const *)left,
			     *b = *(const struct measure *const *)right;

	if (kind_of(a)->topic != kind_of(b)->topic)
		return COMPARE(kind_of(a)->topic, kind_of(b)->topic);
	if (urgency(a) != urgency(b))
		return COMPARE(urgency(b), urgency(a));
	if (a->key.service != b->key.service)
		return COMPARE(a->key.service, b->key.service);
	if (a->key.statement != b->key.statement)
		return COMPARE(a->key.statement, b->key.statement);
	return COMPARE(a->key.route, b->key.route) ?: COMPARE(a->key.id, b->key.id);
}

int measures_compare(struct measures *measures, const struct recording *before,
		     const struct recording *after)
{
	int err;

	*measures = (struct measures){ .table = TABLE_OF(struct measure, key) };
	strings_init(&measures->strings);
	if (!has_figures(before) || !has_figures(after))
		return 0;
	err = figures_read(measures, (const struct recording *const[]){ before, after });
	table_for_each(struct measure, measure, &measures->table) {
		judge(measure);
		if (!err && is_worth_a_row(measure) && !vec_push(&measures->rows, measure))
			err = -ENOMEM;
	}
	vec_sort(&measures->rows, compare_rows);
	return err;
}

void measures_free(struct measures *measures)
{
	table_for_each(struct measure, measure, &measures->table)
		array_for_each(figure, measure->sides)
			free(figure->durations);
	table_free(&measures->table);
	strings_free(&measures->strings);
	vec_free(&measures->rows);
}

double measure_growth(const struct measure *measure)
{
	double before = measure->sides[DIFF_BEFORE].value, after = measure->sides[DIFF_AFTER].value;

	if (before > 0)
		return after / before - 1;
	return after > 0 ? INFINITY : 0;
}

const struct measure *measures_worst(const struct measures *measures, double threshold)
{
	const struct measure *worst = NULL;

	vec_for_each(row, &measures->rows)
		if ((*row)->verdict == CHANGE_MORE &&
		    measure_growth(*row) > (worst ? measure_growth(worst) : threshold))
			worst = *row;
	return worst;
}
