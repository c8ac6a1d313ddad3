#include "report/heap/rows.h"

#include <string.h>

/* Less than this comes and goes with malloc and V8's pool of free pages. */
#define NOTABLE_GROWTH (8 * 1000 * 1000)

static const struct census *find_before(const struct thread_census *now,
					const struct process_census *before)
{
	vec_for_each(thread, &before->threads) {
		bool is_same = thread->isolate == now->isolate &&
			       (thread->tid == now->tid || !thread->tid || !now->tid);

		if (is_same && !thread->failure.message[0] &&
		    (thread->census.method == CENSUS_MARKED) ==
			    (now->census.method == CENSUS_MARKED))
			return &thread->census;
	}
	return NULL;
}

/* Each census numbers its names in its own way. */
static uint32_t translate(const struct census *from, uint32_t name, const struct census *to)
{
	return name ? strings_find(&to->names, strings_text(&from->names, name)) : 0;
}

static uint64_t bytes_held_before(const struct heap_rows *rows, struct census_holding holding)
{
	const struct census *now = &rows->now->census;
	const struct census_holder *holder;

	holding.class_name = translate(now, holding.class_name, rows->before);
	array_for_each(step, holding.path.steps) {
		step->name = translate(now, step->name, rows->before);
		step->detail = translate(now, step->detail, rows->before);
	}
	holder = table_find(&rows->before->holders, &holding);
	return holder ? holder->bytes : 0;
}

static void choose_holders(struct heap_rows *rows)
{
	const struct census *now = &rows->now->census;

	table_for_each(struct census_holder, holder, &now->holders) {
		const struct census_class *class =
			table_find(&now->classes, &holder->key.class_name);
		struct heap_row *row = &rows->rows.items[table_index(&now->classes, class)];
		double share = (double)holder->bytes / (double)MAX(row->bytes, 1);

		if (row->bytes_growth > 0)
			share = ((double)holder->bytes -
				 (double)bytes_held_before(rows, holder->key)) /
				(double)row->bytes_growth;
		if (share > row->held_share) {
			row->holder = &holder->key.path;
			row->held_share = share;
		}
	}
	vec_for_each(row, &rows->rows)
		row->held_share = MIN(row->held_share, 1);
}

static bool add_row(struct heap_rows *rows, const char *name, const struct census_class *now,
		    const struct census_class *before)
{
	static const struct census_class none;
	struct heap_row row = { name };

	now = now ?: &none;
	before = before ?: &none;
	row.count = now->count;
	row.bytes = now->bytes;
	if (rows->before) {
		row.count_growth = (int64_t)(now->count - before->count);
		row.bytes_growth = (int64_t)(now->bytes - before->bytes);
	}
	return vec_push(&rows->rows, row);
}

static const struct census_class *
same_class(const struct census *from, const struct census_class *class, const struct census *to)
{
	return to ? table_find(&to->classes, &(uint32_t){ translate(from, class->name, to) })
		  : NULL;
}

static bool add_rows(struct heap_rows *rows)
{
	const struct census *now = &rows->now->census, *before = rows->before;

	table_for_each(struct census_class, class, &now->classes)
		if (!add_row(rows, strings_text(&now->names, class->name), class,
			     same_class(now, class, before)))
			return false;
	if (!before)
		return true;
	table_for_each(struct census_class, class, &before->classes)
		if (!same_class(before, class, now) &&
		    !add_row(rows, strings_text(&before->names, class->name), NULL, class))
			return false;
	return true;
}

static int compare_rows(const void *left, const void *right)
{
	const struct heap_row *a = left, *b = right;

	return COMPARE(b->bytes_growth, a->bytes_growth) ?: COMPARE(b->bytes, a->bytes)
							 ?: strcmp(a->name, b->name);
}

int heap_rows_make(const struct thread_census *now, const struct process_census *before,
		   struct heap_rows *rows)
{
	*rows = (struct heap_rows){ now };
	if (before && !now->failure.message[0])
		rows->before = find_before(now, before);
	if (!add_rows(rows)) {
		vec_free(&rows->rows);
		return -ENOMEM;
	}
	choose_holders(rows);
	vec_sort(&rows->rows, compare_rows);
	return 0;
}

/* The heaps' pages and their buffers; 0 where some heap was not counted. */
static uint64_t explained_bytes(const struct process_census *census)
{
	uint64_t bytes = 0;

	vec_for_each(thread, &census->threads) {
		if (thread->failure.message[0])
			return 0;
		bytes += thread->resident_bytes + thread->census.external_bytes;
	}
	return bytes;
}

struct memory_growth memory_growth_of(const struct process_census *before,
				      const struct process_census *now)
{
	struct memory_growth growth = { (int64_t)(now->resident_bytes - before->resident_bytes) };
	int64_t explained = (int64_t)(explained_bytes(now) - explained_bytes(before));

	if (!explained_bytes(now) || !explained_bytes(before) || growth.resident <= 0)
		return growth;
	growth.outside_heap = growth.resident - MIN(MAX(explained, 0), growth.resident);
	growth.is_mostly_outside =
		growth.outside_heap >= NOTABLE_GROWTH && growth.outside_heap > growth.resident / 2;
	return growth;
}
