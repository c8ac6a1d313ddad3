#include "report/html/diff_page.h"

#include "report/diff/wording.h"
#include "report/svg.h"

#define MAX_ROWS 100

/* It ends with the script, which is a module and so waits for what follows. */
static const unsigned char head[] = {
#include "diff.inc"
};

static const char *const verdict_classes[] = { [CHANGE_NONE] = "plain",
					       [CHANGE_NOISE] = "noise",
					       [CHANGE_MORE] = "worse",
					       [CHANGE_LESS] = "better" };

static void write_text(FILE *out, const char *markup, struct words text)
{
	fputs(markup, out);
	svg_write_text(out, text.text, SIZE_MAX);
}

static void write_sides(FILE *out, const struct diff *diff)
{
	write_text(out, "<title>nodeprof diff ", safe_words(diff->names[DIFF_BEFORE] ?: ""));
	write_text(out, " ", safe_words(diff->names[DIFF_AFTER] ?: ""));
	fputs("</title>\n<div class=\"split\" id=\"sides\">", out);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		fprintf(out, "<div class=\"card\"><h3>%s",
			side == DIFF_BEFORE ? "Before" : "After");
		write_text(out, " <code>", safe_words(diff->names[side] ?: ""));
		write_text(out, "</code></h3><p class=\"faint\">", diff_side_words(diff, side));
		fputs("</div>", out);
	}
	fputs("</div>\n", out);
}

/* Each as long as its share of the greater. */
static void write_bars(FILE *out, double before, double after)
{
	double most = MAX(before, after) ?: 1;

	fprintf(out,
		"<td class=\"pair wide\"><span style=\"width:%.1f%%\"></span><span style=\"width:%.1f%%\"></span>",
		100 * before / most, 100 * after / most);
}

static void write_measure(FILE *out, const struct measures *measures, const struct measure *measure)
{
	struct measure_words words;

	word_measure(measures, measure, &words);
	fprintf(out, "<tr class=\"%s\">", verdict_classes[measure->verdict]);
	write_text(out, "<td class=\"number change\">", words.change);
	array_for_each(value, words.values)
		write_text(out, "<td class=\"number\">", *value);
	write_bars(out, measure->sides[DIFF_BEFORE].value, measure->sides[DIFF_AFTER].value);
	write_text(out, "<td>", words.name);
	write_text(out, " <span class=\"aside\">", words.note);
	fputs("</span>\n", out);
}

static void write_topic(FILE *out, const struct measures *measures, enum topic topic)
{
	size_t count = 0;

	vec_for_each(row, &measures->rows) {
		if (kind_of(*row)->topic != topic)
			continue;
		if (!count++)
			fprintf(out, "<tr><th colspan=\"5\" scope=\"rowgroup\">%s\n",
				topic_titles[topic]);
		if (count <= MAX_ROWS || !measure_is_quiet(*row))
			write_measure(out, measures, *row);
	}
	if (count > MAX_ROWS)
		fprintf(out,
			"<tr><td colspan=\"5\" class=\"faint\">Of %s, the rest show no change beyond noise.\n",
			count_words(count).text);
}

static void write_measures(FILE *out, const struct measures *measures)
{
	write_text(out, "<section id=\"measures\"><h2>", diff_outcome_words(measures));
	fputs("<small>~ is within noise.</small></h2><table>\n"
	      "<tr><th class=\"number\">change<th class=\"number\">before<th class=\"number\">after<th class=\"wide\"><th>\n",
	      out);
	for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
		write_topic(out, measures, topic);
	fputs("</table></section>\n", out);
}

static void write_functions(FILE *out, const struct diff *diff, const struct function_group *group)
{
	size_t count = count_in_group(diff, group), shown = 0;

	if (!count)
		return;
	fprintf(out,
		"<details%s><summary>%s (%zu)</summary><table>\n"
		"<tr><th class=\"number\">change<th class=\"number\">before<th class=\"number\">after"
		"<th class=\"number wide\">with callees<th>function\n",
		group->verdict == CHANGE_NOISE ? "" : " open", group->title, count);
	vec_for_each(change, &diff->functions) {
		if (!is_in_group(group, change) || shown++ >= MAX_ROWS)
			continue;
		fprintf(out,
			"<tr class=\"%s\"><td class=\"number change\">%+.1f%%<td class=\"number\">%.1f%%"
			"<td class=\"number\">%.1f%%<td class=\"number wide\">%+.1f%%",
			verdict_classes[group->verdict], change_points(&change->self),
			100 * change->self.before, 100 * change->self.after,
			change_points(&change->total));
		write_text(out, "<td>", diff_function_words(diff, change));
		putc('\n', out);
	}
	fputs("</table>", out);
	if (count > MAX_ROWS)
		fprintf(out, "<p>and %s more</p>", count_words(count - MAX_ROWS).text);
	fputs("</details>\n", out);
}

static int write_stacks(FILE *out, const struct diff *diff)
{
	int err = 0;

	write_text(out, "<section id=\"stacks\"><h2>Stacks of ", diff->event);
	fputs("</h2><p>", out);
	if (diff->both)
		diff_write_basis(out, diff);
	else
		write_text(out, "Not compared: ", words_of("%s", diff->without_stacks.message));
	fputs("</p>\n", out);
	array_for_each(group, function_groups)
		write_functions(out, diff, group);
	if (diff->functions.count) {
		fputs("<div id=\"graph\">", out);
		err = svg_write_diff_in_page(out, diff);
		fputs("</div>", out);
	}
	fputs("</section>\n", out);
	return err;
}

int diff_write_html(FILE *out, const struct diff *diff)
{
	fwrite(head, 1, sizeof(head), out);
	write_sides(out, diff);
	if (diff->measures.rows.count)
		write_measures(out, &diff->measures);
	return write_stacks(out, diff);
}
