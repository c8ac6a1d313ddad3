#include "report/terminal/diff_report.h"

#include <string.h>
#include <unistd.h>

#include "report/diff/wording.h"

#define MAX_ROWS 15
/* Rows that did not change are shown only while a table has fewer than this. */
#define MAX_NOISE_ROWS 5

struct colours {
	const char *verdicts[CHANGE_LESS + 1], *reset;
};

static const struct colours coloured = { { "", "\033[2m", "\033[31m", "\033[34m" }, "\033[0m" };
static const struct colours plain = { { "", "", "", "" }, "" };

static void write_measure(FILE *out, const struct measures *measures, const struct measure *measure,
			  const struct colours *colours)
{
	struct measure_words words;

	word_measure(measures, measure, &words);
	fprintf(out, "%c %s%7s%s", measure->verdict == CHANGE_NOISE ? '~' : ' ',
		colours->verdicts[measure->verdict], words.change.text, colours->reset);
	/* printf pads by bytes, and a micro sign has two. */
	array_for_each(value, words.values)
		fprintf(out, " %*s", 7 + (strstr(value->text, "µ") != NULL), value->text);
	fprintf(out, "  %s", words.name.text);
	fprintf(out, *words.note.text ? " (%s)\n" : "%s\n", words.note.text);
}

static void write_topic(FILE *out, const struct measures *measures, enum topic topic,
			const struct colours *colours)
{
	size_t shown = 0, left_out = 0, quiet = 0;

	vec_for_each(row, &measures->rows) {
		bool is_quiet = measure_is_quiet(*row);

		if (kind_of(*row)->topic != topic)
			continue;
		if (!shown)
			fprintf(out, "%s\n", topic_titles[topic]);
		if (shown < (is_quiet ? MAX_NOISE_ROWS : MAX_ROWS)) {
			write_measure(out, measures, *row, colours);
			shown++;
		} else {
			left_out++;
			quiet += is_quiet;
		}
	}
	if (left_out)
		fprintf(out, "  and %s more, %s\n", count_words(left_out).text,
			quiet == left_out ? "within noise" : "which -o FILE.html shows");
}

static void write_measures(FILE *out, const struct diff *diff, const struct colours *colours)
{
	fprintf(out, "Before: %s.\nAfter:  %s.\n%s\n\n  %7s %7s %7s  (~ is within noise)\n",
		diff_side_words(diff, DIFF_BEFORE).text, diff_side_words(diff, DIFF_AFTER).text,
		diff_outcome_words(&diff->measures).text, "change", "before", "after");
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		write_topic(out, &diff->measures, topic, colours);
	fprintf(out, "\nStacks of %s\n", diff->event.text);
}

static void write_functions(FILE *out, const struct diff *diff, const struct function_group *group,
			    const struct colours *colours)
{
	size_t count = count_in_group(diff, group), shown = 0;
	size_t limit = group->verdict == CHANGE_NOISE ? MAX_NOISE_ROWS : MAX_ROWS;

	if (!count)
		return;
	fprintf(out, "\n%s\n  %7s %7s %7s %13s  function\n", group->title, "change", "before",
		"after", "with callees");
	vec_for_each(change, &diff->functions) {
		if (!is_in_group(group, change) || shown++ >= limit)
			continue;
		fprintf(out, "%c %s%+6.1f%%%s %6.1f%% %6.1f%% %+12.1f%%  %s\n",
			group->verdict == CHANGE_NOISE ? '~' : ' ',
			colours->verdicts[group->verdict], change_points(&change->self),
			colours->reset, 100 * change->self.before, 100 * change->self.after,
			change_points(&change->total), diff_function_words(diff, change).text);
	}
	if (count > limit)
		fprintf(out, "  and %s more\n", count_words(count - limit).text);
}

void diff_write_table(FILE *out, const struct diff *diff)
{
	const char *no_colour = getenv("NO_COLOR");
	const struct colours *colours =
		isatty(fileno(out)) && !(no_colour && *no_colour) ? &coloured : &plain;

	if (diff->measures.rows.count)
		write_measures(out, diff, colours);
	if (diff->both)
		diff_write_basis(out, diff);
	else
		fprintf(out, "Not compared: %s\n",
			words_of("%s", diff->without_stacks.message).text);
	array_for_each(group, function_groups)
		write_functions(out, diff, group, colours);
}
