#include "service/history/query.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "service/history/file_io.h"
#include "service/history/repeats.h"
#include "service/history/runs.h"
#include "service/history/witnesses.h"

/* A stall is reported up to this long after it began, or after it was last seen to go on. */
#define REPORT_DELAY (5 * SECOND)
/* A file may be deleted between being listed and being read. The query then starts again. */
#define MAX_ATTEMPTS 5
#define MAX_TIMED_RANGE (HOUR + MINUTE)
/* Up to here every series is kept; then the usual limits apply. */
#define MAX_QUERY_SERIES 100000
/* A summary's first segment may start this long after its window does. */
#define WINDOW_SLACK (10 * SECOND)

struct reading {
	const struct history_query *query;
	struct span range;
	uint64_t step; /* wanted of the timeline */
	bool wants_ticks, is_last_attempt;
	struct recording *into;
	struct error *error;

	struct runs runs;
	struct span kept; /* by all of them */
	bool has_files_in_range, has_two_witnesses;
	struct error damage; /* of the first file that could not be read */

	/* Of the run being read. */
	const struct listed_store *store;
	uint64_t horizon;	     /* files up to here may hold a stall that overlaps the range */
	struct witnesses *witnesses; /* NULL unless another service ran meanwhile */
};

static uint64_t later_by(uint64_t time, uint64_t duration)
{
	return MIN(time, UINT64_MAX - duration) + duration;
}

static bool is_wanted(const struct reading *reading, struct span span)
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
	struct merge_filter filter = { reading->range.start, reading->range.end,
				       reading->query->service,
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
	const struct history_query *query = reading->query;
	struct error cause = { "" };
	struct recording *part;
	int err;

	if (is_too_coarse(reading, file) && has_finer_files(reading, file))
		return read_finer_files(reading, file);
	if (query->is_cancelled && query->is_cancelled(query->context))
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
		if (is_wanted(reading, file->span))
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

static int read_run(struct reading *reading, const struct run *run)
{
	const struct recording *unwritten = run->unwritten;
	int err =
		reading->witnesses ? witnesses_begin(reading->witnesses, run->store, run->span) : 0;

	reading->store = &reading->runs.stores[run->store];
	reading->horizon = later_by(reading->range.end, REPORT_DELAY);
	err = err ?: read_files(reading, run->files, run->end);
	if (!err && unwritten &&
	    is_wanted(reading, (struct span){ unwritten->start, unwritten->end }))
		err = merge_unwritten(reading, unwritten);
	return err;
}

/* How many it watched at once, by its last file in the range. */
static size_t count_processes(const struct reading *reading, const struct run *run)
{
	const struct history_file *file = run->end;
	struct recording *part = NULL;
	struct error ignored;
	size_t count;

	while (file != run->files && file[-1].span.start >= reading->range.end)
		file--;
	if (file == run->files)
		return run->unwritten ? run->unwritten->processes.count : 0;
	if (history_load(reading->runs.stores[run->store].fd, file - 1, &part, &ignored))
		return 0;
	count = (recording_process_time(part, NULL, 0) + SECOND) /
		(recording_covered_time(part, NULL, 0) + 1);
	recording_free(part);
	return count;
}

/*
 * A service's counts cannot be split by process, so the witness that saw more processes goes first.
 * Of equals the longer one does, so that the witness changes as seldom as it can.
 */
static int compare_witnesses(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	return COMPARE(b->process_count, a->process_count)
		       ?: COMPARE(span_length(b->span), span_length(a->span));
}

static int read_rival_runs(struct reading *reading, struct run *runs, size_t count)
{
	struct witnesses witnesses = { 0 };
	int err = 0;

	for (size_t i = 0; i < count; i++)
		runs[i].process_count = count_processes(reading, &runs[i]);
	qsort(runs, count, sizeof(*runs), compare_witnesses);
	reading->witnesses = &witnesses;
	reading->has_two_witnesses = true;
	for (size_t i = 0; i < count && !err; i++)
		err = read_run(reading, &runs[i]);
	reading->witnesses = NULL;
	if (!err && witnesses.met_partial_overlap)
		err = recording_add_note(
			reading->into,
			"Two nodeprof services each watched only some processes of a service. For that time its counts are those of one of them.");
	witnesses_free(&witnesses);
	return err;
}

/* Runs are read in the order of time, but for those of different stores that overlap. */
static int read_runs(struct reading *reading)
{
	struct run *runs = reading->runs.list.items;
	size_t count = reading->runs.list.count, past;
	int err = 0;

	for (size_t first = 0; first < count && !err; first = past) {
		uint64_t end = runs[first].span.end;
		bool has_rivals = false;

		for (past = first + 1; past < count && runs[past].span.start < end; past++) {
			end = MAX(end, runs[past].span.end);
			has_rivals |= runs[past].store != runs[first].store;
		}
		if (has_rivals)
			err = read_rival_runs(reading, &runs[first], past - first);
		for (size_t i = first; i < past && !has_rivals && !err; i++)
			err = read_run(reading, &runs[i]);
	}
	return err;
}

/* Rivals are not read in the order of time, so the last reading merged may not be the latest. */
static int take_latest_readings(struct metrics *metrics)
{
	uint64_t *times = calloc(metrics->series.count + 1, sizeof(*times));

	if (!times)
		return -ENOMEM;
	table_for_each(const struct point, point, &metrics->timeline.points) {
		if (!point->is_reading || point->key.time < times[point->key.series])
			continue;
		times[point->key.series] = point->key.time;
		((struct series *)table_at(&metrics->series, point->key.series))->value =
			point->last;
	}
	free(times);
	return 0;
}

/* Keeps the runs that the range needs, and chooses the step by how much of the range they span. */
static int choose_runs(struct reading *reading, span_list *live_runs)
{
	struct span held = { UINT64_MAX, 0 };
	size_t kept = 0;

	reading->kept = held;
	reading->horizon = reading->range.end;
	vec_for_each(run, &reading->runs.list) {
		reading->kept = span_around(reading->kept, run->span);
		if (run->is_latest && !vec_push(live_runs, run->span))
			return -ENOMEM;
		if (!is_wanted(reading, run->span))
			continue;
		held = span_around(held, span_common(run->span, reading->range));
		reading->runs.list.items[kept++] = *run;
	}
	reading->runs.list.count = kept;
	reading->step = reading->into->metrics.timeline.step = timeline_step_for(span_length(held));
	reading->wants_ticks = span_length(held) <= MAX_TIMED_RANGE;
	return 0;
}

static int finish(struct reading *reading, const span_list *live_runs)
{
	struct recording *recording = reading->into;
	struct error note;

	repeats_remove(recording, reading->has_two_witnesses);
	repeats_mark_unseen_ends(recording, clock_unix(), live_runs);
	recording->coverage.asked = (struct span){ reading->range.start, reading->range.end };
	if (reading->range.end == UINT64_MAX)
		recording->coverage.asked.end = 0;
	if (reading->has_two_witnesses && take_latest_readings(&recording->metrics))
		return -ENOMEM;
	if (!*reading->damage.message)
		return 0;
	error_describe(&note, "The first file of history that could not be read is %s.",
		       reading->damage.message);
	return recording_add_note(recording, note.message);
}

static int attempt(struct reading *reading, const struct history_place *place,
		   const struct recording *unwritten)
{
	span_list live_runs = { 0 };
	int err = runs_find(&reading->runs, place->history_fd, place->store, unwritten);

	reading->into = recording_new();
	err = err ?: reading->into ? choose_runs(reading, &live_runs) : -ENOMEM;
	err = err ?: read_runs(reading);
	err = err ?: finish(reading, &live_runs);
	vec_free(&live_runs);
	runs_free(&reading->runs);
	if (err) {
		recording_free(reading->into);
		reading->into = NULL;
	}
	return err;
}

static int cannot_read(struct error *error, const char *where, int err)
{
	const char *remedy = "Start `nodeprof serve`, or give its --state-dir.";

	if (err == -ENOMEM)
		return fail_no_memory(error);
	/* These two come with a message. */
	if (err == -ECANCELED || err == -EINVAL)
		return err;
	return fail(error, err, "cannot read the history in %s: %s. %s", where, strerror(-err),
		    err == -EACCES ? "Run this with sudo." : remedy);
}

static int run_query(struct reading *reading, const struct history_place *place,
		     const struct recording *unwritten, const struct history_query *query,
		     struct error *error)
{
	struct span range = { query->since, query->until
						    ?: query->since ? clock_unix()
								    : UINT64_MAX };
	int err = -EAGAIN;

	for (int number = 1; number <= MAX_ATTEMPTS && err == -EAGAIN; number++) {
		*reading =
			(struct reading){ query, range, .is_last_attempt = number == MAX_ATTEMPTS,
					  .error = error };
		err = attempt(reading, place, unwritten);
	}
	return err;
}

int history_read_live(const struct history_place *place, const struct recording *unwritten,
		      const struct history_query *query, struct recording **recording,
		      struct error *error)
{
	struct reading reading;
	int err = run_query(&reading, place, unwritten, query, error);

	*recording = reading.into;
	return err ? cannot_read(error, "the state directory", err) : 0;
}

static int explain_emptiness(const struct reading *reading, const char *directory,
			     struct error *error)
{
	if (*reading->damage.message)
		return fail(error, -ENODATA, "nothing in that range could be read: %s",
			    reading->damage.message);
	if (reading->into->coverage.losses.count)
		return fail(
			error, -ENODATA,
			"the service could not write its history of that range. Its log says why.");
	if (!reading->kept.end)
		return fail(
			error, -ENODATA,
			"%s holds no history yet. The service writes some every few seconds while it watches a process.",
			directory);
	if (reading->has_files_in_range && reading->query->service)
		return fail(
			error, -ENODATA,
			"no service was called '%s' in that range. Leave out --service to see all.",
			reading->query->service);
	return fail(
		error, -ENODATA, "history holds nothing from that range. It reaches from %s to %s.",
		timestamp_text(reading->kept.start).text, timestamp_text(reading->kept.end).text);
}

int history_read(const char *state_directory, const struct history_query *query,
		 struct recording **recording, struct error *error)
{
	const char *directory = state_directory ?: DEFAULT_STATE_DIRECTORY;
	struct history_place place = { 0 };
	struct reading reading;
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/" HISTORY_DIRECTORY, directory);
	place.history_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (place.history_fd < 0)
		return cannot_read(error, directory, -errno);
	err = run_query(&reading, &place, NULL, query, error);
	file_close(&place.history_fd);
	if (err)
		return cannot_read(error, directory, err);
	if (!reading.into->processes.count) {
		err = explain_emptiness(&reading, directory, error);
		recording_free(reading.into);
		return err;
	}
	*recording = reading.into;
	return 0;
}
