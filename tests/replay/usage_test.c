/* The totals of each recorded heap, against what V8 said of them. */
#include "unit/unit.h"

#include <glob.h>
#include <string.h>

#include "replay/usage_replay.h"

#define VERSIONS 6

static void totals_are_as_v8_said(void **state)
{
	glob_t paths;

	(void)state;
	assert_int_equal(glob(USAGE_RECORDING_DIRECTORY "/*.gz", 0, NULL, &paths), 0);
	assert_int_equal(paths.gl_pathc, VERSIONS);
	for (size_t i = 0; i < VERSIONS; i++) {
		struct v8_recording recording;
		struct heap_replay replay;
		char actual[128];

		assert_true(v8_recording_load(&recording, paths.gl_pathv[i]));
		assert_true(heap_replay_open(&replay, &recording));
		assert_true(recording.expected.count > 0);
		vec_for_each(expected, &recording.expected) {
			usage_replay_describe(&replay, *expected, actual, sizeof(actual));
			assert_string_equal(actual, *expected);
		}
		v8_recording_free(&recording);
	}
	globfree(&paths);
}

#define DECOY_ADDRESS 0x100000000000

/* A platform whose first field leads to an object that starts as the table's entries do. */
static struct {
	uint64_t platform[16], owner[32], entry[V8_BLOCK_SIZE];
} decoy;
static struct heap_replay decoyed;

static int read_with_decoy(struct memory *memory, uint64_t address, void *out, size_t size)
{
	(void)memory;
	if (address < DECOY_ADDRESS || address + size > DECOY_ADDRESS + sizeof(decoy))
		return memory_read(&decoyed.memory, address, out, size);
	memcpy(out, (char *)&decoy + (address - DECOY_ADDRESS), size);
	return 0;
}

static void a_loop_is_found_past_an_object_that_looks_like_an_entry(void **state)
{
	struct memory memory = { read_with_decoy };
	struct v8_heap reader = { &memory };
	struct v8_recording recording;
	v8_isolates isolates = {};

	(void)state;
	assert_true(v8_recording_load(&recording, USAGE_RECORDING_DIRECTORY "/node-20.gz"));
	assert_true(heap_replay_open(&decoyed, &recording));
	memory_read(&decoyed.memory, recording.platform, decoy.platform + 1, 15 * sizeof(uint64_t));
	decoy.platform[0] = DECOY_ADDRESS + offsetof(typeof(decoy), owner);
	decoy.owner[0] = DECOY_ADDRESS + offsetof(typeof(decoy), entry);
	decoy.entry[1] = decoyed.source.isolate.address;

	assert_int_equal(v8_isolates_find(&reader, DECOY_ADDRESS, &isolates), 0);
	assert_int_not_equal(decoyed.source.isolate.loop, 0);
	vec_for_each(isolate, &isolates)
		assert_int_equal(isolate->loop, decoyed.source.isolate.loop);
	assert_int_equal(isolates.count, 1);
	vec_free(&isolates);
	v8_recording_free(&recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_are_as_v8_said),
		cmocka_unit_test(a_loop_is_found_past_an_object_that_looks_like_an_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
