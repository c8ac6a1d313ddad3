/* The totals of each recorded heap, against what V8 said of them. */
#include "unit/unit.h"

#include <glob.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(totals_are_as_v8_said) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
