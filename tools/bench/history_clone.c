/*
 * Makes a long history, which ends now, by repeating a few real segments.
 *
 *   history_clone FROM_STORE TO_HISTORY segments MINUTES   writes segments and summarises nothing
 *   history_clone FROM_STORE TO_HISTORY summarised HOURS   as a service would have left it
 *
 * To save minutes, the second writes segments only in the hours where a query for the last day, or
 * for all, begins or ends. The other hours repeat the summaries of the first.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "service/history/file_io.h"
#include "service/history/store.h"

#define SEGMENT_LENGTH (8 * SECOND)

static VEC(struct recording *) originals;
static struct store store;
static struct error error;

static void must(int err)
{
	if (!err)
		return;
	fprintf(stderr, "history_clone: %s. %s\n", strerror(-err), error.message);
	exit(EXIT_FAILURE);
}

/* The points are only written afterwards, so their table need not find them again. */
static void shift(struct recording *recording, uint64_t by)
{
	recording->start += by;
	recording->end += by;
	vec_for_each(watch, &recording->coverage.watches)
		watch->span = (struct span){ watch->span.start + by, watch->span.end + by };
	vec_for_each(tick, &recording->ticks)
		tick->time += by;
	table_for_each(struct point, point, &recording->metrics.timeline.points)
		point->key.time += by;
	vec_for_each(event, &recording->events) {
		event->time += by;
		if (event->stall)
			((struct stall *)event->stall)->id = event->time / MICROSECOND;
	}
}

static void load_originals(const char *path, uint64_t shortest)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY);
	struct recording *segment;
	file_list files;

	must(store_list(fd, &files));
	vec_for_each(file, &files) {
		if (file->level != LEVEL_SEGMENT || span_length(file->span) < shortest)
			continue;
		must(history_load(fd, file, &segment, &error));
		must(vec_push(&originals, segment) ? 0 : -ENOMEM);
	}
	must(originals.count ? 0 : -ENODATA);
}

static void write_segments(struct span span)
{
	for (uint64_t start = span.start; start + SEGMENT_LENGTH <= span.end;
	     start += SEGMENT_LENGTH) {
		struct recording *segment = originals.items[store.next_number % originals.count];

		shift(segment, start - (segment->start - segment->start % SECOND));
		segment->start = start;
		segment->end = start + SEGMENT_LENGTH;
		vec_for_each(watch, &segment->coverage.watches)
			watch->span = (struct span){ segment->start, segment->end };
		must(store_add(&store, segment));
	}
}

static void repeat_summaries(const file_list *first_hours, uint64_t hours_later)
{
	uint64_t per_hour = HOUR / SEGMENT_LENGTH;

	vec_for_each(original, first_hours) {
		struct history_file file = *original;
		struct recording *summary;
		struct packed packed;

		if (file.level == LEVEL_SEGMENT || file.level == LEVEL_DAY || file.last > per_hour)
			continue;
		must(history_load(store.fd, &file, &summary, &error));
		shift(summary, hours_later * HOUR);
		file.span = (struct span){ summary->start, summary->end };
		file.first += hours_later * per_hour;
		file.last += hours_later * per_hour;
		must(history_pack(summary, &packed)
			     ?: history_save(store.fd, file_path(&file).text, &packed));
		free(packed.bytes);
		recording_free(summary);
	}
	store.next_number += per_hour;
}

static void write_summarised(uint64_t now, uint64_t hours)
{
	uint64_t start = now - now % HOUR - hours * HOUR;
	file_list first_hours = { 0 };

	for (uint64_t hour = 0; hour <= hours; hour++) {
		uint64_t from = start + hour * HOUR;

		if (hour >= 2 && hour != hours && hour != hours - 24 && hour != hours - 23) {
			repeat_summaries(&first_hours, hour);
			continue;
		}
		write_segments((struct span){ from, MIN(from + HOUR, now) });
		must(store_upkeep(&store));
		if (hour == 1)
			must(store_list(store.fd, &first_hours));
	}
}

int main(int argc, char **argv)
{
	uint64_t now = clock_unix() / SECOND * SECOND,
		 amount = argc == 5 ? strtoull(argv[4], NULL, 10) : 0;
	bool is_summarised = amount && strcmp(argv[3], "summarised") == 0;

	must(amount ? 0 : fail(&error, -EINVAL, "See the top of its source."));
	load_originals(argv[1], is_summarised ? SEGMENT_LENGTH - SECOND / 2 : 0);
	must(store_claim(&store, open(argv[2], O_RDONLY | O_DIRECTORY),
			 &(struct history_limits){ 1024 * MIB, 7 * DAY }, &error));
	if (is_summarised)
		write_summarised(now, amount);
	else
		write_segments((struct span){ now - amount * MINUTE, now });
	return EXIT_SUCCESS;
}
