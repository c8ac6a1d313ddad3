#include "report/diff/wording.h"

#include <math.h>

#include "base/clock.h"

#define SMALLEST_CHANGE 0.0005 /* anything less would be shown as 0.0 */

const struct function_group function_groups[] = {
	{ CHANGE_MORE, "Slower" },
	{ CHANGE_LESS, "Faster" },
	{ CHANGE_NOISE, "Within sampling noise" },
};

const char *const topic_titles[] = {
	[TOPIC_LOAD] = "Load",
	[TOPIC_STALLS] = "Stalls",
	[TOPIC_ROUTES] = "Routes",
	[TOPIC_CALLS] = "Calls a request",
	[TOPIC_STATEMENTS] = "Statements",
	[TOPIC_ERRORS] = "Errors",
	[TOPIC_MEMORY] = "Memory",
};

bool is_in_group(const struct function_group *group, const struct function_change *change)
{
	return change->self.verdict == group->verdict &&
	       fabs(change->self.after - change->self.before) >= SMALLEST_CHANGE;
}

size_t count_in_group(const struct diff *diff, const struct function_group *group)
{
	size_t count = 0;

	vec_for_each(change, &diff->functions)
		count += is_in_group(group, change);
	return count;
}

double change_points(const struct change *change)
{
	return 100 * (change->after - change->before);
}

struct words diff_function_words(const struct diff *diff, const struct function_change *change)
{
	const struct function *function = stacks_function(&diff->both->stacks, change->function);

	return frame_words(&(struct frame){ .name = recording_text(diff->both, function->name),
					    .file = recording_text(diff->both, function->file),
					    .function_line = function->line,
					    .kind = function->kind });
}

static void write_weight(FILE *out, const struct diff *diff, enum diff_side side)
{
	uint64_t total = diff->totals[side];

	fprintf(out, "%s %s", side == DIFF_BEFORE ? "Before:" : "After: ",
		total ? weight_words(total, diff->both->profiles.items[side].unit).text : "none");
	if (diff->durations_ns[side])
		fprintf(out, " in %s", duration_text(diff->durations_ns[side]).text);
	fputs(".\n", out);
}

static void write_comparison(FILE *out, const struct diff *diff)
{
	struct change whole =
		diff_change(diff, diff->totals[DIFF_BEFORE], diff->totals[DIFF_AFTER]);

	fprintf(out, "Compared %s", diff_basis_words(diff));
	if (diff->basis == DIFF_BY_SHARE)
		fputs(", so when one function shrinks the others grow.\n", out);
	else
		fprintf(out, ", where all of it before is 100%%. Now it is %.1f%%%s.\n",
			100 * whole.after,
			whole.verdict == CHANGE_NOISE ? ", which is within noise" : "");
	if (!diff->knows_noise)
		fputs("These weights are not counts, so chance cannot be told from change.\n", out);
	if (!count_in_group(diff, &function_groups[0]) &&
	    !count_in_group(diff, &function_groups[1]))
		fputs("No function's own cost changed beyond sampling noise.\n", out);
}

void diff_write_basis(FILE *out, const struct diff *diff)
{
	write_weight(out, diff, DIFF_BEFORE);
	write_weight(out, diff, DIFF_AFTER);
	if (diff->totals[DIFF_BEFORE] && diff->totals[DIFF_AFTER])
		write_comparison(out, diff);
	else if (diff->totals[DIFF_BEFORE])
		fputs("All of it is gone.\n", out);
	else if (diff->totals[DIFF_AFTER])
		fputs("All of it is new, so all of it after is 100%.\n", out);
}

struct words diff_side_words(const struct diff *diff, enum diff_side side)
{
	const char *subject = diff->subjects[side].text;
	uint64_t ns = diff->durations_ns[side];

	return words_of("%s%s%s", subject, *subject && ns ? ", " : "",
			ns ? duration_text(ns).text : "");
}

struct words diff_outcome_words(const struct measures *measures)
{
	size_t better = 0, worse = 0;

	vec_for_each(row, &measures->rows) {
		better += (*row)->verdict == CHANGE_LESS;
		worse += (*row)->verdict == CHANGE_MORE;
	}
	if (!better && !worse)
		return words_of("None of these figures changed beyond noise.");
	return words_of("Beyond noise, %s %s better and %s %s worse.",
			better ? plural_words(better, "figure").text : "no figure",
			better > 1 ? "are" : "is", worse ? count_words(worse).text : "none",
			worse > 1 ? "are" : "is");
}

static struct words value_words(const struct figure *figure, enum measure_unit unit)
{
	double value = figure->value;

	if (!figure->is_known || value <= 0)
		return words_of(figure->is_known ? "0" : "-");
	switch (unit) {
	case IN_SHARE:
		return percent_words(value);
	case IN_NANOSECONDS:
		return safe_words(duration_text(to_uint64(value)).text);
	case IN_BYTES:
		return bytes_words(value);
	default:
		if (value >= 9.95)
			return count_words(to_uint64(value + 0.5));
		return value < 0.005 ? words_of("<0.01")
				     : words_of("%.*f", value < 0.995 ? 2 : 1, value);
	}
}

static struct words growth_words(const struct measure *measure)
{
	double growth = measure_growth(measure);

	if (!measure_is_paired(measure))
		return words_of("?");
	/* Nothing follows from a bound on the greater side. */
	if (growth && measure->sides[growth > 0 ? DIFF_AFTER : DIFF_BEFORE].is_bound)
		return words_of("?");
	if (isinf(growth) || growth <= -1)
		return words_of(growth > 0 ? "new" : "gone");
	if (growth >= 9)
		return words_of("%sx", count_words(to_uint64(growth + 1.5)).text);
	if (fabs(growth) < 0.005)
		return words_of("same");
	return growth < -0.99 ? words_of("%.1f%%", fmax(100 * growth, -99.9))
			      : words_of("%+.0f%%", 100 * growth);
}

static struct words note_words(const struct measure *measure)
{
	const struct figure *before = &measure->sides[DIFF_BEFORE],
			    *after = &measure->sides[DIFF_AFTER];
	enum measure_id id = measure->key.id;

	if (!measure_is_paired(measure))
		return words_of("not %s %s",
				id == MEASURE_P50 || id == MEASURE_P99 ? "answered" : "measured",
				before->is_known ? "after" : "before");
	if ((id == MEASURE_STALLS || id == MEASURE_P50) && before->durations && after->durations)
		return words_of("%s before, %s after%s",
				plural_words(before->durations->count,
					     id == MEASURE_P50 ? "request" : "stall")
					.text,
				count_words(after->durations->count).text,
				measure->has_too_few ? ": too few to tell" : "");
	if (measure->has_too_few)
		return words_of("too few to tell");
	if (before->has_finding && after->has_finding)
		return words_of("still a leak");
	if (before->has_finding || after->has_finding)
		return words_of("a leak was found only %s",
				before->has_finding ? "before" : "after");
	return (struct words){ "" };
}

void word_measure(const struct measures *measures, const struct measure *measure,
		  struct measure_words *words)
{
	const char *service = strings_text(&measures->strings, measure->key.service);
	const char *route = strings_text(&measures->strings, measure->key.route);
	const char *statement = strings_text(&measures->strings, measure->key.statement);
	const char *title = kind_of(measure)->title;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		words->values[side] = words_of(
			"%s%s",
			measure->sides[side].is_bound && measure->sides[side].value > 0 ? "<" : "",
			value_words(&measure->sides[side], kind_of(measure)->unit).text);
	words->change = growth_words(measure);
	words->name = words_of("%s%s%s%s%s%s%s", service, *service ? ": " : "", route,
			       *route && *title ? " " : "", title,
			       *statement && (*route || *title) ? ": " : "", statement);
	words->note = note_words(measure);
}
