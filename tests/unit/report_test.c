#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "report/terminal/report.h"
#include "report/words.h"
#include "shop_recording.h"

#undef fail
#include <cmocka.h>

static struct recording *recording;
static char *text;

static int set_up(void **state)
{
	(void)state;
	recording = shop_recording();
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	recording_free(recording);
	free(text);
	text = NULL;
	return 0;
}

static const char *report(void)
{
	size_t size;
	FILE *out;

	free(text);
	out = open_memstream(&text, &size);
	assert_int_equal(report_write(out, recording), 0);
	fclose(out);
	return text;
}

static void says(const char *part)
{
	if (!strstr(report(), part))
		fail_msg("'%s' is not in:\n%s", part, text);
}

static void omits(const char *part)
{
	if (strstr(report(), part))
		fail_msg("'%s' is in:\n%s", part, text);
}

static void observe(const struct series_name *name, uint64_t ns, uint64_t count)
{
	struct observations all = { histogram_bucket(ns), count, count * ns, ns };

	assert_int_equal(metrics_observe(&recording->metrics, name, &all), 0);
}

static void add_stall(const struct stall *stall, uint64_t ns, uint32_t stack)
{
	struct event event = { "stall", SHOP_START, ns, SHOP_PID, SHOP_PID, stack, .stall = stall };

	assert_int_equal(recording_add_event(recording, &event), 0);
}

static void weigh(const char *event, enum weight_unit unit, uint32_t stack, uint64_t weight)
{
	struct profile profile = { event, unit };
	struct sample_key key = { recording_add_profile(recording, &profile), .stack = stack };

	assert_true(recording_add_sample(recording, &key, weight) >= 0);
}

static void leads_with_the_stall_counted_once(void **state)
{
	(void)state;
	says("shop (pid 4242, Node 22.1.0), 10 s, using 50% of a CPU\n\n"
	     "Event loop blocked once, 1.0 s in all (10% of 10 s)\n"
	     "  longest 1.0 s, on CPU in median /srv/app/stats.js:9, handling GET /report/:id\n"
	     "  it delayed 41 requests, by up to 990 ms\n");
}

static void sums_functions_routes_and_histograms(void **state)
{
	(void)state;
	says(" 60.0%   60.0%  render /srv/app/view.js:22  (turbofan 67%, interpreter 33%)\n");
	says(" 20.0%   20.0%  walk /srv/app/tree.js:5");
	says(" 20.0%   20.0%  Builtins_StringAdd\n");
	says(" 60.0%  GET /users/:id\n   20.0%  GET /report/:id\n   20.0%  not attributed");
	says("1,000   2.0 ms   2.0 ms   2.0 ms    2.0 s  GET /users/:id 200\n");
	says("GC pauses: 0.5% of the time");
	says("3 samples lost.");
	assert_string_equal(
		strstr(report(), "nodeprof's own"),
		"nodeprof's own cost: 25 ms of CPU time, 0.50% of the 5.0 s that the target used.\n");
	omits("Network");
	omits("requests made");
}

static void names_the_application_line_behind_a_library(void **state)
{
	uint32_t own = shop_call(recording, STACK_EMPTY, "login", "/srv/app/auth.js", 12);
	uint32_t library = shop_call(recording, own, "execSync", "node:child_process", 900);

	(void)state;
	add_stall(
		&(struct stall){
			.id = 2, .cause = STALL_BLOCKED, .ongoing = true, .thread = "main" },
		3 * SECOND, shop_call(recording, library, "epoll_wait", NULL, 0));
	says("blocked 2 times, 4.0 s in all (40% of 10 s), and is still blocked\n"
	     "  longest at least 3.0 s, asleep in a synchronous call in execSync node:child_process:900,"
	     " called from login /srv/app/auth.js:12\n");
	says("  also once, 1.0 s, on CPU in median");
}

static void blames_no_function_for_saturation(void **state)
{
	(void)state;
	add_stall(&(struct stall){ .id = 2, .saturated = true, .thread = "worker-1" }, 2 * SECOND,
		  shop_call(recording, STACK_EMPTY, "innocent", "/a.js", 3));
	omits("worker-1");
	add_stall(
		&(struct stall){
			.id = 3, .saturated = true, .thread = "worker-2", .delayed_count = 5 },
		2 * SECOND, STACK_EMPTY);
	says("Event loop of worker-2 saturated once, 2.0 s in all");
	says("Event loop blocked once");
	omits("innocent");
}

static void blames_no_function_for_losing_the_cpu(void **state)
{
	(void)state;
	for (uint64_t id = 2; id <= 3; id++)
		add_stall(&(struct stall){ .id = id, .cause = STALL_STARVED, .thread = "main" },
			  100 * MILLISECOND,
			  shop_call(recording, STACK_EMPTY, "innocent", "/a.js", 10 * id));
	says("  also 2 times, 200 ms in all, waiting for a CPU\n");
	omits("innocent");
}

static void weighs_every_second_of_the_loop_alike(void **state)
{
	struct metrics *metrics = &recording->metrics;

	(void)state;
	observe(SERIES(METRIC_LOOP_BLOCK, "shop", "main"), MILLISECOND, 1);
	says("busy 40% of the time");
	/* Ten more seconds, all busy: 14 of 20. Only the last reading covers just those. */
	for (int second = 10; second < 20; second++) {
		metrics->now = SHOP_START + second * SECOND;
		metrics_set(metrics, SERIES(METRIC_LOOP_UTILIZATION, "shop", "4242", "main"),
			    second == 19 ? 1 : 0.5);
	}
	says("busy 70% of the time");
}

static void each_rule_speaks_only_past_its_threshold(void **state)
{
	const char *findings[] = {
		"Garbage collection took 30% of the time",
		"GET /slow is slow: p50 ",
		"The peer [::1]:6379 is slow",
		"GET /slow failed 100 of 100 times, with 503",
		"Thread pool starved: work waited 4.0 s in all, and ran for 100 ms",
		"flaky /a.js:3 was deoptimised again and again: 5 times",
	};
	uint32_t flaky = shop_call(recording, STACK_EMPTY, "flaky", "/a.js", 3);

	(void)state;
	weigh("deopt", UNIT_COUNT, flaky, 4);
	observe(SERIES(METRIC_EVENT_DURATION, "shop", "pool", "fs run"), MILLISECOND, 100);
	omits("took");
	omits("slow");
	omits("starved");
	omits("again and again");

	weigh("deopt", UNIT_COUNT, flaky, 1);
	metrics_add(&recording->metrics, SERIES(METRIC_GC_TIME, "shop", "4242", "main"), 2.95);
	observe(SERIES(METRIC_HTTP_SERVER_DURATION, "shop", "GET", "/slow", "503", "http"), SECOND,
		100);
	observe(SERIES(METRIC_PEER_WAIT, "shop", "::1", "6379"), SECOND, 3);
	observe(SERIES(METRIC_EVENT_DURATION, "shop", "pool", "fs wait"), 40 * MILLISECOND, 100);
	array_for_each(finding, findings)
		says(*finding);
	assert_true(strstr(text, findings[0]) < strstr(text, findings[1]));
}

static void tells_of_a_death_with_the_memory_before_it(void **state)
{
	struct field fields[] = { INTEGER_FIELD("status", 0),
				  BOOLEAN_FIELD("out_of_memory", false) };
	struct event event = { "exit", SHOP_START, .pid = SHOP_PID, .field_count = 2,
			       .fields = fields };

	(void)state;
	recording_add_event(recording, &event);
	omits("its memory");
	fields[0] = TEXT_FIELD("signal", "SIGKILL");
	fields[1].number = true;
	recording_add_event(recording, &event);
	says("ran out of memory and was killed at 2026-03-01T10:15:00.000Z\n"
	     "  its memory went from 80 MB to 89 MB in the 9.0 s before\n\nEvent loop");
}

static bool is_not_by_thread(const struct series_name *name, void *context)
{
	(void)context;
	return name->metric != METRIC_GC_TIME;
}

/* As history of version 1 has them. */
static void judges_pauses_that_have_no_thread_by_the_average_one(void **state)
{
	struct metrics *metrics = &recording->metrics;

	(void)state;
	metrics_retain(metrics, is_not_by_thread, NULL);
	metrics_set(metrics, SERIES(METRIC_LOOP_UTILIZATION, "shop", "4242", "worker-1"), 0);
	observe(SERIES(METRIC_GC_DURATION, "shop", "major"), 1195 * MILLISECOND, 10);
	says("Garbage collection took 60% of the time of the average thread");
}

static void states_gaps_and_rates_by_the_time_watched(void **state)
{
	(void)state;
	recording_add_watch(recording, SHOP_PID, "shop",
			    (struct span){ SHOP_START, recording->end });
	recording->coverage.asked = (struct span){ SHOP_START - 90 * SECOND, recording->end };
	says("Node 22.1.0), 10 s, using 50% of a CPU");
	says("1,000 requests, 100 a second");
	says("Not measured: no process was watched for 90 s (90% of 100 s)");
	says("Not watched\n  any process, from 2026-03-01T10:13:30.000Z for 90 s\n");
	coverage_add_loss(
		&recording->coverage,
		&(struct loss){ LOSS_DROPPED, { SHOP_START - 20 * SECOND, SHOP_START }, 2 });
	says("Not measured: 2 segments of history could not be written");
}

static void gives_the_whole_length_of_a_stall_that_the_range_cuts(void **state)
{
	(void)state;
	recording->coverage.asked = (struct span){ SHOP_START + 5 * SECOND, recording->end };
	add_stall(&(struct stall){ .id = 2, .thread = "main", .end_unseen = true }, 30 * SECOND,
		  STACK_EMPTY);
	says(", 5.0 s in all (50% of 10 s)\n  longest at least 30 s");
	omits("still");
}

static void keeps_a_targets_text_harmless(void **state)
{
	uint32_t stack = shop_call(recording, STACK_EMPTY, HOSTILE_NAME, HOSTILE_NAME, 3);

	(void)state;
	weigh("cpu", UNIT_SAMPLES, stack, 1000);
	weigh(HOSTILE_NAME, UNIT_COUNT, stack, 1);
	add_stall(&(struct stall){ .id = 2, .thread = HOSTILE_NAME, .route = HOSTILE_NAME }, SECOND,
		  stack);
	observe(SERIES(METRIC_PEER_WAIT, "shop", HOSTILE_NAME, HOSTILE_NAME), SECOND, 1);
	recording_add_note(recording, HOSTILE_NAME);
	says(";\"\\%0A%1B[31m%FF");
	assert_null(strpbrk(text, "\033\xff"));
}

static void reads_well_with_stacks_alone(void **state)
{
	(void)state;
	recording_free(recording);
	recording = recording_new();
	says("Profile\n\nNot measured: no Node.js process was watched in this recording\n");
	omits("Nothing stands out");
	weigh("cpu", UNIT_SAMPLES, shop_call(recording, STACK_EMPTY, "memcpy", NULL, 0), 7);
	says("Nothing stands out in what was measured.\n  stalls and requests were not measured\n");
	says("Only 7 samples, too few for shares:\n       7  memcpy\n");
	omits("100.0%");
	weigh("cpu", UNIT_SAMPLES, shop_call(recording, STACK_EMPTY, "memcpy", NULL, 0), 13);
	says("Hottest functions: 20 samples\n");
	says("100.0%  100.0%  memcpy\n");
	omits("lost");
	omits("cost");
	omits("route");
}

static void spells_numbers(void **state)
{
	(void)state;
	assert_string_equal(count_words(1002003).text, "1,002,003");
	assert_string_equal(percent_words(0.0004).text, "<0.1%");
	assert_string_equal(percent_words(0.0999).text, "10%");
	assert_string_equal(bytes_words(999999).text, "1.0 MB");
	assert_string_equal(plural_words(2, "process").text, "2 processes");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(leads_with_the_stall_counted_once),
		TEST(sums_functions_routes_and_histograms),
		TEST(names_the_application_line_behind_a_library),
		TEST(blames_no_function_for_saturation),
		TEST(blames_no_function_for_losing_the_cpu),
		TEST(weighs_every_second_of_the_loop_alike),
		TEST(each_rule_speaks_only_past_its_threshold),
		TEST(tells_of_a_death_with_the_memory_before_it),
		TEST(judges_pauses_that_have_no_thread_by_the_average_one),
		TEST(states_gaps_and_rates_by_the_time_watched),
		TEST(gives_the_whole_length_of_a_stall_that_the_range_cuts),
		TEST(keeps_a_targets_text_harmless),
		TEST(reads_well_with_stacks_alone),
		TEST(spells_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
