#include "service/history/query.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "service/history/file_io.h"
#include "service/history/reading.h"
#include "service/history/repeats.h"

/* A file may be deleted between being listed and being read. The query then starts again. */
#define MAX_ATTEMPTS 5
#define MAX_TIMED_RANGE (HOUR + MINUTE)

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
		err = reading_add_run(reading, &runs[i]);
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
			err = reading_add_run(reading, &runs[i]);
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
		if (!reading_wants(reading, run->span))
			continue;
		held = span_around(held, span_common(run->span, reading->range));
		reading->runs.list.items[kept++] = *run;
	}
	reading->runs.list.count = kept;
	reading->step = reading->into->metrics.timeline.step = timeline_step_for(span_length(held));
	reading->wants_ticks = span_length(held) <= MAX_TIMED_RANGE;
	return 0;
}

static int finish(struct reading *reading, const span_list *live_runs, uint64_t listed_at)
{
	struct recording *recording = reading->into;
	struct error note;

	repeats_remove(recording, reading->has_two_witnesses);
	repeats_mark_unseen_ends(recording, listed_at, live_runs);
	recording->coverage.asked = (struct span){ reading->range.start, reading->range.end };
	if (reading->range.end == UINT64_MAX)
		recording->coverage.asked.end = 0;
	if (reading->has_two_witnesses && take_latest_readings(&recording->metrics))
		return -ENOMEM;
	if (reading->runs.closed_store) {
		error_describe(
			&note,
			"history/%u is left out, since the service may not read it. Give it the owner of history/.",
			reading->runs.closed_store);
		if (recording_add_note(recording, note.message))
			return -ENOMEM;
	}
	if (!*reading->damage.message)
		return 0;
	error_describe(&note, "The first file of history that could not be read is %s.",
		       reading->damage.message);
	return recording_add_note(recording, note.message);
}

static int attempt(struct reading *reading, const struct history_place *place,
		   const struct recording *unwritten)
{
	uint64_t listed_at = clock_unix();
	span_list live_runs = { 0 };
	int err = runs_find(&reading->runs, place->history_fd, place->store, unwritten);

	reading->into = recording_new();
	err = err ?: reading->into ? choose_runs(reading, &live_runs) : -ENOMEM;
	err = err ?: read_runs(reading);
	err = err ?: finish(reading, &live_runs, listed_at);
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
		*reading = (struct reading){ range,
					     query->service,
					     query->is_cancelled,
					     query->context,
					     .is_last_attempt = number == MAX_ATTEMPTS,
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
	if (reading->has_files_in_range && reading->service)
		return fail(
			error, -ENODATA,
			"no service was called '%s' in that range. Leave out --service to see all.",
			reading->service);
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
