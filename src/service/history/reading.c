#include "service/history/reading.h"

#include <string.h>

#include "service/history/file_io.h"
#include "service/history/repeats.h"

/* A stall is reported up to this long after it began, or after it was last seen to go on. */
#define REPORT_DELAY (5 * SECOND)
/* Up to here every series is kept; then the usual limits apply. */
#define MAX_QUERY_SERIES 100000
/* A summary's first segment may start this long after its window does. */
#define WINDOW_SLACK (10 * SECOND)

static uint64_t later_by(uint64_t time, uint64_t duration)
{
	return MIN(time, UINT64_MAX - duration) + duration;
}

bool reading_wants(const struct reading *reading, struct span span)
{
	/* Names are rounded down. */
	return span.end + MILLISECOND >= reading->range.start && span.start < reading->horizon;
}

static bool is_cut_by_range(const struct reading *reading, struct span span)
{
	return span_holds(span, reading->range.start) || span_holds(span, reading->range.end);
}

static int note_excess(struct reading *reading, struct span span)
{
	struct error note;

	error_describe(&note,
		       "From %s to %s only a summary is kept, so all of that time is counted.",
		       timestamp_text(span.start).text, timestamp_text(span.end).text);
	return recording_add_note(reading->into, note.message);
}

/* A summary can be cut only between its steps, and one whose stacks have no times not at all. */
static int widen_to_fit(struct reading *reading, const struct recording *part, enum level_id level,
			struct merge_filter *filter)
{
	struct span span = { part->start, part->end };
	uint64_t shared = span_length(span_common(span, reading->range));
	uint64_t step = part->metrics.timeline.step ?: SECOND;

	if (level == LEVEL_SEGMENT || !shared || !is_cut_by_range(reading, span))
		return 0;
	if (levels[level].has_ticks) {
		filter->since -= filter->since % step;
		filter->until = later_by(filter->until, (step - filter->until % step) % step);
		return 0;
	}
	filter->only_events =
		shared < WINDOW_SLACK && span_length(reading->range) > 2 * WINDOW_SLACK;
	if (filter->only_events)
		return 0;
	filter->since = filter->until = 0;
	return span_length(span) - shared < WINDOW_SLACK ? 0 : note_excess(reading, span);
}

static int merge_part(struct reading *reading, struct recording *part, enum level_id level)
{
	struct merge_filter filter = { reading->range.start, reading->range.end, reading->service,
				       .without_ticks = !reading->wants_ticks };
	struct metrics *metrics = &reading->into->metrics;
	int err = widen_to_fit(reading, part, level, &filter);

	if (ends_in_stall(part, reading->range.end))
		reading->horizon = MAX(reading->horizon, part->end + REPORT_DELAY);
	reading->has_files_in_range |= part->start < reading->range.end;
	metrics->is_unlimited = metrics->series.count < MAX_QUERY_SERIES;
	if (!err && reading->witnesses)
		err = witnesses_hear(reading->witnesses, part, &filter);
	return err ?: recording_merge(reading->into, part, &filter, reading->error);
}

/* Whether the files that `summary` was made from are all still there, as far as they are wanted. */
static bool has_finer_files(const struct reading *reading, const struct history_file *summary)
{
	const file_list *files = &reading->store->files;
	const struct history_file *end = file_after(files, summary);
	struct span wanted = { reading->range.start, reading->horizon };
	uint64_t number = summary->first, time = summary->span.start;

	if (end == summary + 1)
		return false;
	for (const struct history_file *file = summary + 1;; file = file_after(files, file)) {
		struct span hole = { time, file < end ? file->span.start : summary->span.end };
		bool is_missing = number < (file < end ? file->first : summary->last + 1);

		if (is_missing && (!span_length(hole) || span_length(span_common(hole, wanted))))
			return false;
		if (file >= end)
			return true;
		number = file->last + 1;
		time = file->span.end;
	}
}

static bool is_too_coarse(const struct reading *reading, const struct history_file *file)
{
	/* Past the range only stalls are wanted. Most end soon, and a long one is followed in long
	 * strides. */
	if (file->span.start >= reading->range.end)
		return span_length(file->span) > file->span.start - reading->range.end;
	return levels[file->level].step > reading->step || is_cut_by_range(reading, file->span) ||
	       (reading->witnesses && witnesses_change_in(reading->witnesses, file->span));
}

static int count_unreadable(struct reading *reading, const struct history_file *file,
			    const struct error *cause)
{
	struct loss loss = { LOSS_UNREADABLE, span_common(file->span, reading->range),
			     file->last - file->first + 1 };
	struct file_path path = file_path(file);

	if (loss.span.start > loss.span.end)
		return 0;
	if (!*reading->damage.message)
		error_describe(&reading->damage, "%s: %s", path.text + strspn(path.text, "./"),
			       cause->message);
	return coverage_add_loss(&reading->into->coverage, &loss);
}

static int read_files(struct reading *reading, const struct history_file *file,
		      const struct history_file *end);

static int read_finer_files(struct reading *reading, const struct history_file *summary)
{
	return read_files(reading, summary + 1, file_after(&reading->store->files, summary));
}

static int read_file(struct reading *reading, const struct history_file *file)
{
	struct error cause = { "" };
	struct recording *part;
	int err;

	if (is_too_coarse(reading, file) && has_finer_files(reading, file))
		return read_finer_files(reading, file);
	if (reading->is_cancelled && reading->is_cancelled(reading->context))
		return fail(reading->error, -ECANCELED, "the query was cancelled.");
	err = history_load(reading->store->fd, file, &part, &cause);
	if (err == -ENOENT && !reading->is_last_attempt)
		return -EAGAIN;
	if (is_shortage(err))
		return err;
	if (err)
		return has_finer_files(reading, file) ? read_finer_files(reading, file)
						      : count_unreadable(reading, file, &cause);
	err = merge_part(reading, part, file->level);
	recording_free(part);
	return err;
}

static int read_files(struct reading *reading, const struct history_file *file,
		      const struct history_file *end)
{
	int err = 0;

	for (; !err && file != end; file = file_after(&reading->store->files, file))
		if (reading_wants(reading, file->span))
			err = read_file(reading, file);
	return err;
}

/* Merging may change a part, and this one may be needed for another attempt. */
static int merge_unwritten(struct reading *reading, const struct recording *unwritten)
{
	struct recording *copy = recording_new();
	int err = copy ? recording_merge(copy, unwritten, NULL, reading->error) : -ENOMEM;

	err = err ?: merge_part(reading, copy, LEVEL_SEGMENT);
	recording_free(copy);
	return err;
}

int reading_add_run(struct reading *reading, const struct run *run)
{
	const struct recording *unwritten = run->unwritten;
	int err =
		reading->witnesses ? witnesses_begin(reading->witnesses, run->store, run->span) : 0;

	reading->store = &reading->runs.stores[run->store];
	reading->horizon = later_by(reading->range.end, REPORT_DELAY);
	err = err ?: read_files(reading, run->files, run->end);
	if (!err && unwritten &&
	    reading_wants(reading, (struct span){ unwritten->start, unwritten->end }))
		err = merge_unwritten(reading, unwritten);
	return err;
}
