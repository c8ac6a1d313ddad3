#include "service/history/service_list.h"

#include <pthread.h>

#include "base/file.h"
#include "model/merge.h"
#include "service/history/file_io.h"

#define LIST_PATH "./services"
#define MAX_FILES_LOOKED_AT 32
/* More than this many files take some milliseconds to list. */
#define MANY_FILES 1000

static int add_services(struct recording *list, const struct recording *from)
{
	int err = 0;

	vec_for_each(process, &from->processes)
		err = err
			      ?: recording_add_watch(
					 list, 0, process->service,
					 (struct span){ from->end - from->end % HOUR,
							from->end - from->end % HOUR + HOUR });
	return err;
}

int service_list_open(struct service_list *list, int store_fd)
{
	struct recording *part;
	struct error ignored;
	file_list files;

	*list = (struct service_list){ store_fd };
	list->is_saved = history_load_path(store_fd, LIST_PATH, &list->recording, &ignored) == 0;
	if (list->is_saved)
		return 0;
	list->recording = recording_new();
	if (!list->recording)
		return -ENOMEM;
	store_list(store_fd, &files);
	for (size_t back = 0; back < files.count; back += files.count / MAX_FILES_LOOKED_AT + 1) {
		if (history_load(store_fd, &files.items[files.count - 1 - back], &part, &ignored) ==
		    0)
			add_services(list->recording, part);
		recording_free(part);
	}
	list->is_saved = !files.count;
	vec_free(&files);
	return 0;
}

void service_list_close(struct service_list *list)
{
	recording_free(list->recording);
	list->recording = NULL;
}

/* Counted back in listed hours, not by the clock, which may have stepped. */
static uint64_t start_of_last(const struct recording *list, uint64_t age)
{
	uint64_t start = 0;
	span_list spans;

	coverage_spans(&list->coverage, NULL, 0, &spans);
	for (size_t i = spans.count; i-- > 0 && !start;) {
		if (span_length(spans.items[i]) > age)
			start = spans.items[i].end - age;
		age -= span_length(spans.items[i]);
	}
	vec_free(&spans);
	return start;
}

static int forget_older(struct service_list *list, uint64_t age)
{
	struct merge_filter filter = { start_of_last(list->recording, age) };
	struct recording *kept = recording_new();
	int err = kept ? recording_merge(kept, list->recording, &filter, NULL) : -ENOMEM;

	recording_free(err ? kept : list->recording);
	if (!err)
		list->recording = kept;
	return err;
}

int service_list_update(struct service_list *list, const struct recording *segment, uint64_t age)
{
	uint64_t before = coverage_process_time(&list->recording->coverage, NULL, 0);
	struct packed packed = { 0 };
	int err = add_services(list->recording, segment);

	list->is_saved &= coverage_process_time(&list->recording->coverage, NULL, 0) == before;
	if (err || list->is_saved)
		return err;
	/* A day's summary outlasts the limit by up to a day. */
	err = forget_older(list, age + DAY) ?: history_pack(list->recording, &packed);
	err = err ?: history_save(list->store_fd, LIST_PATH, &packed);
	free(packed.bytes);
	list->is_saved = !err;
	return err;
}

int service_list_read(int history_fd, uint64_t since, struct strings *names)
{
	int err = 0;

	for (unsigned number = 1; number <= MAX_STORES; number++) {
		int fd = store_open(history_fd, number);
		struct recording *list = NULL;
		struct error ignored;

		if (fd >= 0 && history_load_path(fd, LIST_PATH, &list, &ignored) == 0)
			vec_for_each(watch, &list->coverage.watches)
				if (watch->span.end > since &&
				    strings_intern(names, watch->service) == STRING_FAILED)
					err = -ENOMEM;
		recording_free(list);
		file_close(&fd);
	}
	return err;
}

static uint64_t find_oldest(int history_fd, size_t *file_count)
{
	uint64_t oldest = UINT64_MAX;

	for (unsigned number = 1; number <= MAX_STORES; number++) {
		int fd = store_open(history_fd, number);
		file_list files = { 0 };

		if (fd >= 0)
			store_list(fd, &files);
		vec_for_each(file, &files)
			oldest = MIN(oldest, file->span.start);
		*file_count += files.count;
		vec_free(&files);
		file_close(&fd);
	}
	return oldest;
}

uint64_t history_oldest(int history_fd)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t known, known_until;
	size_t file_count = 0;
	uint64_t oldest;

	pthread_mutex_lock(&lock);
	if (clock_monotonic() >= known_until)
		known = find_oldest(history_fd, &file_count);
	if (file_count > MANY_FILES)
		known_until = clock_monotonic() + MINUTE;
	oldest = known;
	pthread_mutex_unlock(&lock);
	return oldest;
}
