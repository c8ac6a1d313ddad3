#include <math.h>

#include "base/json_writer.h"
#include "report/heap/heap_report.h"
#include "report/heap/heap_words.h"
#include "report/heap/rows.h"

static void write_class(struct json_writer *json, const struct heap_rows *rows,
			const struct heap_row *row)
{
	json_begin_object(json, NULL);
	json_write_string(json, "name", row->name);
	json_write_uint(json, "count", row->count);
	json_write_uint(json, "bytes", row->bytes);
	if (rows->before) {
		json_write_int(json, "count_growth", row->count_growth);
		json_write_int(json, "bytes_growth", row->bytes_growth);
	}
	json_begin_array(json, "held_by");
	for (uint32_t i = 0; row->holder && i < row->holder->length; i++)
		json_write_string(json, NULL,
				  step_text(&rows->now->census, &row->holder->steps[i]).text);
	json_end_array(json);
	if (row->holder)
		json_write_double(json, "held_share", round(row->held_share * 1000) / 1000);
	json_end_object(json);
}

static void write_counts(struct json_writer *json, const struct heap_rows *rows)
{
	const struct census *census = &rows->now->census;

	json_write_string(json, "method", census->method == CENSUS_MARKED ? "marked" : "walked");
	json_write_bool(json, "consistent", !census->overlapped_scavenge);
	if (census_caveat(census))
		json_write_string(json, "note", census_caveat(census));
	json_write_uint(json, "used_bytes", census->used_bytes);
	json_write_uint(json, "buffer_bytes", census->external_bytes);
	json_write_uint(json, "total_bytes", rows->now->page_bytes);
	json_write_uint(json, "broken_references", census->broken_references);
	json_write_uint(json, "unplaced_objects", census->unplaced);
	if (rows->before) {
		json_write_int(json, "used_bytes_growth",
			       (int64_t)(census->used_bytes - rows->before->used_bytes));
		json_write_int(json, "buffer_bytes_growth",
			       (int64_t)(census->external_bytes - rows->before->external_bytes));
	}
}

static void write_heap(struct json_writer *json, const struct heap_rows *rows)
{
	json_begin_object(json, NULL);
	json_write_string(json, "thread", rows->now->thread);
	if (rows->now->tid)
		json_write_uint(json, "tid", rows->now->tid);
	if (rows->now->failure.message[0])
		json_write_string(json, "error", rows->now->failure.message);
	else
		write_counts(json, rows);
	json_begin_array(json, "classes");
	vec_for_each(row, &rows->rows)
		write_class(json, rows, row);
	json_end_array(json);
	json_end_object(json);
}

int heap_report_write_json(FILE *out, const struct heap_report *report)
{
	struct json_writer json = { out };
	int err = 0;

	json_begin_object(&json, NULL);
	json_write_uint(&json, "pid", report->process.pid);
	json_write_string(&json, "service", report->process.service);
	json_write_uint(&json, "resident_bytes", report->now->resident_bytes);
	if (report->before) {
		struct memory_growth growth = memory_growth_of(report->before, report->now);

		json_write_seconds(&json, "duration_seconds",
				   report->now->taken_at - report->before->taken_at);
		json_write_int(&json, "resident_bytes_growth", growth.resident);
		json_write_int(&json, "outside_heap_bytes_growth", growth.outside_heap);
		json_write_bool(&json, "growth_is_outside_heap", growth.is_mostly_outside);
	}
	json_begin_array(&json, "heaps");
	vec_for_each(thread, &report->now->threads) {
		struct heap_rows rows;

		err = err ?: heap_rows_make(thread, report->before, &rows);
		if (err)
			break;
		write_heap(&json, &rows);
		vec_free(&rows.rows);
	}
	json_end_array(&json);
	json_end_object(&json);
	fputc('\n', out);
	return err;
}
