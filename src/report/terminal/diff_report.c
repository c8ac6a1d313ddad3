#include "report/terminal/diff_report.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "report/svg.h"

#define TERMINAL_ROWS 15
#define TERMINAL_NOISE_ROWS 5
#define PAGE_ROWS 100
#define SMALLEST_CHANGE 0.0005 /* anything less would be shown as 0.0 */

static const struct section {
	enum change_verdict verdict;
	const char *title, *terminal_colour, *page_colour;
} sections[] = {
	{ CHANGE_MORE, "Slower", "\033[31m", "#c62828" },
	{ CHANGE_LESS, "Faster", "\033[34m", "#2f62d6" },
	{ CHANGE_NOISE, "Within sampling noise", "\033[2m", "#71717a" },
};

struct words diff_function_words(const struct diff *diff, const struct function_change *change)
{
	const struct function *function = stacks_function(&diff->both->stacks, change->function);

	return frame_words(&(struct frame){ .name = recording_text(diff->both, function->name),
					    .file = recording_text(diff->both, function->file),
					    .function_line = function->line,
					    .kind = function->kind });
}

static double points(const struct change *change)
{
	return 100 * (change->after - change->before);
}

static bool belongs_in(const struct section *section, const struct function_change *change)
{
	return change->self.verdict == section->verdict &&
	       fabs(change->self.after - change->self.before) >= SMALLEST_CHANGE;
}

static size_t count_rows(const struct diff *diff, const struct section *section)
{
	size_t count = 0;

	vec_for_each(change, &diff->functions)
		count += belongs_in(section, change);
	return count;
}

static void write_side(FILE *out, const struct diff *diff, enum diff_side side)
{
	fprintf(out, "%s %s", side == DIFF_BEFORE ? "Before:" : "After: ",
		weight_words(diff->totals[side], diff->both->profiles.items[side].unit).text);
	if (diff->durations_ns[side])
		fprintf(out, " in %s", duration_text(diff->durations_ns[side]).text);
	fputs(".\n", out);
}

/* Nothing in it needs escaping. */
static void write_introduction(FILE *out, const struct diff *diff)
{
	struct change whole =
		diff_change(diff, diff->totals[DIFF_BEFORE], diff->totals[DIFF_AFTER]);

	write_side(out, diff, DIFF_BEFORE);
	write_side(out, diff, DIFF_AFTER);
	fprintf(out, "Compared %s", diff_basis_words(diff));
	if (diff->basis == DIFF_BY_SHARE)
		fputs(", so when one function shrinks the others grow.\n", out);
	else
		fprintf(out, ", where all of it before is 100%%. Now it is %.1f%%%s.\n",
			100 * whole.after,
			whole.verdict == CHANGE_NOISE ? ", which is within noise" : "");
	if (!diff->knows_noise)
		fputs("These weights are not counts, so chance cannot be told from change.\n", out);
	if (!count_rows(diff, &sections[0]) && !count_rows(diff, &sections[1]))
		fputs("No function's own cost changed beyond sampling noise.\n", out);
}

static void write_terminal_section(FILE *out, const struct diff *diff,
				   const struct section *section, bool has_colour)
{
	size_t count = count_rows(diff, section), shown = 0;
	size_t limit = section->verdict == CHANGE_NOISE ? TERMINAL_NOISE_ROWS : TERMINAL_ROWS;

	if (!count)
		return;
	fprintf(out, "\n%s\n  %7s %7s %7s %13s  function\n", section->title, "change", "before",
		"after", "with callees");
	vec_for_each(change, &diff->functions) {
		if (!belongs_in(section, change) || shown++ >= limit)
			continue;
		fprintf(out, "%c %s%+6.1f%%%s %6.1f%% %6.1f%% %+12.1f%%  %s\n",
			section->verdict == CHANGE_NOISE ? '~' : ' ',
			has_colour ? section->terminal_colour : "", points(&change->self),
			has_colour ? "\033[0m" : "", 100 * change->self.before,
			100 * change->self.after, points(&change->total),
			diff_function_words(diff, change).text);
	}
	if (count > limit)
		fprintf(out, "  and %s more\n", count_words(count - limit).text);
}

void diff_write_table(FILE *out, const struct diff *diff)
{
	const char *no_colour = getenv("NO_COLOR");

	write_introduction(out, diff);
	array_for_each(section, sections)
		write_terminal_section(out, diff, section,
				       isatty(fileno(out)) && !(no_colour && *no_colour));
}

static void write_page_section(FILE *out, const struct diff *diff, const struct section *section)
{
	size_t count = count_rows(diff, section), shown = 0;

	if (!count)
		return;
	fprintf(out,
		"<details%s><summary>%s (%zu)</summary><table>\n"
		"<tr><th>change<th>before<th>after<th>with callees<th>function\n",
		section->verdict == CHANGE_NOISE ? "" : " open", section->title, count);
	vec_for_each(change, &diff->functions) {
		if (!belongs_in(section, change) || shown++ >= PAGE_ROWS)
			continue;
		fprintf(out,
			"<tr><td style=\"color: %s\"><b>%+.1f%%</b><td>%.1f%%<td>%.1f%%<td>%+.1f%%<td>",
			section->page_colour, points(&change->self), 100 * change->self.before,
			100 * change->self.after, points(&change->total));
		svg_write_text(out, diff_function_words(diff, change).text, SIZE_MAX);
		putc('\n', out);
	}
	fputs("</table>", out);
	if (count > PAGE_ROWS)
		fprintf(out, "<p>and %s more</p>", count_words(count - PAGE_ROWS).text);
	fputs("</details>\n", out);
}

int diff_write_html(FILE *out, const struct diff *diff)
{
	int err;

	fputs("<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width\">\n"
	      "<link rel=\"icon\" href=\"data:,\"><title>nodeprof diff</title>\n<style>\n"
	      "body { font: 14px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 1.5rem auto; padding: 0 1rem }\n"
	      "p { white-space: pre-line }\n"
	      "summary { font-weight: 600; font-size: 16px; margin-top: 1rem; cursor: pointer }\n"
	      "th { font-weight: 400; color: #71717a }\n"
	      "td, th { padding: 0 0.6rem; text-align: right; font-variant-numeric: tabular-nums }\n"
	      "td:last-child, th:last-child { text-align: left; overflow-wrap: anywhere }\n"
	      "svg { max-width: 100%; height: auto; margin-top: 1.5rem }\n"
	      "</style>\n<h1>Before and after</h1>\n<p>",
	      out);
	write_introduction(out, diff);
	fputs("</p>\n", out);
	array_for_each(section, sections)
		write_page_section(out, diff, section);
	err = svg_write_diff(out, diff);
	fputs("</html>\n", out);
	return err;
}
