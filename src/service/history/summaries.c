#include "service/history/summaries.h"

#include <string.h>

#include "format/history/recording_file.h"
#include "model/merge.h"
#include "model/rare_stacks.h"
#include "service/history/file_io.h"
#include "service/history/repeats.h"

/* Past one of these a summary ends and another begins, far below where anything would be dropped.
 */
#define MAX_SUMMARY_EVENTS 100000
#define MAX_SUMMARY_SERIES 50000
#define MAX_SUMMARY_TICKS 1000000
#define MAX_SUMMARY_NODES 2000000
/* Past this, an hour or a day shortens its rarest stacks. */
#define MAX_DETAILED_NODES 300000

struct summary {
	struct history_file file;
	struct recording *recording; /* NULL while it holds nothing */
};

static int finish(const struct summariser *summariser, struct summary *summary)
{
	int err = 0;

	if (summary->recording) {
		repeats_remove(summary->recording, false);
		err = summariser->save(summariser->context, &summary->file, summary->recording);
	}
	recording_free(summary->recording);
	summary->recording = NULL;
	return err;
}

/* A recording has one service for each PID, and one unit for each profile. */
static bool is_alike(const struct recording *a, const struct recording *b)
{
	vec_for_each(process, &b->processes) {
		const struct process *known = recording_find_process(a, process->pid);

		if (known && strcmp(known->service, process->service) != 0)
			return false;
	}
	vec_for_each(profile, &b->profiles) {
		int index = recording_find_profile(a, profile->event);

		if (index >= 0 && (a->profiles.items[index].unit != profile->unit ||
				   a->profiles.items[index].period_ns != profile->period_ns))
			return false;
	}
	return true;
}

static bool has_room(const struct recording *a, const struct recording *b)
{
	return a->events.count + b->events.count <= MAX_SUMMARY_EVENTS &&
	       a->metrics.series.count + b->metrics.series.count <= MAX_SUMMARY_SERIES &&
	       a->metrics.process_count + b->metrics.process_count <= 2 * ENDED_PROCESSES_KEPT &&
	       a->ticks.count <= MAX_SUMMARY_TICKS && stacks_count(&a->stacks) <= MAX_SUMMARY_NODES;
}

static int begin(struct summary *summary, const struct history_file *file, enum level_id level)
{
	summary->file = *file;
	summary->file.level = level;
	summary->recording = recording_new();
	if (!summary->recording)
		return -ENOMEM;
	summary->recording->metrics.is_unlimited = true;
	summary->recording->metrics.timeline.step = levels[level].step;
	return 0;
}

static int add(struct summary *summary, const struct history_file *file,
	       const struct recording *part)
{
	bool has_ticks = levels[summary->file.level].has_ticks;
	int err = recording_merge(summary->recording, part,
				  &(struct merge_filter){ .without_ticks = !has_ticks }, NULL);

	summary->file.span = span_around(summary->file.span, file->span);
	summary->file.last = file->last;
	summary->file.written = MAX(summary->file.written, file->written);
	return err || has_ticks ? err : rare_stacks_shorten(summary->recording, MAX_DETAILED_NODES);
}

static int add_file(const struct summariser *summariser, struct summary *summary,
		    const struct history_file *file, enum level_id level)
{
	struct recording *part;
	struct error ignored;
	int err = history_load(summariser->store_fd, file, &part, &ignored);

	if (is_shortage(err))
		return err;
	if (err || recording_file_skipped(part)) {
		recording_free(part);
		return finish(summariser, summary);
	}
	if (summary->recording &&
	    !(is_alike(summary->recording, part) && has_room(summary->recording, part)))
		err = finish(summariser, summary);
	if (!err && !summary->recording)
		err = begin(summary, file, level);
	err = err ?: add(summary, file, part);
	recording_free(part);
	return err;
}

static uint64_t window_of(const struct history_file *file, enum level_id level)
{
	return file->span.start / levels[level].length;
}

/* The first of the files at the end that more may yet join. */
static const struct history_file *first_unfinished(const file_list *files, enum level_id level)
{
	const struct history_file *first = NULL, *before = NULL;

	for_each_outermost(file, files)
	{
		if (!before || !file_follows(file, before) ||
		    window_of(file, level) != window_of(before, level))
			first = file;
		before = file;
	}
	return first;
}

int summaries_write(const struct summariser *summariser, enum level_id level)
{
	const struct history_file *unfinished;
	struct summary summary = { 0 };
	file_list files;
	int err = store_list(summariser->store_fd, &files);

	unfinished = first_unfinished(&files, level);
	for_each_outermost(file, &files)
	{
		if (err || file == unfinished)
			break;
		if (is_version_1(file) || file->level != level - 1)
			continue;
		if (!file_follows(file, &summary.file) ||
		    window_of(file, level) != window_of(&summary.file, level))
			err = finish(summariser, &summary);
		if (!err)
			err = *summariser->is_stopping
				      ? -ECANCELED
				      : add_file(summariser, &summary, file, level);
	}
	err = err ?: finish(summariser, &summary);
	recording_free(summary.recording);
	vec_free(&files);
	return err;
}
