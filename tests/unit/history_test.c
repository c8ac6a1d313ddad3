/* What a query finds in what a service wrote: through summaries, gaps, damage and other services.
 */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "history_scene.h"
#include "service/history/service_list.h"

#undef fail
#include <cmocka.h>

#define ALL (-1)
#define ROOMY (1024 * MIB)

static struct error error;

static void assert_holds_seconds(const struct recording *recording, uint64_t seconds)
{
	assert_int_equal(requests_in(recording, NULL), REQUESTS_A_SECOND * seconds);
	assert_int_equal(recording_total_weight(recording, 0), TICKS_A_SECOND * seconds);
	assert_int_equal(recording_covered_time(recording, NULL, 0), seconds * SECOND);
}

static bool has_note(const struct recording *recording, const char *part)
{
	vec_for_each(note, &recording->notes)
		if (strstr(*note, part))
			return true;
	return false;
}

static const struct event *only_event(const struct recording *recording)
{
	assert_int_equal(recording->events.count, 1);
	return recording->events.items;
}

static void a_range_cuts_segments(void **state)
{
	struct recording *none;

	(void)state;
	scene_run(scene_claim(ROOMY, FOR_EVER), &the_shop, 0, 40, 8);
	assert_holds_seconds(scene_read(ALL, ALL), 40);
	assert_holds_seconds(scene_read(5, 27), 22);
	assert_int_equal(metrics_sum(&scene_read(5, 27)->metrics,
				     SERIES(METRIC_PROCESS_RESIDENT_MEMORY, NULL)),
			 26);
	assert_int_equal(history_read(scene_directory,
				      &(struct history_query){ .service = "other" }, &none, &error),
			 -ENODATA);
	assert_non_null(strstr(error.message, "no service was called 'other'"));
	assert_int_equal(history_read(scene_directory, &(struct history_query){ .service = "s*p" },
				      &none, &error),
			 0);
	recording_free(none);
}

static void time_that_was_not_watched_is_a_gap(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	const struct recording *recording;
	span_list gaps;

	(void)state;
	scene_run(store, &the_shop, 10, 30, 8);
	scene_run(store, &(struct actor){ "job", 7 }, 100, 133, 8);
	recording = scene_read(0, 3600);
	assert_holds_seconds(recording, 53);
	assert_int_equal(recording_covered_time(recording, "job", 0), 33 * SECOND);
	assert_int_equal(recording_gaps(recording, NULL, 0, SECOND, &gaps), 0);
	assert_int_equal(gaps.count, 3);
	assert_memory_equal(gaps.items,
			    ((struct span[]){ { scene_time(0), scene_time(10) },
					      { scene_time(30), scene_time(100) },
					      { scene_time(133), scene_time(3600) } }),
			    3 * sizeof(struct span));
	vec_free(&gaps);
	assert_int_equal(scene_read(50, 110)->processes.count, 1);
}

static void segments_that_could_not_be_written_are_a_loss(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	const struct recording *recording;

	(void)state;
	scene_run(store, &the_shop, 0, 8, 8);
	assert_int_equal(symlinkat("nowhere", store->fd, "draft"), 0);
	for (int from = 8; from < 32; from += 8) {
		struct recording *segment = scene_segment(&the_shop, from, from + 8);

		assert_true(store_add(store, segment) < 0);
		assert_true(from == 24 || symlinkat("nowhere", store->fd, "draft") == 0);
		recording_free(segment);
	}
	scene_run(store, &the_shop, 32, 40, 8);
	recording = scene_read(ALL, ALL);
	assert_holds_seconds(recording, 16);
	assert_int_equal(recording->coverage.losses.count, 1);
	assert_int_equal(coverage_lost_segments(&recording->coverage, LOSS_DROPPED), 3);
	assert_int_equal(span_length(recording->coverage.losses.items[0].span), 24 * SECOND);
}

static void damage_first(const struct store *store, enum level_id level)
{
	const struct history_file *file;
	file_list files;
	int fd;

	assert_int_equal(store_list(store->fd, &files), 0);
	for (file = files.items; file->level != level;)
		file++;
	fd = openat(store->fd, file_path(file).text, O_WRONLY);
	assert_int_equal(ftruncate(fd, 40), 0);
	close(fd);
	vec_free(&files);
}

static void a_damaged_segment_is_a_loss_and_a_damaged_summary_is_none(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	const struct recording *recording;

	(void)state;
	scene_run(store, &the_shop, 0, 4000, 100);
	damage_first(store, LEVEL_SEGMENT);
	assert_int_equal(store_upkeep(store), 0);
	damage_first(store, LEVEL_MINUTES);
	recording = scene_read(ALL, ALL);
	assert_holds_seconds(recording, 3900);
	assert_int_equal(coverage_lost_segments(&recording->coverage, LOSS_UNREADABLE), 1);
	assert_true(has_note(recording, "cut short"));
}

#define DAY_SECONDS 86400

/* A day and two hours, in segments that fit no window. Every tenth has a stall and an exit. */
static struct store *write_a_long_day(void)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);

	for (int i = 0; i < 360; i++) {
		struct recording *segment = scene_segment(&the_shop, 260 * i, 260 * (i + 1));

		if (i % 10 == 0) {
			scene_add_stall(segment, 260 * i + 3, 260 * i + 4.5, false);
			scene_add_exit(segment, SCENE_PID, 260 * i + 9);
		}
		scene_write(store, segment);
	}
	assert_int_equal(store_upkeep(store), 0);
	return store;
}

static void assert_is_the_long_day(const struct recording *recording)
{
	const struct timeline *timeline = &recording->metrics.timeline;
	struct histogram sum;

	assert_holds_seconds(recording, 93600);
	metrics_sum_histograms(&recording->metrics, SERIES(METRIC_HTTP_SERVER_DURATION, "shop"),
			       &sum);
	assert_int_equal(sum.sum_ns, MILLISECOND * 6 * 93600);
	assert_int_equal(sum.buckets[histogram_bucket(2 * MILLISECOND)], 93600);
	assert_int_equal(recording->events.count, 72);
	for (size_t i = 0; i < 36; i++) {
		const struct event *stall = &recording->events.items[2 * i];

		assert_int_equal(stall->time, scene_time(2600.0 * i + 3));
		assert_int_equal(event_number(stall, "cpu_seconds", FIELD_DURATION),
				 1500 * MILLISECOND);
		assert_string_equal(stacks_frame(&recording->stacks, stall->stack).name, "crunch");
		assert_string_equal(event_field(stall + 1, "signal", FIELD_TEXT)->text, "SIGKILL");
	}
	table_for_each(const struct point, point, &timeline->points) {
		double first = to_seconds(point->key.time - SCENE_START),
		       step = to_seconds(timeline->step);

		if (!point->is_reading)
			continue;
		assert_float_equal(point->value, first + (step - 1) / 2, 0.01);
		assert_float_equal(point->last, first + step - 1, 0);
	}
}

static void summaries_keep_every_count_and_event(void **state)
{
	struct store *store = write_a_long_day();

	(void)state;
	assert_int_equal(scene_count_files(store, LEVEL_DAY), 1);
	assert_int_equal(scene_count_files(store, LEVEL_HOUR), 25);
	assert_is_the_long_day(scene_read(ALL, ALL));
	assert_int_equal(scene_read(ALL, ALL)->metrics.timeline.step, 5 * MINUTE);
	assert_holds_seconds(scene_read(1234, 80001), 80001 - 1234);
	assert_int_equal(scene_read(1000, 1300)->metrics.timeline.step, SECOND);

	/* Each level goes in turn, and what is left still has everything. */
	scene_delete(store, LEVEL_SEGMENT, DAY_SECONDS);
	assert_is_the_long_day(scene_read(ALL, ALL));
	assert_holds_seconds(scene_read(1234, 2001), 2010 - 1230);
	scene_delete(store, LEVEL_MINUTES, DAY_SECONDS);
	assert_is_the_long_day(scene_read(ALL, ALL));
	assert_holds_seconds(scene_read(1234, 2001), 3640);
	assert_true(has_note(scene_read(1234, 2001), "only a summary is kept"));
	scene_delete(store, LEVEL_HOUR, DAY_SECONDS);
	assert_is_the_long_day(scene_read(ALL, ALL));
}

static void the_size_limit_takes_detail_before_history(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	uint64_t whole;

	(void)state;
	for (int from = 0; from < 7200; from += 60) {
		store->clock.at_boot += MINUTE;
		scene_run(store, &the_shop, from, from + 60, 60);
	}
	assert_int_equal(store_upkeep(store), 0);
	whole = store->bytes;
	store->limits.bytes = whole / 4;
	assert_int_equal(store_upkeep(store), 0);
	assert_in_range(store->bytes, whole / 8, whole / 4);
	assert_holds_seconds(scene_read(ALL, ALL), 7200);
	assert_int_equal(scene_read(7000, 7200)->metrics.timeline.step, SECOND);

	store->limits.bytes = 1;
	assert_int_equal(store_upkeep(store), 0);
	assert_holds_seconds(scene_read(ALL, ALL), 60);
	assert_int_equal(scene_read(ALL, ALL)->end, scene_time(7200));
}

static void age_is_time_that_passed_and_not_a_step_of_the_clock(void **state)
{
	struct store *store = scene_claim(ROOMY, 7 * DAY);

	(void)state;
	scene_run(store, &the_shop, 0, 16, 8);
	scene_run(store, &the_shop, 30 * DAY_SECONDS, 30 * DAY_SECONDS + 16, 8);
	scene_run(store, &the_shop, 0, 16, 8);
	assert_int_equal(store_upkeep(store), 0);
	assert_int_equal(requests_in(scene_read(ALL, ALL), NULL), 48 * REQUESTS_A_SECOND);

	/* By the system's clock the scene is years ago. */
	store_release(store);
	store = scene_claim(ROOMY, 7 * DAY);
	store->clock.at_boot += 6 * DAY;
	scene_run(store, &the_shop, 100, 108, 8);
	assert_int_equal(store_upkeep(store), 0);
	assert_int_equal(requests_in(scene_read(ALL, ALL), NULL), 56 * REQUESTS_A_SECOND);
	store->clock.at_boot += 2 * DAY;
	assert_int_equal(store_upkeep(store), 0);
	assert_holds_seconds(scene_read(ALL, ALL), 8);
}

static void write_a_stall_until(struct store *store, double until)
{
	for (int from = 0; from < 56; from += 8) {
		struct recording *segment = scene_segment(&the_shop, from, from + 8);

		if (from + 8 > 5 && from < until)
			scene_add_stall(segment, 5, MIN(from + 8, until), from + 8 < until);
		scene_write(store, segment);
	}
}

static void a_range_inside_a_stall_has_all_of_it(void **state)
{
	const double ranges[][2] = { { 0, 6 }, { 17, 19 }, { 34, 50 }, { ALL, ALL } };

	(void)state;
	write_a_stall_until(scene_claim(ROOMY, FOR_EVER), 35);
	array_for_each(range, ranges) {
		const struct event *stall = only_event(scene_read((*range)[0], (*range)[1]));

		assert_int_equal(stall->time, scene_time(5));
		assert_int_equal(stall->duration_ns, 30 * SECOND);
		assert_false(stall->stall->ongoing || stall->stall->end_unseen);
	}
	assert_int_equal(scene_read(0, 4)->events.count, 0);
	assert_int_equal(scene_read(36, 50)->events.count, 0);
	assert_holds_seconds(scene_read(17, 19), 2);
}

static void a_stall_whose_end_was_not_seen_is_not_ongoing(void **state)
{
	const struct event *stall;

	(void)state;
	write_a_stall_until(scene_claim(ROOMY, FOR_EVER), 1000);
	stall = only_event(scene_read(10, 12));
	assert_int_equal(stall->duration_ns, 51 * SECOND);
	assert_true(stall->stall->end_unseen && !stall->stall->ongoing);
}

static void a_service_that_measures_less_hides_nothing(void **state)
{
	struct store *poor = scene_claim(ROOMY, FOR_EVER), *full = scene_claim(ROOMY, FOR_EVER);
	struct recording *segment = scene_segment(&the_shop, 13, 21);
	const struct recording *recording;

	(void)state;
	scene_run(poor, &(struct actor){ "shop", SCENE_PID, true }, 0, 50, 8);
	scene_add_stall(segment, 14, 15, false);
	scene_write(full, segment);
	scene_run(full, &the_shop, 21, 60, 8);
	recording = scene_read(ALL, ALL);
	assert_int_equal(requests_in(recording, NULL), 47 * REQUESTS_A_SECOND);
	assert_int_equal(recording_total_weight(recording, 0), 60 * TICKS_A_SECOND);
	assert_int_equal(recording_process_time(recording, NULL, 0), 60 * SECOND);
	assert_int_equal(
		metrics_sum(&recording->metrics, SERIES(METRIC_PROCESS_RESIDENT_MEMORY, NULL)), 59);
	only_event(recording);
}

static void what_two_services_saw_counts_once(void **state)
{
	struct store *stores[] = { scene_claim(ROOMY, FOR_EVER), scene_claim(ROOMY, FOR_EVER) };

	(void)state;
	scene_run(stores[0], &the_shop, 0, 1000, 50);
	scene_run(stores[1], &the_shop, 403, 1000, 47);
	for (int i = 0; i < 2; i++) {
		struct recording *segment = scene_segment(&the_shop, 1000, 1008);

		scene_add_stall(segment, 1001 + 0.001 * i, 1002, false);
		scene_add_exit(segment, SCENE_PID, 1007 + 0.1 * i);
		scene_write(stores[i], segment);
	}
	/* It stops within a second, of which the other saw all. */
	scene_run(stores[0], &the_shop, 1008, 4000.4, 50);
	scene_run(stores[1], &the_shop, 1008, 4200, 47);
	for (int i = 0; i < 2; i++) {
		assert_holds_seconds(scene_read(ALL, ALL), 4200);
		assert_int_equal(scene_read(ALL, ALL)->events.count, 2);
		assert_holds_seconds(scene_read(200, 4100), 3900);
		assert_int_equal(store_upkeep(stores[0]) ?: store_upkeep(stores[1]), 0);
	}
}

static void a_service_that_watches_fewer_processes_hides_nothing(void **state)
{
	struct store *narrow = scene_claim(ROOMY, FOR_EVER), *wide = scene_claim(ROOMY, FOR_EVER);
	struct recording *segment = scene_segment(&the_shop, 10, 18);

	(void)state;
	scene_run(narrow, &the_shop, 0, 40, 8);
	scene_act(segment, &(struct actor){ "shop", SCENE_PID + 1 });
	scene_write(wide, segment);
	assert_int_equal(requests_in(scene_read(ALL, ALL), NULL), 48 * REQUESTS_A_SECOND);
	assert_int_equal(recording_total_weight(scene_read(ALL, ALL), 0), 48 * TICKS_A_SECOND);
}

static void a_job_every_minute_hides_no_errors(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	const struct recording *recording;

	(void)state;
	for (uint32_t minute = 0; minute < 1440; minute++) {
		struct recording *segment =
			scene_segment(&(struct actor){ "job", 1000 + minute, true }, 60 * minute,
				      60 * minute + 1);
		char pid[16];

		snprintf(pid, sizeof(pid), "%u", 1000 + minute);
		for (enum metric_id metric = 0; metric < METRIC_COUNT; metric++)
			if (metric_catalog[metric].is_reading && metric_is_of_process(metric))
				metrics_set(&segment->metrics, SERIES(metric, "job", pid), 0);
		scene_add_exit(segment, 1000 + minute, 60 * minute + 1);
		scene_write(store, segment);
	}
	scene_run(store, &(struct actor){ "shop", SCENE_PID, .status = "500" }, DAY_SECONDS,
		  DAY_SECONDS + 8, 8);
	assert_int_equal(store_upkeep(store), 0);
	recording = scene_read(ALL, ALL);
	assert_int_equal(requests_in(recording, "500"), 8 * REQUESTS_A_SECOND);
	assert_int_equal(recording->events.count, 1440);
	assert_int_equal(recording_covered_time(recording, "job", 0), 1440 * SECOND);
}

static void a_pid_that_is_used_again_keeps_its_service(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	struct recording *recording;

	(void)state;
	scene_run(store, &the_shop, 0, 10, 10);
	scene_run(store, &(struct actor){ "job", SCENE_PID }, 20, 25, 10);
	scene_run(store, &the_shop, 400, 410, 10);
	assert_int_equal(store_upkeep(store), 0);
	scene_delete(store, LEVEL_SEGMENT, 300);
	assert_int_equal(history_read(scene_directory, &(struct history_query){ .service = "job" },
				      &recording, &error),
			 0);
	assert_holds_seconds(recording, 5);
	recording_free(recording);
}

static void the_live_view_counts_what_is_being_written_once(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	struct recording *unwritten = scene_segment(&the_shop, 16, 27), *recording;

	(void)state;
	scene_run(store, &the_shop, 0, 24, 8);
	assert_int_equal(
		history_read_live(&(struct history_place){ store->history_fd, store->number },
				  unwritten, &(struct history_query){ 0 }, &recording, &error),
		0);
	assert_holds_seconds(recording, 27);
	recording_free(recording);
	recording_free(unwritten);
}

static bool cancel_at_third(void *asked)
{
	return ++*(int *)asked == 3;
}

/* As the upkeep may do at any moment of a query. */
static bool summarise_and_delete(void *store)
{
	assert_int_equal(store_upkeep(store), 0);
	scene_delete(store, LEVEL_SEGMENT, 600);
	return false;
}

static void a_query_can_be_cancelled_and_outlives_deletions(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	struct recording *recording;
	int asked = 0;

	(void)state;
	scene_run(store, &the_shop, 0, 700, 50);
	assert_int_equal(
		history_read(scene_directory,
			     &(struct history_query){ .is_cancelled = cancel_at_third, &asked },
			     &recording, &error),
		-ECANCELED);
	assert_int_equal(asked, 3);
	assert_int_equal(
		history_read(scene_directory,
			     &(struct history_query){ .is_cancelled = summarise_and_delete, store },
			     &recording, &error),
		0);
	assert_holds_seconds(recording, 700);
	recording_free(recording);
}

static void services_that_have_ended_are_listed(void **state)
{
	struct store *store = scene_claim(ROOMY, FOR_EVER);
	struct recording *segment = scene_segment(&(struct actor){ "job", 7 }, 7200, 7201);
	struct service_list list;
	struct strings names;

	(void)state;
	scene_run(store, &the_shop, 0, 8, 8);
	assert_int_equal(service_list_open(&list, store->fd), 0);
	assert_int_equal(service_list_update(&list, segment, DAY), 0);
	strings_init(&names);
	assert_int_equal(service_list_read(store->history_fd, scene_time(3600), &names), 0);
	assert_int_equal(strings_count(&names), 2);
	assert_int_equal(
		service_list_read(store->history_fd, history_oldest(store->history_fd), &names), 0);
	assert_string_equal(strings_text(&names, 1), "job");
	assert_string_equal(strings_text(&names, 2), "shop");
	strings_free(&names);
	service_list_close(&list);
	recording_free(segment);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scene_set_up, scene_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_range_cuts_segments),
		TEST(time_that_was_not_watched_is_a_gap),
		TEST(segments_that_could_not_be_written_are_a_loss),
		TEST(a_damaged_segment_is_a_loss_and_a_damaged_summary_is_none),
		TEST(summaries_keep_every_count_and_event),
		TEST(the_size_limit_takes_detail_before_history),
		TEST(age_is_time_that_passed_and_not_a_step_of_the_clock),
		TEST(a_range_inside_a_stall_has_all_of_it),
		TEST(a_stall_whose_end_was_not_seen_is_not_ongoing),
		TEST(a_service_that_measures_less_hides_nothing),
		TEST(what_two_services_saw_counts_once),
		TEST(a_service_that_watches_fewer_processes_hides_nothing),
		TEST(a_job_every_minute_hides_no_errors),
		TEST(a_pid_that_is_used_again_keeps_its_service),
		TEST(the_live_view_counts_what_is_being_written_once),
		TEST(a_query_can_be_cancelled_and_outlives_deletions),
		TEST(services_that_have_ended_are_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
