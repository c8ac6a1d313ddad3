/* The .nodeprof file, and the parts of the model that history rests on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "files/formats.h"
#include "format/gzip.h"
#include "format/history/recording_file.h"
#include "format/history/segment_lines.h"
#include "model/merge.h"
#include "model/rare_stacks.h"
#include "seeded.h"
#include "shop_recording.h"

#undef fail
#include <cmocka.h>

static struct error error;

struct bytes {
	char *start;
	size_t size;
};

static struct bytes written_as(const char *extension, const struct recording *recording)
{
	struct bytes bytes;
	FILE *out = open_memstream(&bytes.start, &bytes.size);

	assert_int_equal(format_for_path(extension, NULL)
				 ->write(out, recording, &(struct write_options){ 0 }, &error),
			 0);
	fclose(out);
	return bytes;
}

static struct bytes unpacked_shop(void)
{
	struct recording *shop = shop_recording();
	struct bytes packed = written_as(".nodeprof", shop), plain;

	assert_int_equal(
		gzip_unpack(packed.start, packed.size, MIB, &plain.start, &plain.size, &error), 0);
	free(packed.start);
	recording_free(shop);
	return plain;
}

static void a_recording_comes_back_whole(void **state)
{
	const struct field fields[] = { TEXT_FIELD("kind", HOSTILE_NAME),
					INTEGER_FIELD("status", -3),
					DURATION_FIELD("wait_seconds", 7),
					BOOLEAN_FIELD("failed", true) };
	const char *extensions[] = { ".folded", ".prom", ".jsonl", ".cpuprofile", ".nodeprof" };
	struct recording *shop = shop_recording(), *back;
	struct bytes file;

	(void)state;
	recording_add_event(shop, &(struct event){ "novel", SHOP_START + 9 * SECOND, 5, SHOP_PID, 1,
						   2, 4, fields });
	recording_add_note(shop, "A note.");
	recording_add_watch(shop, SHOP_PID, "shop",
			    (struct span){ SHOP_START + 1, SHOP_START + SECOND });
	coverage_add_loss(&shop->coverage, &(struct loss){ LOSS_UNREADABLE, { 5, 6 }, 7 });
	shop->coverage.asked = (struct span){ 3, 4 };
	for (enum metric_id metric = 0; metric < METRIC_COUNT; metric++) {
		struct series_name name = { metric, "every" };

		for (size_t i = 0; metric_catalog[metric].labels[i]; i++)
			name.labels[i] = metric_catalog[metric].labels[i];
		if (metric_catalog[metric].type == METRIC_HISTOGRAM)
			metrics_observe(&shop->metrics, &name,
					&(struct observations){ 90, 3, 1234567, 777777 });
		else
			(metric_catalog[metric].is_reading ? metrics_set : metrics_add)(
				&shop->metrics, &name, metric + 0.1);
	}
	file = written_as(".nodeprof", shop);
	assert_int_equal(format_parse("file", file.start, file.size, &back, &error), 0);

	array_for_each(extension, extensions) {
		struct bytes expected = written_as(*extension, shop),
			     actual = written_as(*extension, back);

		assert_int_equal(actual.size, expected.size);
		assert_memory_equal(actual.start, expected.start, expected.size);
		free(expected.start);
		free(actual.start);
	}
	assert_int_equal(back->ticks.count, shop->ticks.count);
	assert_memory_equal(back->ticks.items, shop->ticks.items,
			    shop->ticks.count * sizeof(struct tick));
	assert_int_equal(back->metrics.timeline.points.count, shop->metrics.timeline.points.count);
	table_for_each(const struct point, point, &shop->metrics.timeline.points)
		assert_memory_equal(table_find(&back->metrics.timeline.points, &point->key), point,
				    sizeof(*point));
	assert_string_equal(back->notes.items[0], "A note.");
	assert_int_equal(recording_covered_time(back, "shop", SHOP_PID), SECOND - 1);
	assert_int_equal(coverage_lost_segments(&back->coverage, LOSS_UNREADABLE), 7);
	assert_int_equal(back->coverage.asked.end, 4);
	free(file.start);
	recording_free(shop);
	recording_free(back);
}

static void what_a_later_release_adds_is_skipped_and_counted(void **state)
{
	struct bytes file = unpacked_shop();
	struct recording *back;

	(void)state;
	*(char *)memmem(file.start, file.size, "nodejs_gc_duration", 18) = 'x';
	assert_int_equal(format_parse("file", file.start, file.size, &back, &error), 0);
	assert_int_equal(recording_file_skipped(back), 1);
	assert_non_null(strstr(back->notes.items[0], "newer nodeprof"));
	assert_true(metrics_has(&back->metrics, SERIES(METRIC_HTTP_SERVER_DURATION, "shop")));
	recording_free(back);
	free(file.start);
}

static void a_later_version_is_refused(void **state)
{
	char lines[] = "{\"record\":\"segment\",\"version\":2}\n";
	struct recording *back = recording_new();
	struct bytes file = unpacked_shop();

	(void)state;
	assert_int_equal(segment_lines_read(lines, back, &error), -EPROTONOSUPPORT);
	recording_free(back);
	/* Two bytes lead the magic, and one the version. */
	file.start[2 + strlen(RECORDING_FILE_MAGIC) + 1]++;
	assert_int_equal(format_parse("file", file.start, file.size, &back, &error),
			 -EPROTONOSUPPORT);
	assert_non_null(strstr(error.message, "version 3"));
	free(file.start);
}

static void watches_join_in_any_order(void **state)
{
	(void)state;
	for (int round = 0; round < 200; round++) {
		struct coverage coverage = { 0 };
		bool is_watched[3][60] = { 0 };
		uint64_t by_process = 0, by_any = 0, in_gaps = 0;
		span_list gaps;

		for (int i = 0; i < 12; i++) {
			uint64_t pid = 1 + random_below(2), from = random_below(50),
				 until = from + random_below(10);

			coverage_add_watch(
				&coverage,
				&(struct watch){ pid, "a", { from * SECOND, until * SECOND } });
			memset(&is_watched[pid][from], true, until - from);
		}
		for (int second = 0; second < 60; second++) {
			by_process += is_watched[1][second] + is_watched[2][second];
			by_any += is_watched[1][second] || is_watched[2][second];
		}
		assert_int_equal(
			coverage_gaps(&coverage, "a", 0, (struct span){ 0, 60 * SECOND }, 0, &gaps),
			0);
		vec_for_each(gap, &gaps)
			in_gaps += span_length(*gap);
		assert_int_equal(coverage_process_time(&coverage, NULL, 0), by_process * SECOND);
		assert_int_equal(in_gaps, (60 - by_any) * SECOND);
		vec_free(&gaps);
		coverage_free(&coverage);
	}
}

static void a_crowded_timeline_keeps_its_steps_and_its_counts(void **state)
{
	struct timeline timeline;
	uint64_t count = 0;

	(void)state;
	timeline_init(&timeline);
	timeline.step = SECOND;
	for (uint64_t second = 0; second < 300; second++)
		for (uint32_t series = 0; series < 30 * 5; series++)
			for (uint32_t bucket = 100; bucket < 112; bucket++)
				timeline_add(&timeline,
					     &(struct point){ { second * SECOND, series, bucket },
							      .count = 1 });
	table_for_each(const struct point, point, &timeline.points)
		count += point->count;
	assert_int_equal(timeline.step, SECOND);
	assert_int_equal(timeline.bucket_width, 2);
	assert_int_equal(count, 300 * 30 * 5 * 12);
	timeline_free(&timeline);

	for (uint64_t duration = 200 * SECOND; duration < SECOND * 86400 * 365;
	     duration += duration / 7)
		assert_in_range(duration / timeline_step_for(duration), ENOUGH_STEPS, 1000);
}

static uint64_t self_weight(const struct recording *recording, const char *name)
{
	uint64_t total = 0;

	table_for_each(const struct sample, sample, &recording->samples)
		if (strcmp(stacks_frame(&recording->stacks, sample->key.stack).name, name) == 0)
			total += sample->weight;
	return total;
}

static void rare_stacks_are_shortened_and_weights_stay(void **state)
{
	struct recording *recording = recording_new();
	uint32_t quiet = STACK_EMPTY, depth = 0;

	(void)state;
	recording_add_profile(recording, &(struct profile){ "cpu" });
	recording_add_process(recording, &(struct process){ 1, "busy", "" });
	recording_add_process(recording, &(struct process){ 2, "quiet", "" });
	for (int i = 0; i < 2000; i++) {
		uint32_t stack = STACK_EMPTY;

		for (int frame = 0; frame < 20; frame++)
			stack = shop_call(recording, stack, "walk", "/a.js", 3 + random_below(3));
		stack = shop_call(recording, stack, i % 4 ? "copy" : "hash", NULL, 0);
		recording_add_sample(recording, &(struct sample_key){ .pid = 1, .stack = stack },
				     100);
	}
	for (int frame = 0; frame < 10; frame++)
		quiet = shop_call(recording, quiet, "tick", "/b.js", 3);
	recording_add_sample(recording, &(struct sample_key){ .pid = 2, .stack = quiet }, 1);

	assert_int_equal(rare_stacks_shorten(recording, 4000), 0);
	assert_in_range(stacks_count(&recording->stacks), 400, 4000);
	assert_int_equal(self_weight(recording, "hash"), 50000);
	assert_int_equal(self_weight(recording, "copy"), 150000);
	table_for_each(const struct sample, sample, &recording->samples)
		for (quiet = sample->key.stack; quiet && sample->key.pid == 2; depth++)
			quiet = stacks_node(&recording->stacks, quiet)->caller;
	assert_int_equal(depth, 10);
	recording_free(recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_recording_comes_back_whole),
		cmocka_unit_test(what_a_later_release_adds_is_skipped_and_counted),
		cmocka_unit_test(a_later_version_is_refused),
		cmocka_unit_test(watches_join_in_any_order),
		cmocka_unit_test(a_crowded_timeline_keeps_its_steps_and_its_counts),
		cmocka_unit_test(rare_stacks_are_shortened_and_weights_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
