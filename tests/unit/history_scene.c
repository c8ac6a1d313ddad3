#include "history_scene.h"

#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "service/state_directory.h"
#include "shop_recording.h"

const struct actor the_shop = { "shop", SCENE_PID };
char scene_directory[64];

static struct store stores[8];
static size_t store_count;
static int history_fd;
static struct recording *last_read;

static int must(int result)
{
	if (result < 0)
		abort();
	return result;
}

int scene_set_up(void **state)
{
	struct service_settings settings = { .state_directory = scene_directory };

	(void)state;
	/* In memory where it can be, since each file is synced. */
	snprintf(scene_directory, sizeof(scene_directory), "%s/nodeprof-history-XXXXXX",
		 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
	if (!mkdtemp(scene_directory))
		return -1;
	history_fd = state_open_history(&settings, &(struct account){ geteuid(), getegid() }, NULL);
	return MIN(history_fd, 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int scene_tear_down(void **state)
{
	(void)state;
	recording_free(last_read);
	last_read = NULL;
	while (store_count) {
		store_release(&stores[--store_count]);
		close(stores[store_count].fd);
	}
	close(history_fd);
	return nftw(scene_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

struct store *scene_claim(uint64_t bytes, uint64_t age)
{
	must(store_claim(&stores[store_count], history_fd, &(struct history_limits){ bytes, age },
			 NULL));
	return &stores[store_count++];
}

static bool holds_moment(const struct recording *segment, uint64_t time)
{
	return time >= segment->start && time < segment->end;
}

static void act_for_a_second(struct recording *segment, const struct actor *actor, uint64_t second)
{
	struct sample_key key = { 0, actor->pid, recording_intern(segment, "main"), 0,
				  shop_call(segment, STACK_EMPTY, "work", "/srv/a.js",
					    3 + second / SECOND % 5) };
	struct metrics *metrics = &segment->metrics;
	char pid[16];

	snprintf(pid, sizeof(pid), "%u", actor->pid);
	metrics->now = second;
	for (uint64_t i = 0; i < TICKS_A_SECOND; i++) {
		uint64_t time = second + (1 + i) * SECOND / (TICKS_A_SECOND + 1);

		if (holds_moment(segment, time))
			must(recording_add_tick(
				segment,
				&(struct tick){ time, must(recording_add_sample(segment, &key, 1)),
						1 }));
	}
	for (uint64_t i = 0; i < REQUESTS_A_SECOND && !actor->has_only_cpu; i++) {
		struct observations one = one_observation((1 + i) * MILLISECOND);

		if (holds_moment(segment, second + (1 + i) * SECOND / (REQUESTS_A_SECOND + 1)))
			must(metrics_observe(metrics,
					     SERIES(METRIC_HTTP_SERVER_DURATION, actor->service,
						    "GET", "/pay", actor->status ?: "200", "http"),
					     &one));
	}
	must(metrics_set(metrics, SERIES(METRIC_PROCESS_RESIDENT_MEMORY, actor->service, pid),
			 to_seconds(second - SCENE_START)));
}

void scene_act(struct recording *segment, const struct actor *actor)
{
	must(recording_add_process(segment,
				   &(struct process){ actor->pid, actor->service, "22.1.0" }));
	must(recording_add_watch(segment, actor->pid, actor->service,
				 (struct span){ segment->start, segment->end }));
	for (uint64_t second = segment->start - segment->start % SECOND; second < segment->end;
	     second += SECOND)
		act_for_a_second(segment, actor, second);
}

struct recording *scene_segment(const struct actor *actor, double from, double until)
{
	struct recording *segment = recording_new();

	if (!segment)
		abort();
	segment->start = scene_time(from);
	segment->end = scene_time(until);
	must(recording_add_profile(segment,
				   &(struct profile){ "cpu", UNIT_SAMPLES, 10 * MILLISECOND }));
	scene_act(segment, actor);
	return segment;
}

void scene_add_stall(struct recording *segment, double from, double until, bool ongoing)
{
	struct stall stall = { scene_time(from) / MILLISECOND, .ongoing = ongoing,
			       .thread = "main" };
	struct field split = DURATION_FIELD("cpu_seconds", scene_time(until) - scene_time(from));

	must(recording_add_event(
		segment,
		&(struct event){ "stall", scene_time(from), split.number, SCENE_PID, SCENE_PID,
				 shop_call(segment, STACK_EMPTY, "crunch", "/srv/a.js", 30), 1,
				 &split, &stall }));
}

void scene_add_exit(struct recording *segment, uint32_t pid, double time)
{
	must(recording_add_event(
		segment, &(struct event){ "exit", scene_time(time), .pid = pid, .field_count = 1,
					  .fields = &TEXT_FIELD("signal", "SIGKILL") }));
}

void scene_write(struct store *store, struct recording *segment)
{
	recording_sort(segment);
	must(store_add(store, segment));
	recording_free(segment);
}

void scene_run(struct store *store, const struct actor *actor, double from, double until,
	       double length)
{
	for (unsigned i = 0; from + i * length < until; i++)
		scene_write(store, scene_segment(actor, from + i * length,
						 fmin(from + (i + 1) * length, until)));
}

const struct recording *scene_read(double since, double until)
{
	struct history_query query = { since < 0 ? 0 : scene_time(since),
				       until < 0 ? 0 : scene_time(until) };
	struct error error;

	recording_free(last_read);
	if (history_read(scene_directory, &query, &last_read, &error)) {
		fprintf(stderr, "%s\n", error.message);
		abort();
	}
	return last_read;
}

uint64_t requests_in(const struct recording *recording, const char *status)
{
	struct histogram sum;

	metrics_sum_histograms(&recording->metrics,
			       SERIES(METRIC_HTTP_SERVER_DURATION, NULL, NULL, NULL, status), &sum);
	return sum.count;
}

size_t scene_count_files(const struct store *store, enum level_id level)
{
	size_t count = 0;
	file_list files;

	must(store_list(store->fd, &files));
	vec_for_each(file, &files)
		count += file->level == level;
	vec_free(&files);
	return count;
}

void scene_delete(const struct store *store, enum level_id level, double until)
{
	file_list files;

	must(store_list(store->fd, &files));
	vec_for_each(file, &files)
		if (file->level == level && file->span.start < scene_time(until))
			must(unlinkat(store->fd, file_path(file).text, 0));
	vec_free(&files);
}
