/* Random recordings through every format that can be read, and through merging. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "files/formats.h"
#include "format/input.h"
#include "model/merge.h"
#include "unit/seeded.h"
#include "unit/shop_recording.h"

#define ROUNDS 60
#define PERIOD (10 * MILLISECOND)

static uint32_t random_stack(struct recording *recording)
{
	static const char *const names[] = {
		"f",
		"get size",
		NAME_ANONYMOUS,
		"#hidden",
		"50%",
		"naïve😀",
		"</script>;\"\\\n\033[31m",
	};
	static const char *const files[] = { "/srv/a.js", "/srv/my app/b;c.ts", "node:fs" };
	static const struct frame natives[] = {
		{ "uv_run", "/usr/bin/node" },
		{ "operator new(unsigned long)" },
		{ "tcp_sendmsg", .kind = FRAME_KERNEL },
		{ "[libc.so.6+0x12]", .kind = FRAME_UNNAMED },
		{ "RegExp: a;b", .kind = FRAME_REGEXP },
	};
	struct frame frame = { "start", "/srv/main.js", 1, 1, 2, FRAME_JS, TIER_INTERPRETER };
	uint32_t stack = stacks_push(&recording->stacks, STACK_EMPTY, &frame);

	for (int depth = (int)random_below(6); depth; depth--) {
		bool inlined = frame.kind == FRAME_JS && !random_below(3);

		if (!inlined && !random_below(3))
			frame = random_of(natives);
		else
			frame = (struct frame){ random_of(names),
						random_of(files),
						1 + random_below(2),
						5,
						random_below(4),
						FRAME_JS,
						inlined ? frame.tier : random_below(TIER_COUNT),
						inlined };
		stack = stacks_push(&recording->stacks, stack, &frame);
	}
	return stack;
}

static void add_random_events(struct recording *recording, uint32_t pid, uint64_t time)
{
	struct field fields[] = { TEXT_FIELD("kind", "a\"b"), INTEGER_FIELD("result", -2),
				  DURATION_FIELD("wait_seconds", random_below(3 * SECOND)),
				  BOOLEAN_FIELD("reused", true) };
	struct delayed_request delayed = { "GET", "/users/:id", random_below(SECOND) };
	struct stall stall = { random_below(1000),
			       random_below(STALL_CAUSE_COUNT),
			       random_below(2),
			       random_below(2),
			       .saturated = random_below(2),
			       "main",
			       "PUT",
			       "/",
			       9,
			       1,
			       &delayed };
	struct event event = { "fs",
			       time,
			       random_below(MILLISECOND),
			       pid,
			       7,
			       random_stack(recording),
			       ARRAY_SIZE(fields),
			       fields };

	assert_int_equal(recording_add_event(recording, &event), 0);
	event.name = "stall";
	event.time += MILLISECOND;
	event.stall = &stall;
	assert_int_equal(recording_add_event(recording, &event), 0);
}

/* One tick every period, with both processes and both profiles among them. */
static struct recording *random_recording(void)
{
	static const char *const threads[] = { "main", "worker-1", "libuv-pool", "my;thread" };
	static const char *const routes[] = { "", "GET /users/:id" };
	struct recording *recording = recording_new();
	uint32_t count = 4 + random_below(60);

	recording->start = recording->end = SHOP_START;
	recording_add_profile(recording, &(struct profile){ "cpu", UNIT_SAMPLES, PERIOD });
	recording_add_profile(recording, &(struct profile){ "offcpu", UNIT_MICROSECONDS });
	recording_add_process(recording, &(struct process){ 10, "api", "20.1.0" });
	recording_add_process(recording, &(struct process){ 11, "worker", "22.0.0" });
	for (uint32_t i = 0; i < count; i++, recording->end += PERIOD) {
		struct sample_key key = {
			i / 2 % 2, 10 + i % 2,
			recording_intern(recording, i % 2 ? "main" : random_of(threads)),
			recording_intern(recording, random_of(routes)), random_stack(recording)
		};
		uint32_t weight = key.profile ? 1 + random_below(5000) : 1;
		int sample = recording_add_sample(recording, &key, weight);

		recording_add_tick(recording, &(struct tick){ recording->end, sample, weight });
		add_random_events(recording, key.pid, recording->end + MILLISECOND);
	}
	return recording;
}

static char *written_as(const char *extension, const struct recording *recording, size_t *size)
{
	char *bytes;
	FILE *out = open_memstream(&bytes, size);

	assert_int_equal(format_for_path(extension, NULL)->write(out, recording, NULL, NULL), 0);
	fclose(out);
	return bytes;
}

static struct recording *through(const char *extension, const struct recording *recording)
{
	struct error error = { "" };
	struct recording *copy;
	size_t size;
	char *bytes = written_as(extension, recording, &size);

	format_parse(extension, bytes, size, &copy, &error);
	assert_string_equal(error.message, "");
	free(bytes);
	return copy;
}

static void assert_same_as(const char *extension, const struct recording *a,
			   const struct recording *b)
{
	size_t a_size, b_size;
	char *a_text = written_as(extension, a, &a_size),
	     *b_text = written_as(extension, b, &b_size);

	assert_true(a_size > 0);
	assert_string_equal(a_text, b_text);
	free(a_text);
	free(b_text);
}

static void assert_same_stack(const struct stacks *a, uint32_t a_stack, const struct stacks *b,
			      uint32_t b_stack)
{
	for (; a_stack && b_stack;
	     a_stack = stacks_node(a, a_stack)->caller, b_stack = stacks_node(b, b_stack)->caller) {
		struct frame x = stacks_frame(a, a_stack), y = stacks_frame(b, b_stack);

		assert_string_equal(x.name, y.name);
		assert_string_equal(x.file, y.file);
		assert_true(x.line == y.line && x.function_line == y.function_line &&
			    x.function_column == y.function_column);
		assert_true(x.kind == y.kind && x.tier == y.tier && x.inlined == y.inlined);
	}
	assert_int_equal(a_stack, b_stack);
}

/* Every weight is in a tick, so this compares all. */
static void assert_same_ticks(const struct recording *a, const struct recording *b)
{
	assert_int_equal(a->ticks.count, b->ticks.count);
	assert_int_equal(a->samples.count, b->samples.count);
	for (size_t i = 0; i < a->ticks.count; i++) {
		const struct tick *x = &a->ticks.items[i], *y = &b->ticks.items[i];
		const struct sample *s = table_at(&a->samples, x->sample);
		const struct sample *t = table_at(&b->samples, y->sample);

		assert_true(x->time == y->time && x->weight == y->weight && s->weight == t->weight);
		assert_true(s->key.profile == t->key.profile && s->key.pid == t->key.pid);
		assert_string_equal(recording_text(a, s->key.thread),
				    recording_text(b, t->key.thread));
		assert_string_equal(recording_text(a, s->key.route),
				    recording_text(b, t->key.route));
		assert_same_stack(&a->stacks, s->key.stack, &b->stacks, t->key.stack);
	}
	assert_true(a->start == b->start && a->end == b->end);
}

static void stacks_survive_every_format(void **state)
{
	static const char *const extensions[] = { ".folded", ".pb.gz", ".cpuprofile" };

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct recording *recording = random_recording();

		array_for_each(extension, extensions) {
			struct recording *copy = through(*extension, recording);

			assert_same_as(".folded", recording, copy);
			recording_free(copy);
		}
		recording_free(recording);
	}
}

static void pprof_keeps_all_about_stacks_and_jsonl_about_events(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct recording *recording = random_recording();
		struct recording *stacks = through(".pprof", recording);
		struct recording *events = through(".jsonl", recording);

		assert_same_ticks(recording, stacks);
		assert_int_equal(stacks->profiles.items[0].period_ns, PERIOD);
		assert_int_equal(stacks->profiles.items[1].unit, UNIT_MICROSECONDS);
		assert_string_equal(recording_find_process(stacks, 11)->version, "22.0.0");
		assert_same_as(".jsonl", recording, events);
		recording_free(recording);
		recording_free(stacks);
		recording_free(events);
	}
}

static void an_idle_recording_is_valid(void **state)
{
	static const char *const extensions[] = { ".pb.gz", ".cpuprofile" };
	struct recording *recording = recording_new();

	(void)state;
	array_for_each(extension, extensions) {
		struct recording *copy = through(*extension, recording);

		assert_int_equal(copy->samples.count, 0);
		assert_string_equal(copy->profiles.items[0].event, "cpu");
		recording_free(copy);
	}
	recording_free(recording);
}

static struct recording *merged(const struct recording *from, struct merge_filter first,
				struct merge_filter second)
{
	struct recording *into = recording_new();

	assert_int_equal(recording_merge(into, from, &first, NULL), 0);
	assert_int_equal(recording_merge(into, from, &second, NULL), 0);
	recording_sort(into);
	return into;
}

static void parts_merge_to_the_whole(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct recording *whole = random_recording();
		uint64_t cut = whole->start + PERIOD * (1 + random_below(whole->ticks.count - 1));
		struct recording *parts[] = {
			merged(whole, (struct merge_filter){ .until = cut },
			       (struct merge_filter){ .since = cut }),
			merged(whole, (struct merge_filter){ .service = "api" },
			       (struct merge_filter){ .service = "worker" }),
		};

		array_for_each(part, parts) {
			assert_same_ticks(whole, *part);
			assert_same_as(".jsonl", whole, *part);
			recording_free(*part);
		}
		recording_free(whole);
	}
}

static void a_range_cuts_stacks_and_metrics(void **state)
{
	struct recording *shop = shop_recording(), *part = recording_new();
	struct observations pause = one_observation(MILLISECOND);
	struct histogram sum;

	(void)state;
	for (uint64_t second = 0; second < 10; second++) {
		shop->metrics.now = SHOP_START + second * SECOND;
		metrics_observe(&shop->metrics, SERIES(METRIC_GC_DURATION, "x", "minor"), &pause);
	}
	assert_int_equal(recording_merge(part, shop,
					 &(struct merge_filter){ SHOP_START + 4 * SECOND,
								 SHOP_START + 7 * SECOND },
					 NULL),
			 0);
	assert_int_equal(recording_total_weight(part, 0), 200);
	assert_int_equal(part->end - part->start, 3 * SECOND);
	metrics_sum_histograms(&part->metrics, SERIES(METRIC_GC_DURATION, "x"), &sum);
	assert_int_equal(sum.count, 3);
	recording_free(shop);
	recording_free(part);
}

static struct recording *one_sample(enum weight_unit unit, uint64_t period_ns, uint64_t weight)
{
	struct recording *recording = recording_new();

	recording_add_profile(recording, &(struct profile){ "cpu", unit, period_ns });
	recording_add_sample(recording, &(struct sample_key){ 0 }, weight);
	return recording;
}

static void unlike_rates_become_time(void **state)
{
	struct recording *sum = one_sample(UNIT_SAMPLES, 10 * MILLISECOND, 3);
	struct recording *fast = one_sample(UNIT_SAMPLES, MILLISECOND, 5);
	struct recording *unknown = one_sample(UNIT_SAMPLES, 0, 5);

	(void)state;
	assert_int_equal(recording_merge(sum, fast, NULL, NULL), 0);
	assert_int_equal(sum->profiles.items[0].unit, UNIT_MICROSECONDS);
	assert_int_equal(recording_total_weight(sum, 0), 35000);
	assert_int_equal(recording_merge(sum, unknown, NULL, NULL), -EINVAL);
	recording_free(sum);
	recording_free(fast);
	recording_free(unknown);
}

static void a_stack_past_the_limit_is_refused(void **state)
{
	static char line[2 * (MAX_INPUT_DEPTH + 1) + 1];
	struct recording *recording;
	struct error error;

	(void)state;
	for (size_t i = 0; i < sizeof(line); i++)
		line[i] = i % 2 ? ';' : '1';
	line[sizeof(line) - 2] = ' ';
	assert_int_equal(format_parse("deep", line, sizeof(line), &recording, &error), -EFBIG);
	assert_non_null(strstr(error.message, "deeper than 16384"));
	assert_int_equal(format_parse("deep", line + 2, sizeof(line) - 2, &recording, &error), 0);
	recording_free(recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_survive_every_format),
		cmocka_unit_test(pprof_keeps_all_about_stacks_and_jsonl_about_events),
		cmocka_unit_test(an_idle_recording_is_valid),
		cmocka_unit_test(parts_merge_to_the_whole),
		cmocka_unit_test(a_range_cuts_stacks_and_metrics),
		cmocka_unit_test(unlike_rates_become_time),
		cmocka_unit_test(a_stack_past_the_limit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
