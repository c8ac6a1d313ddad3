#include "base/clock.h"
#include "base/text.h"
#include "report/heap/heap_report.h"
#include "report/heap/heap_words.h"
#include "report/heap/rows.h"
#include "report/words.h"

#define MAX_ROWS 12
/* A class is listed where it has one part in this many of the first one's bytes, or growth. */
#define ROW_PARTS 200
#define SOLE_HOLDER_SHARE 0.95
#define NOTABLE_HOLDER_SHARE 0.2

/* "up 3.2 MB". */
static struct words change_words(uint64_t before, uint64_t now)
{
	if (now == before)
		return words_of("unchanged");
	return words_of("%s %s", now > before ? "up" : "down",
			bytes_words((double)(MAX(now, before) - MIN(now, before))).text);
}

static void print_holder(FILE *out, const struct census *census, const struct heap_row *row)
{
	if (row->held_share < NOTABLE_HOLDER_SHARE) {
		fputs(", held in many places\n", out);
		return;
	}
	fputs("\n    ", out);
	if (row->held_share < SOLE_HOLDER_SHARE)
		fprintf(out, "%s%s ", percent_words(row->held_share).text,
			row->bytes_growth > 0 ? " of that" : "");
	for (uint32_t i = 0; i < row->holder->length; i++) {
		fputs(i ? " ← " : "held by ", out);
		text_write_escaped(out, step_text(census, &row->holder->steps[i]).text, "");
	}
	fputc('\n', out);
}

static void print_row(FILE *out, const struct heap_rows *rows, const struct heap_row *row)
{
	fprintf(out, "  %s: %s, %s", safe_words(row->name).text,
		plural_words(row->count, "object").text, bytes_words((double)row->bytes).text);
	if (row->bytes_growth > 0 && row->count_growth > 0)
		fprintf(out, ", up %s and %s", count_words(row->count_growth).text,
			bytes_words((double)row->bytes_growth).text);
	else if (row->bytes_growth > 0)
		fprintf(out, ", up %s", bytes_words((double)row->bytes_growth).text);
	if (rows->now->census.method == CENSUS_MARKED)
		print_holder(out, &rows->now->census, row);
	else
		fputc('\n', out);
}

static void print_rows(FILE *out, const struct heap_rows *rows)
{
	const struct heap_row *first = rows->rows.items;
	bool grew = first && first->bytes_growth > 0;

	if (rows->before && !grew)
		fputs("  No class grew.\n", out);
	vec_for_each(row, &rows->rows) {
		if (row - first == MAX_ROWS ||
		    (grew ? row->bytes_growth <= first->bytes_growth / ROW_PARTS
			  : row->bytes_growth || row->bytes <= first->bytes / ROW_PARTS))
			break;
		print_row(out, rows, row);
	}
}

static void print_totals(FILE *out, const struct heap_rows *rows)
{
	const struct census *now = &rows->now->census, *before = rows->before;

	fprintf(out, "%s %s", bytes_words((double)now->used_bytes).text,
		now->method == CENSUS_MARKED ? "alive" : "in use");
	if (before)
		fprintf(out, " (%s)", change_words(before->used_bytes, now->used_bytes).text);
	fprintf(out, " in %s, and %s", plural_words(census_object_count(now), "object").text,
		bytes_words((double)now->external_bytes).text);
	if (before)
		fprintf(out, " (%s)",
			change_words(before->external_bytes, now->external_bytes).text);
	fputs(" in buffers\n", out);
}

static void print_heap(FILE *out, const struct heap_report *report, const struct heap_rows *rows)
{
	const struct census *census = &rows->now->census;

	fprintf(out, "\n%s: ", rows->now->thread);
	if (rows->now->failure.message[0]) {
		fprintf(out, "not counted: %s.\n", rows->now->failure.message);
		return;
	}
	print_totals(out, rows);
	if (census_caveat(census))
		fprintf(out, "  %s\n", census_caveat(census));
	if (census->overlapped_scavenge)
		fputs("  Young objects moved meanwhile, so some are counted twice or not at all.\n",
		      out);
	if (census->unplaced)
		fprintf(out,
			"  The holders of %s were not followed: the heap has too many kinds.\n",
			plural_words(census->unplaced, "object").text);
	if (report->before && !rows->before)
		fputs("  Its growth is unknown: the first census has nothing to compare it with.\n",
		      out);
	print_rows(out, rows);
}

static void print_process(FILE *out, const struct heap_report *report)
{
	struct memory_growth growth;

	fprintf(out, "%s: %s resident", process_words(&report->process).text,
		bytes_words((double)report->now->resident_bytes).text);
	if (!report->before) {
		fputc('\n', out);
		return;
	}
	fprintf(out, ", %s in %s\n",
		change_words(report->before->resident_bytes, report->now->resident_bytes).text,
		duration_text(report->now->taken_at - report->before->taken_at).text);
	growth = memory_growth_of(report->before, report->now);
	if (growth.is_mostly_outside)
		fprintf(out,
			"The growth is outside the heap: no object or live Buffer accounts for %s of it.\n"
			"That is native memory: an addon's, zlib's or TLS's, or that of Buffers not yet collected.\n",
			bytes_words((double)growth.outside_heap).text);
}

int heap_report_print(FILE *out, const struct heap_report *report)
{
	print_process(out, report);
	vec_for_each(thread, &report->now->threads) {
		struct heap_rows rows;
		int err = heap_rows_make(thread, report->before, &rows);

		if (err)
			return err;
		print_heap(out, report, &rows);
		vec_free(&rows.rows);
	}
	return 0;
}
