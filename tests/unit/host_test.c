/* What nodeprof makes of its kernel's version and of its cgroup namespace. */
#include "unit/unit.h"

#include <string.h>

#include "base/text.h"
#include "session/usercopy.h"
#include "target/cgroup_namespace.h"

static bool is_fixed(const char *release, const char *version)
{
	struct utsname kernel = { 0 };

	text_copy(kernel.release, sizeof(kernel.release), release);
	text_copy(kernel.version, sizeof(kernel.version), version);
	return usercopy_version_is_fixed(&kernel);
}

static void only_versions_with_the_usercopy_fix_are_cleared(void **state)
{
	static const char *const fixed[] = { "6.1.36",	       "6.1.102-111.182.amzn2023.x86_64",
					     "6.3.10-arch1-1", "6.4.0-rc1",
					     "6.12.9",	       "7.0" };
	static const char *const doubtful[] = { "6.1.35",  "6.1.4",
						"6.0.19",  "6.2.0-39-generic",
						"6.2.16",  "6.3.9",
						"6.1",	   "5.14.0-503.el9.x86_64",
						"5.19.17", "" };

	(void)state;
	array_for_each(release, fixed)
		assert_true(is_fixed(*release, "#1 SMP"));
	array_for_each(release, doubtful)
		assert_false(is_fixed(*release, "#1 SMP"));
	assert_true(
		is_fixed("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"));
	assert_false(
		is_fixed("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
}

static void paths_from_proc_become_those_of_the_host(void **state)
{
	static const struct {
		const char *root, *path, *on_host;
	} cases[] = {
		{ "", "/", "/" },
		{ "", "/a/b", "/a/b" },
		{ "/pods/one", "/", "/pods/one" },
		{ "/pods/one", "/child", "/pods/one/child" },
		{ "/pods/one", "/..", "/pods" },
		{ "/pods/one", "/../two", "/pods/two" },
		{ "/pods/one", "/../..", "/" },
		{ "/pods/one", "/../../web.service", "/web.service" },
		{ "/pods/one", "/..odd", "/pods/one/..odd" },
	};
	char joined[32];

	(void)state;
	array_for_each(known, cases) {
		assert_true(cgroup_path_on_host(known->root, known->path, joined, sizeof(joined)));
		assert_string_equal(joined, known->on_host);
	}
	assert_false(cgroup_path_on_host("/pods", "/../../a", joined, sizeof(joined)));
	assert_false(cgroup_path_on_host("/pods", "/abc", joined, strlen("/pods/abc")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_versions_with_the_usercopy_fix_are_cleared),
		cmocka_unit_test(paths_from_proc_become_those_of_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
