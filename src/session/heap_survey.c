#include "session/heap_survey.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/outfile.h"
#include "session/census_process.h"

#define MAX_STATM_TEXT 256
/* In /proc/PID/pagemap. The shared zero page, which a read of untouched memory maps, lacks it. */
#define PAGE_IS_EXCLUSIVE (1ULL << 56)

static uint64_t own_resident_bytes(const struct target *target)
{
	uint64_t resident, shared;
	char *text, *next;

	if (target_read_file(target, ACCESS_PROC_FILE, "statm", MAX_STATM_TEXT, &text, NULL))
		return 0;
	resident = strtoull(strchrnul(text, ' '), &next, 10);
	shared = strtoull(next, NULL, 10);
	free(text);
	return (resident - MIN(resident, shared)) * getpagesize();
}

static uint64_t resident_bytes_of(int pagemap, const struct v8_page *page)
{
	uint64_t size = getpagesize(), last = (page->end - 1) / size, entries[64], bytes = 0;

	for (uint64_t at = v8_page_of(page->start) / size, count; at <= last; at += count) {
		count = MIN(last + 1 - at, ARRAY_SIZE(entries));
		/* Where it cannot be told, all of it is taken to be. */
		if (file_read_at(pagemap, entries, count * sizeof(*entries), at * sizeof(*entries)))
			return page->end - page->start;
		for (uint64_t i = 0; i < count; i++)
			bytes += entries[i] & PAGE_IS_EXCLUSIVE ? size : 0;
	}
	return bytes;
}

static void measure_pages(const struct target *target, const v8_pages *pages,
			  struct thread_census *census)
{
	int pagemap = target_open_file(target, ACCESS_PROC_FILE, "pagemap");

	vec_for_each(page, pages) {
		census->page_bytes += page->end - v8_page_of(page->start);
		census->resident_bytes += resident_bytes_of(pagemap, page);
	}
	file_close(&pagemap);
}

static int open_source(struct v8_process *process, const struct v8_thread *thread,
		       struct v8_source *source, v8_pages *pages, struct error *failure)
{
	struct v8_epoch epoch;

	return v8_thread_source(process, thread, source, failure)
		       ?: v8_source_list_pages(source, clock_monotonic() + source->patience_ns,
					       &epoch, pages);
}

static int name_snapshot(char path[PATH_MAX], const char *main_path, const char *thread,
			 struct error *error)
{
	const char *extension = strrchr(main_path, '.') ?: strchr(main_path, '\0');
	bool is_main = strcmp(thread, "main") == 0;

	if (snprintf(path, PATH_MAX, "%.*s%s%s%s", (int)(extension - main_path), main_path,
		     is_main ? "" : ".", is_main ? "" : thread, extension) >= PATH_MAX)
		return fail(error, -ENAMETOOLONG, "cannot write %s: its name is too long.",
			    main_path);
	return 0;
}

static bool has_ended(const struct v8_process *process, const struct v8_thread *thread)
{
	struct v8_heap reader = { &process->target->memory, &process->layout };
	v8_isolates isolates = {};
	bool is_gone = !v8_isolates_find(&reader, process->platform, &isolates);

	vec_for_each(isolate, &isolates)
		is_gone &= isolate->address != thread->isolate.address;
	vec_free(&isolates);
	return is_gone;
}

static void explain(int err, struct error *failure)
{
	if (err == -EAGAIN)
		error_describe(
			failure,
			"major collections follow each other too closely, as they do when a heap is nearly full");
	else if (!failure->message[0])
		error_describe(failure, "%s", strerror(-err));
}

/* Returns 1 where the thread ended meanwhile. */
static int survey_thread(struct v8_process *process, const struct v8_thread *thread, FILE *snapshot,
			 struct thread_census *census)
{
	struct v8_source source;
	v8_pages pages = {};
	int err = open_source(process, thread, &source, &pages, &census->failure);

	if (!err) {
		measure_pages(process->target, &pages, census);
		err = census_take(&source, &pages, snapshot, &census->census);
	}
	vec_free(&pages);
	if (!err || err == -EINTR)
		return err;
	census_clear(&census->census);
	explain(err, &census->failure);
	return has_ended(process, thread);
}

static int survey_to_file(struct v8_process *process, const struct v8_thread *thread,
			  const char *main_path, struct thread_census *census, struct error *error)
{
	char path[PATH_MAX];
	struct outfile file;
	int result = name_snapshot(path, main_path, census->thread, error)
			     ?: outfile_open(&file, path, error);

	if (result)
		return result;
	result = survey_thread(process, thread, file.stream, census);
	if (result || census->failure.message[0] || census->census.method != CENSUS_MARKED) {
		outfile_discard(&file);
		if (!result)
			log_warning(
				"%s was not written, since that takes a whole copy of the heap.",
				path);
		return result;
	}
	result = outfile_commit(&file, error);
	if (!result)
		log_info("wrote %s", path);
	return result;
}

static int survey_threads(struct v8_process *process, const char *snapshot,
			  struct process_census *census, struct error *error)
{
	if (!vec_reserve(&census->threads, process->threads.count))
		return fail_no_memory(error);
	vec_for_each(thread, &process->threads) {
		struct thread_census *next = &census->threads.items[census->threads.count];
		int result;

		*next = (struct thread_census){ "", thread->tid, thread->isolate.address };
		v8_thread_label(process, thread, next->thread, sizeof(next->thread));
		census_init(&next->census);
		result = snapshot ? survey_to_file(process, thread, snapshot, next, error)
				  : survey_thread(process, thread, NULL, next);
		if (result)
			census_free(&next->census);
		else
			census->threads.count++;
		if (result < 0)
			return result;
		if (target_has_exited(process->target))
			return fail(error, -ESRCH, "process %d exited during its census.",
				    process->target->id.pid);
		if (result)
			log_info("%s of %d ended during its census.", next->thread,
				 process->target->id.pid);
	}
	return 0;
}

int heap_survey(struct v8_process *process, const char *snapshot, struct process_census *census,
		struct error *error)
{
	int turn = census_wait_for_turn(), err = turn;

	if (turn >= 0) {
		err = v8_process_find_threads(process, error);
		census->taken_at = clock_monotonic();
		census->resident_bytes = own_resident_bytes(process->target);
		err = err ?: survey_threads(process, snapshot, census, error);
		close(turn);
	} else {
		error_describe(error, "cannot wait for other censuses: %s.", strerror(-turn));
	}
	return err == -EINTR ? fail(error, err, "the census was interrupted.") : err;
}
