#include "service/history/query.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "files/formats.h"
#include "format/gzip.h"
#include "format/history/segment_lines.h"
#include "model/merge.h"
#include "service/history/segment_files.h"

#define MAX_SEGMENT_BYTES (256 * MIB)

struct shelved {
	struct segment_span span;
	int shelf_fd;
};

/* Two services may have watched one process at once. Only the first to do so is believed. */
struct witness {
	uint32_t pid;
	int shelf_fd;
	uint64_t until_ms;
};

struct reading {
	struct merge_filter filter;
	struct recording *into;
	VEC(struct shelved) segments; /* those in the range */
	struct segment_span kept;     /* by all segments */
	struct table witnesses;
	size_t damaged_count;
	struct error damage; /* of the first */
};

static int list_segments(struct reading *reading, int shelf_fd, uint64_t before)
{
	segment_list list = { 0 };
	int err = shelf_list(shelf_fd, LINES_SUFFIX, &list);

	vec_for_each(span, &list) {
		if (!reading->kept.start_ms || span->start_ms < reading->kept.start_ms)
			reading->kept.start_ms = span->start_ms;
		reading->kept.end_ms = MAX(reading->kept.end_ms, span->end_ms);
		if (span->end_ms < reading->filter.since / MILLISECOND ||
		    span->start_ms >= before / MILLISECOND ||
		    span->start_ms * MILLISECOND >= (reading->filter.until ?: UINT64_MAX))
			continue;
		if (!vec_push(&reading->segments, (struct shelved){ *span, shelf_fd }))
			err = -ENOMEM;
	}
	vec_free(&list);
	return err;
}

/* The files are the worker's, and the reader may be root. */
static int unpack_file(const struct shelved *segment, const char *suffix, char **plain,
		       size_t *size, struct error *error)
{
	int fd = openat(segment->shelf_fd, segment_name(segment->span, suffix).text,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char *packed = NULL;
	int err = fd < 0 ? -errno : file_read_all(fd, MAX_SEGMENT_BYTES, &packed, size);

	file_close(&fd);
	if (err)
		return fail(error, err, "%s: %s", suffix, strerror(-err));
	err = gzip_unpack(packed, *size, MAX_SEGMENT_BYTES, plain, size, error);
	free(packed);
	return err;
}

static int load_segment(const struct shelved *segment, struct recording **recording,
			struct error *error)
{
	char *profile = NULL, *lines = NULL;
	size_t size = 0;
	int err = unpack_file(segment, PROFILE_SUFFIX, &profile, &size, error);

	err = err ?: format_parse("its profile", profile, size, recording, error);
	err = err ?: unpack_file(segment, LINES_SUFFIX, &lines, &size, error);
	err = err ?: segment_lines_read(lines, *recording, error);
	free(profile);
	free(lines);
	return err;
}

static bool is_told_elsewhere(const struct reading *reading, const struct shelved *segment,
			      uint32_t pid)
{
	const struct witness *witness = table_find(&reading->witnesses, &pid);

	return witness && witness->shelf_fd != segment->shelf_fd &&
	       witness->until_ms > segment->span.start_ms;
}

static int bear_witness(struct reading *reading, const struct shelved *segment,
			const struct recording *part, const char *service)
{
	vec_for_each(process, &part->processes) {
		struct witness *witness;

		if (service && strcmp(process->service, service) != 0)
			continue;
		witness = table_get(&reading->witnesses, &process->pid);
		if (!witness)
			return -ENOMEM;
		*witness =
			(struct witness){ process->pid, segment->shelf_fd, segment->span.end_ms };
	}
	return 0;
}

/* NULL stands for every service. */
static bool is_news(const struct reading *reading, const struct shelved *segment,
		    const struct recording *part, const char *service)
{
	vec_for_each(process, &part->processes)
		if ((!service || strcmp(process->service, service) == 0) &&
		    is_told_elsewhere(reading, segment, process->pid))
			return false;
	return true;
}

static int merge_service(struct reading *reading, const struct shelved *segment,
			 const struct recording *part, const char *service, struct error *error)
{
	struct merge_filter filter = { reading->filter.since, reading->filter.until, service };

	if (!is_news(reading, segment, part, service))
		return recording_add_note(
			reading->into,
			"Several services watched the same process. What only one of them saw is shown.");
	return bear_witness(reading, segment, part, service)
		       ?: recording_merge(reading->into, part, &filter, error);
}

static bool is_first_of_service(const struct recording *part, const struct process *process)
{
	const struct process *first = part->processes.items;

	while (strcmp(first->service, process->service) != 0)
		first++;
	return first == process;
}

static int merge_segment(struct reading *reading, const struct shelved *segment,
			 const struct recording *part, struct error *error)
{
	int err = 0;

	if (reading->filter.service || is_news(reading, segment, part, NULL))
		return merge_service(reading, segment, part, reading->filter.service, error);
	vec_for_each(process, &part->processes)
		if (!err && is_first_of_service(part, process))
			err = merge_service(reading, segment, part, process->service, error);
	return err;
}

static int read_segment(struct reading *reading, const struct shelved *segment, struct error *error)
{
	struct recording *part = NULL;
	struct error cause = { "" };
	int err = load_segment(segment, &part, &cause);

	if (!err) {
		err = merge_segment(reading, segment, part, error);
	} else if (err != -ENOMEM) {
		if (!reading->damaged_count++)
			error_describe(&reading->damage, "%s, %s",
				       segment_name(segment->span, "").text, cause.message);
		err = 0;
	}
	recording_free(part);
	return err;
}

static int compare_segments(const void *a, const void *b)
{
	return COMPARE(((const struct shelved *)a)->span.start_ms,
		       ((const struct shelved *)b)->span.start_ms);
}

static int read_segments(struct reading *reading, struct error *error)
{
	struct error note;
	int err = 0;

	reading->witnesses = TABLE_OF(struct witness, pid);
	vec_sort(&reading->segments, compare_segments);
	vec_for_each(segment, &reading->segments)
		err = err ?: read_segment(reading, segment, error);
	table_free(&reading->witnesses);
	if (!err && reading->damaged_count) {
		error_describe(&note,
			       "Segments of history that could not be read: %zu. The first is %s",
			       reading->damaged_count, reading->damage.message);
		err = recording_add_note(reading->into, note.message);
	}
	return err == -ENOMEM ? fail_no_memory(error) : err;
}

static int cannot_read(struct error *error, const char *where, int err)
{
	const char *remedy = "Start `nodeprof serve`, or give its --state-dir.";

	return fail(error, err, "cannot read the history in %s: %s. %s", where, strerror(-err),
		    err == -EACCES ? "Run this with sudo." : remedy);
}

int history_read_shelf(int shelf_fd, const struct history_query *query, uint64_t before,
		       struct recording *recording, struct error *error)
{
	struct reading reading = { { query->since, query->until, query->service }, recording };
	int err = list_segments(&reading, shelf_fd, before);

	err = err ? cannot_read(error, "the state directory", err) : read_segments(&reading, error);
	vec_free(&reading.segments);
	return err;
}

static int explain_emptiness(const struct reading *reading, const char *directory,
			     struct error *error)
{
	if (reading->damaged_count)
		return fail(error, -ENODATA, "nothing in that range could be read: %s",
			    reading->damage.message);
	if (!reading->kept.end_ms)
		return fail(
			error, -ENODATA,
			"%s holds no history yet. The service writes some every few seconds while it watches a process.",
			directory);
	if (reading->segments.count && reading->filter.service)
		return fail(
			error, -ENODATA,
			"no service was called '%s' in that range. Leave out --service to see all.",
			reading->filter.service);
	return fail(error, -ENODATA,
		    "history holds nothing from that range. It reaches from %s to %s.",
		    timestamp_text(reading->kept.start_ms * MILLISECOND).text,
		    timestamp_text(reading->kept.end_ms * MILLISECOND).text);
}

static int list_shelves(struct reading *reading, const char *directory, int shelves[MAX_SHELVES])
{
	char path[PATH_MAX];
	int fd, err;

	snprintf(path, sizeof(path), "%s/" HISTORY_DIRECTORY, directory);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	err = fd < 0 ? -errno : 0;
	for (unsigned i = 0; i < MAX_SHELVES; i++) {
		shelves[i] = err ? -1 : shelf_open(fd, i + 1);
		if (shelves[i] >= 0)
			err = list_segments(reading, shelves[i], UINT64_MAX);
		else if (!err && shelves[i] != -ENOENT)
			err = shelves[i];
	}
	file_close(&fd);
	return err;
}

int history_read(const char *state_directory, const struct history_query *query,
		 struct recording **recording, struct error *error)
{
	const char *directory = state_directory ?: DEFAULT_STATE_DIRECTORY;
	struct reading reading = { { query->since, query->until, query->service },
				   recording_new() };
	int shelves[MAX_SHELVES];
	int err;

	if (!reading.into)
		return fail_no_memory(error);
	err = list_shelves(&reading, directory, shelves);
	err = err ? cannot_read(error, directory, err) : read_segments(&reading, error);
	if (!err && !reading.into->processes.count)
		err = explain_emptiness(&reading, directory, error);
	array_for_each(fd, shelves)
		file_close(fd);
	vec_free(&reading.segments);
	if (err) {
		recording_free(reading.into);
		return err;
	}
	recording_sort(reading.into);
	*recording = reading.into;
	return 0;
}
