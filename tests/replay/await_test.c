/* The awaits in each recorded heap, by dump's reader and by BPF's. */
#include "unit/unit.h"

#include <glob.h>

#include "replay/await_replay.h"

#define VERSIONS 6

static void finds_the_callers_and_requests_that_v8_reported(void **state)
{
	glob_t paths;

	(void)state;
	assert_int_equal(glob(AWAIT_RECORDING_DIRECTORY "/*.gz", 0, NULL, &paths), 0);
	assert_int_equal(paths.gl_pathc, VERSIONS);
	for (size_t i = 0; i < VERSIONS; i++) {
		struct v8_recording recording;

		assert_true(v8_recording_load(&recording, paths.gl_pathv[i]));
		assert_true(await_replay_holds(&recording, true));
		v8_recording_free(&recording);
	}
	globfree(&paths);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_callers_and_requests_that_v8_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
