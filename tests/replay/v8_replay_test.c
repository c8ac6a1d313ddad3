/* Naming from memory that was recorded from each Node version. V8's own stack trace is the truth.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "replay/recording.h"

#define TEXT_SIZE 8192
#define RECORDED_VERSIONS 6

struct replay {
	struct v8_recording recording;
	struct v8_layout layout;
	struct v8_namer *namer;
	VEC(struct v8_sample) samples;
	char expected[TEXT_SIZE];
};

static void renew_namer(struct replay *replay)
{
	v8_namer_free(replay->namer);
	replay->namer = v8_namer_new(&replay->recording.memory, &replay->layout,
				     &replay->recording.tables, (struct v8_map_source){});
	assert_non_null(replay->namer);
}

static void for_each_recording(void (*check)(struct replay *replay))
{
	glob_t paths;

	assert_int_equal(glob(RECORDING_DIRECTORY "/*.gz", 0, NULL, &paths), 0);
	assert_true(paths.gl_pathc >= RECORDED_VERSIONS);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		struct replay replay = {};
		FILE *expected = fmemopen(replay.expected, TEXT_SIZE, "w");

		assert_true(v8_recording_load(&replay.recording, paths.gl_pathv[i]));
		assert_int_equal(
			v8_layout_derive(&replay.recording.constants, &replay.layout, NULL), 0);
		vec_for_each(text, &replay.recording.expected)
			fprintf(expected, "%s\n", *text);
		fclose(expected);
		vec_for_each(site, &replay.recording.sites)
			assert_true(vec_push(
				&replay.samples,
				v8_recording_sample(&replay.recording, &replay.layout, site)));
		renew_namer(&replay);
		print_message("%s\n", paths.gl_pathv[i]);
		check(&replay);
		v8_namer_free(replay.namer);
		vec_free(&replay.samples);
		v8_recording_free(&replay.recording);
	}
	globfree(&paths);
}

/* The whole stack, a frame on each line, as the workload prints it. */
static const char *name_stack(struct replay *replay)
{
	static char text[TEXT_SIZE];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct frame frames[MAX_RECORDED_FRAMES];

	for (size_t i = 0; i < replay->samples.count; i++) {
		size_t count =
			v8_recording_name(replay->namer, &replay->samples.items[i],
					  replay->recording.sites.items[i].is_generated, frames);

		for (const struct frame *frame = frames; frame < frames + count; frame++) {
			fputs(frame->name, out);
			if (frame->kind == FRAME_JS)
				fprintf(out, " %s %u %u %s%s", frame->file, frame->function_line,
					frame->line, tier_name(frame->tier),
					frame->inlined ? " inlined" : "");
			fputc('\n', out);
		}
	}
	fclose(out);
	return text;
}

static void wait_a_second(struct replay *replay)
{
	vec_for_each(sample, &replay->samples)
		sample->time += SECOND;
}

static void check_whole_stack(struct replay *replay)
{
	assert_string_equal(name_stack(replay), replay->expected);
	assert_int_equal(v8_namer_ability(replay->namer), V8_NAMES_EVERYTHING);
}

static void check_warm(struct replay *replay)
{
	name_stack(replay);
	replay->recording.reads = 0;
	check_whole_stack(replay);
	assert_int_equal(replay->recording.reads, 0);
}

static void check_after_exit(struct replay *replay)
{
	name_stack(replay);
	table_free(&replay->recording.blocks);
	wait_a_second(replay);
	check_whole_stack(replay);
}

/* As when the addresses have been reused for the functions of another script. */
static void check_other_identity(struct replay *replay)
{
	name_stack(replay);
	vec_for_each(sample, &replay->samples)
		sample->frame.id.script += 1000;
	assert_null(strstr(name_stack(replay), ".js"));
}

static void check_wrong_function_layout(struct replay *replay)
{
	replay->layout.script.functions += 8;
	renew_namer(replay);
	for (int i = 0; i < 40; i++, wait_a_second(replay))
		assert_null(strstr(name_stack(replay), ".js"));
	assert_int_equal(v8_namer_ability(replay->namer), V8_NAMES_NOTHING);
}

/* As when a collection moves everything before the first samples are named. */
static void check_stale_start(struct replay *replay)
{
	vec_for_each(sample, &replay->samples)
		sample->frame.object += 8;
	for (int i = 0; i < 100; i++, wait_a_second(replay))
		name_stack(replay);
	vec_for_each(sample, &replay->samples)
		sample->frame.object -= 8;
	wait_a_second(replay);
	check_whole_stack(replay);
}

static void check_wrong_code_layout(struct replay *replay)
{
	replay->layout.deopt.inlinings--;
	renew_namer(replay);
	for (int i = 0; i < 100; i++, wait_a_second(replay)) {
		const char *text = name_stack(replay);

		assert_non_null(strstr(text, "\nturbofan /srv/my app/é.js 32 0 \n"));
		assert_null(strstr(text, "inlined"));
	}
	assert_int_equal(v8_namer_ability(replay->namer), V8_NAMES_FUNCTIONS);
}

/* TurboFan's position table is sometimes wrong about a call. An empty one is wrong about all. */
static void check_calls_without_positions(struct replay *replay)
{
	struct v8_heap heap = { &replay->recording.memory, &replay->layout };
	int emptied = 0;

	vec_for_each(site, &replay->recording.sites) {
		uint64_t object, length, block;
		struct v8_code *code =
			site->is_generated ? v8_code_find(&heap, site->pc, &object) : NULL;

		if (code && code->tier == TIER_TURBOFAN) {
			length = v8_field(&heap, object, replay->layout.code.positions) - 1 +
				 replay->layout.array.length;
			block = length - length % V8_BLOCK_SIZE;
			memset(((struct recorded_block *)table_find(&replay->recording.blocks,
								    &block))
					       ->bytes +
				       length - block,
			       0, 8);
			emptied++;
		}
		if (code)
			v8_code_free(code);
	}
	assert_int_equal(emptied, 2);
	check_whole_stack(replay);
}

/* Each new thread stands for a new set of functions. */
static void check_churn(struct replay *replay)
{
	size_t most = 0;

	for (uint32_t tid = 2; tid < 2000; tid++) {
		vec_for_each(sample, &replay->samples)
			sample->tid = tid;
		assert_non_null(strstr(name_stack(replay), "\nmanyLocals /srv"));
		if (tid % 50 == 0)
			most = MAX(most, v8_namer_cache_size(replay->namer));
	}
	assert_in_range(most, V8_CACHE_GROWTH / 2, 2 * V8_CACHE_GROWTH);
}

/* Without any one constant, it either says which it lacks or names nothing wrongly. */
static void check_missing_constants(struct replay *replay)
{
	vec_for_each(constant, &replay->recording.constants) {
		char first = constant->name[0], *lines, *rest, *line;
		struct error error;

		constant->name[0] = '!';
		if (v8_layout_derive(&replay->recording.constants, &replay->layout, &error)) {
			assert_non_null(strstr(error.message, "v8dbg_"));
			constant->name[0] = first;
			continue;
		}
		constant->name[0] = first;
		renew_namer(replay);
		rest = lines = strdup(name_stack(replay));
		while ((line = strsep(&rest, "\n"))) {
			char *file = strstr(line, ".js ");

			/* Keep the name, the file and the line of the definition. */
			if (file)
				file[4 + strspn(file + 4, "0123456789")] = '\0';
			if (strcmp(line, NAME_UNKNOWN) != 0 && !strstr(replay->expected, line))
				assert_string_equal(line, constant->name);
		}
		free(lines);
	}
}

#define REPLAY_TEST(name, check)                                                                   \
	static void name(void **state)                                                             \
	{                                                                                          \
		(void)state;                                                                       \
		for_each_recording(check);                                                         \
	}

REPLAY_TEST(names_lines_and_tiers_are_those_of_v8, check_whole_stack)
REPLAY_TEST(a_known_stack_needs_no_reads, check_warm)
REPLAY_TEST(known_functions_are_named_after_the_process_has_gone, check_after_exit)
REPLAY_TEST(a_reused_address_gets_no_name, check_other_identity)
REPLAY_TEST(a_wrong_function_layout_names_nothing, check_wrong_function_layout)
REPLAY_TEST(a_wrong_code_layout_still_names_functions, check_wrong_code_layout)
REPLAY_TEST(a_call_is_placed_by_its_deopt_point, check_calls_without_positions)
REPLAY_TEST(stale_samples_are_not_held_against_the_layout, check_stale_start)
REPLAY_TEST(the_cache_stays_flat, check_churn)
REPLAY_TEST(a_missing_constant_gives_no_wrong_name, check_missing_constants)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_lines_and_tiers_are_those_of_v8),
		cmocka_unit_test(a_known_stack_needs_no_reads),
		cmocka_unit_test(known_functions_are_named_after_the_process_has_gone),
		cmocka_unit_test(a_reused_address_gets_no_name),
		cmocka_unit_test(a_wrong_function_layout_names_nothing),
		cmocka_unit_test(a_wrong_code_layout_still_names_functions),
		cmocka_unit_test(a_call_is_placed_by_its_deopt_point),
		cmocka_unit_test(stale_samples_are_not_held_against_the_layout),
		cmocka_unit_test(the_cache_stays_flat),
		cmocka_unit_test(a_missing_constant_gives_no_wrong_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
