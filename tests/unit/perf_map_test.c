#include "unit/unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "sym/perf_map.h"
#include "sym/perf_map_line.h"

#define LATER UINT64_MAX

struct fixture {
	struct perf_map *map;
	int fd;
};

static int set_up(void **state)
{
	static struct fixture fixture;
	char path[32];

	*state = &fixture;
	fixture.fd = memfd_create("perf-map", 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fixture.fd);
	return perf_map_from_fd(open(path, O_RDONLY), &fixture.map);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	perf_map_close(fixture->map);
	return close(fixture->fd);
}

static int append(const struct fixture *fixture, const char *text)
{
	assert_int_equal(write(fixture->fd, text, strlen(text)), strlen(text));
	return perf_map_catch_up(fixture->map, NULL);
}

static const char *name_at(const struct fixture *fixture, uint64_t address, uint64_t when)
{
	struct frame frame;

	return perf_map_find(fixture->map, address, when, &frame) ? frame.name : "none";
}

static void names_of_every_style(void **state)
{
	static const struct {
		const char *text;
		struct frame frame;
	} cases[] = {
		{ "LazyCompile:*f /a.js:7", { "f", "/a.js", 7, 0, 0, FRAME_JS, TIER_TURBOFAN } },
		{ "Function:^f /a.js:7", { "f", "/a.js", 7, 0, 0, FRAME_JS, TIER_SPARKPLUG } },
		{ "InterpretedFunction:f /a.js:7", { "f", "/a.js", 7, 0, 0, FRAME_JS } },
		{ "JS:~ node:net:3:9",
		  { NAME_ANONYMOUS, "node:net", 3, 9, 0, FRAME_JS, TIER_INTERPRETER } },
		{ "JS:+'get x /my app/a b.js:7:17",
		  { "get x", "/my app/a b.js", 7, 17, 0, FRAME_JS, TIER_MAGLEV } },
		{ "JS:o*GET /users /a.js:1:2",
		  { "GET /users", "/a.js", 1, 2, 0, FRAME_JS, TIER_TURBOFAN } },
		{ "JS:*open file:///a%20b/%C3%A9.mjs?v=2:1:2",
		  { "open", "/a b/é.mjs", 1, 2, 0, FRAME_JS, TIER_TURBOFAN } },
		{ "Eval:~ [eval]:1:1",
		  { NAME_ANONYMOUS, "[eval]", 1, 1, 0, FRAME_JS, TIER_INTERPRETER } },
		{ "JS:fib-3-liftoff", { "fib", "", .kind = FRAME_WASM } },
		{ "RegExp:^a b:1", { "/^a b:1/", "", .kind = FRAME_REGEXP } },
		{ "Builtin:ArrayMap", { "Builtins_ArrayMap", "" } },
		{ "BytecodeHandler:Add", { "Builtins_AddHandler", "" } },
	};
	char storage[MAX_PERF_MAP_LINE];
	struct frame frame;

	(void)state;
	array_for_each(one, cases) {
		code_name_parse(one->text, &frame, storage);
		assert_string_equal(frame.name, one->frame.name);
		assert_string_equal(frame.file ?: "", one->frame.file);
		assert_int_equal(frame.function_line, one->frame.function_line);
		assert_int_equal(frame.function_column, one->frame.function_column);
		assert_int_equal(frame.kind, one->frame.kind);
		assert_int_equal(frame.tier, one->frame.tier);
	}
}

static void a_half_written_line_waits_for_its_end(void **state)
{
	assert_int_equal(append(*state, "1000 10 JS:*first /a.js:1:1\n2000 10 JS:*sec"), 0);
	assert_string_equal(name_at(*state, 0x100f, LATER), "first");
	assert_string_equal(name_at(*state, 0x1010, LATER), "none");
	assert_string_equal(name_at(*state, 0x2000, LATER), "none");
	assert_int_equal(append(*state, "ond /a.js:2:1\n"), 0);
	assert_string_equal(name_at(*state, 0x2000, LATER), "second");
}

static void a_reused_address_has_its_new_name_and_only_from_then(void **state)
{
	uint64_t before;

	append(*state, "1000 100 JS:*old /a.js:1:1\n");
	before = clock_monotonic();
	append(*state, "1080 100 JS:*new /a.js:2:1\n");
	assert_string_equal(name_at(*state, 0x1080, LATER), "new");
	assert_string_equal(name_at(*state, 0x1000, LATER), "none");
	assert_string_equal(name_at(*state, 0x1080, before), "none");
}

static void a_file_that_an_editor_saved_reads_the_same(void **state)
{
	assert_int_equal(
		append(*state, "1A00 10 JS:*a /a.js:1:1\r\n\r\n0x2000\t10\tJS:*b /a.js:2:1\r\n"),
		0);
	assert_string_equal(name_at(*state, 0x1a00, LATER), "a");
	assert_string_equal(name_at(*state, 0x2000, LATER), "b");
}

static void broken_lines_are_reported_once_and_skipped(void **state)
{
	assert_int_equal(append(*state, "what\nffffffffffffffff 10 x\n1000 10 JS:*a /a.js:1:1\n"),
			 -EINVAL);
	assert_int_equal(append(*state, "again\n3000 10 RegExp:"), 0);
	for (int i = 0; i < 10000; i++)
		append(*state, "4000 10 aaaaaaaaaaaa");
	append(*state, "\n2000 10 JS:*b /a.js:1:1\n");
	assert_string_equal(name_at(*state, 0x1000, LATER), "a");
	assert_string_equal(name_at(*state, 0x2000, LATER), "b");
	assert_string_equal(name_at(*state, 0x4000, LATER), "none");
}

static void a_truncated_file_starts_afresh(void **state)
{
	struct fixture *fixture = *state;

	append(fixture, "1000 10 JS:*a /a.js:1:1\n2000 10 JS:*b /a.js:1:1\n");
	assert_int_equal(ftruncate(fixture->fd, 0), 0);
	lseek(fixture->fd, 0, SEEK_SET);
	append(fixture, "3000 10 JS:*c /a.js:1:1\n");
	assert_string_equal(name_at(fixture, 0x1000, LATER), "none");
	assert_string_equal(name_at(fixture, 0x3000, LATER), "c");

	/* A terabyte of hole is not read. */
	lseek(fixture->fd, 1L << 40, SEEK_SET);
	append(fixture, "4000 10 JS:*d /a.js:1:1\n");
	assert_string_equal(name_at(fixture, 0x4000, LATER), "d");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_every_style),
		cmocka_unit_test_setup_teardown(a_half_written_line_waits_for_its_end, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_reused_address_has_its_new_name_and_only_from_then, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_file_that_an_editor_saved_reads_the_same, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(broken_lines_are_reported_once_and_skipped, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_truncated_file_starts_afresh, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
