/* Choosing events and processes. */
#include "unit/unit.h"

#include "family/event_set.h"
#include "target/command_line.h"
#include "target/scope.h"

static void assert_events(const char *first, const char *second, const char *expected)
{
	struct error listed = { "" };
	struct event_set set;

	event_set_default(&set);
	assert_int_equal(event_set_parse(&set, first, NULL), 0);
	if (second)
		assert_int_equal(event_set_parse(&set, second, NULL), 0);
	for (size_t slot = 0; slot < set.count; slot++)
		error_describe(&listed, "%s%s|", listed.message, set.events[slot].text);
	assert_string_equal(listed.message, expected);
}

static void events_replace_or_add(void **state)
{
	(void)state;
	assert_events("gc,cpu", NULL, "gc|cpu|");
	assert_events(" GC , cpu,gc,", NULL, "gc|cpu|");
	assert_events("+fs,gc", NULL,
		      "cpu|gc|stall|http.server|http.client|db|net|memory|error|fs|");
	assert_events("gc", "fs", "gc|fs|");
	assert_events("func:Map<a, b>::Get,fs", NULL, "func:Map<a, b>::Get|fs|");
}

static void units_and_cgroups_match_whole_names(void **state)
{
	static struct target_choice unit = { .unit = "web" },
				    cgroup = { .cgroup = "/sys/fs/cgroup/a/b/" };

	(void)state;
	assert_true(scope_contains_cgroup(&unit, "/system.slice/web.service"));
	assert_true(scope_contains_cgroup(&unit, "/system.slice/web.service/worker"));
	assert_false(scope_contains_cgroup(&unit, "/system.slice/web2.service"));
	assert_false(scope_contains_cgroup(&unit, "/system.slice/myweb.service"));
	assert_true(scope_contains_cgroup(&cgroup, "/a/b"));
	assert_true(scope_contains_cgroup(&cgroup, "/a/b/c"));
	assert_false(scope_contains_cgroup(&cgroup, "/a/bc"));
	assert_false(scope_contains_cgroup(&cgroup, "/a"));
}

#define SCRIPT_OF(words)                                                                           \
	(command_line_script(&(struct command_line){ (char[]){ words }, sizeof(words) }) ?: "none")

static void the_script_is_the_first_word_that_is_no_option(void **state)
{
	(void)state;
	assert_string_equal(SCRIPT_OF("node\0--jitless\0-r\0preload\0app.js\0secret"), "app.js");
	assert_string_equal(SCRIPT_OF("node\0-e\0secret"), "none");
	assert_string_equal(SCRIPT_OF("a title\0\0\0"), "none");
	assert_string_equal(SCRIPT_OF("node\0-r"), "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_replace_or_add),
		cmocka_unit_test(units_and_cgroups_match_whole_names),
		cmocka_unit_test(the_script_is_the_first_word_that_is_no_option),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
