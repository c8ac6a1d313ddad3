#include "unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/outfile.h"
#include "base/strings.h"
#include "base/table.h"
#include "base/text.h"

struct pair {
	uint32_t key, value;
};

static void table_agrees_with_an_array(void **state)
{
	struct table table = TABLE_OF(struct pair, key);
	uint32_t expected[500] = { 0 }, count = 0;
	unsigned seed = 1;

	(void)state;
	for (uint32_t step = 1; step < 200000; step++) {
		uint32_t key = rand_r(&seed) % ARRAY_SIZE(expected);
		struct pair *pair = table_find(&table, &key);

		assert_int_equal(pair ? pair->value : 0, expected[key]);
		if (pair && rand_r(&seed) % 2) {
			table_remove(&table, pair);
			expected[key] = 0;
			count--;
		} else {
			count += !pair;
			((struct pair *)table_get(&table, &key))->value = expected[key] = step;
		}
		assert_int_equal(table.count, count);
	}
	table_free(&table);
}

static void equal_strings_share_an_id(void **state)
{
	struct strings strings;

	(void)state;
	strings_init(&strings);
	assert_int_equal(strings_intern(&strings, NULL), 0);
	assert_int_equal(strings_intern(&strings, "ab"), 1);
	assert_int_equal(strings_find(&strings, "a"), STRING_FAILED);
	assert_int_equal(strings_intern_n(&strings, "abc", 1), 2);
	assert_int_equal(strings_intern_n(&strings, "abc", 2), 1);
	assert_string_equal(strings_text(&strings, 2), "a");
	strings_free(&strings);
}

static void escaping_keeps_only_harmless_text(void **state)
{
	static const char *const cases[][2] = {
		{ "größe 日本 \xf0\x9f\x98\x80", "größe 日本 \xf0\x9f\x98\x80" },
		{ "a;b\n\033[31m\x7f", "a%3Bb%0A%1B[31m%7F" },
		{ "\xc2\x9b", "%C2%9B" },	 /* a terminal's one-byte CSI */
		{ "\xc0\xaf", "%C0%AF" },	 /* overlong */
		{ "\xed\xa0\x80", "%ED%A0%80" }, /* a surrogate */
		{ "\xe2\x82", "%E2%82" },	 /* cut short */
	};
	char out[64];

	(void)state;
	array_for_each(pair, cases)
		assert_string_equal(text_escape(out, sizeof(out), (*pair)[0], ";"), (*pair)[1]);
	assert_string_equal(text_escape(out, 4, "ab日", ""), "ab");
}

static void durations_are_read_and_written(void **state)
{
	static const struct {
		const char *given, *shown;
		uint64_t ns;
	} cases[] = {
		{ "250us", "250 µs", 250000 },	   { "812ms", "812 ms", 812000000 },
		{ "1.9", "1.9 s", 1900000000 },	   { " 30 S", NULL, 0 },
		{ "10M", "10 min", 600000000000 }, { "0.9996s", "1.0 s", 999600000 },
		{ "1d", "24 h", 86400000000000 },  { "0x1d", NULL, 0 },
	};
	uint64_t ns;

	(void)state;
	array_for_each(one, cases) {
		assert_int_equal(duration_parse(one->given, false, &ns, NULL),
				 one->shown ? 0 : -EINVAL);
		if (!one->shown)
			continue;
		assert_int_equal(ns, one->ns);
		assert_string_equal(duration_text(ns).text, one->shown);
	}
	assert_string_equal(timestamp_text(1772360102114000000).text, "2026-03-01T10:15:02.114Z");
}

static int write_whole(const char *path, size_t size, struct error *error)
{
	struct outfile file;

	assert_int_equal(outfile_open(&file, path, error), 0);
	fprintf(file.stream, "%*s", (int)size, "");
	return outfile_commit(&file, error);
}

static void a_failed_write_leaves_the_old_file(void **state)
{
	char directory[] = "/tmp/nodeprof-test-XXXXXX", path[64], *text;
	struct rlimit before;
	struct error error;
	size_t size;
	int err;

	(void)state;
	assert_non_null(mkdtemp(directory));
	snprintf(path, sizeof(path), "%s/out", directory);
	assert_int_equal(write_whole(path, 5, &error), 0);

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, before.rlim_max });
	err = write_whole(path, 100000, &error);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(err, -EFBIG);
	assert_non_null(strstr(error.message, path));

	assert_int_equal(file_read_path(path, 4, &text, &size), -EFBIG);
	assert_int_equal(file_read_path(path, 5, &text, &size), 0);
	assert_int_equal(size, 5);
	free(text);
	assert_int_equal(unlink(path), 0);
	assert_int_equal(rmdir(directory), 0); /* so no temporary file was left */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_agrees_with_an_array),
		cmocka_unit_test(equal_strings_share_an_id),
		cmocka_unit_test(escaping_keeps_only_harmless_text),
		cmocka_unit_test(durations_are_read_and_written),
		cmocka_unit_test(a_failed_write_leaves_the_old_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
