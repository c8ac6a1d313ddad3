#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "base/json.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "unit/seeded.h"

static int parse_copy(const char *text, struct error *error)
{
	char *copy = strdup(text);
	struct json *document;
	int err = json_parse(copy, strlen(copy), &document, error);

	free(document);
	free(copy);
	return err;
}

static void reads_values(void **state)
{
	char text[] = " {\"a\": [1, -2.5e1, {\"b\": null}, [], true], \"\\u0063\": "
		      "\"\\ud83d\\ude00 \\ud83d \\u0000\\n\\/\", \"big\": 9223372036854775808}\r\n";
	const struct json *list, *item;
	struct json *root;

	(void)state;
	assert_int_equal(json_parse(text, strlen(text), &root, NULL), 0);
	list = json_get(root, "a");
	assert_int_equal(json_count(list), 5);
	assert_int_equal(json_int(item = json_next(list, NULL), 0), 1);
	assert_int_equal(json_int(item = json_next(list, item), 0), -25);
	assert_int_equal(json_type(json_get(json_next(list, item), "b")), JSON_NULL);
	assert_string_equal(json_string(json_get(root, "c")), "😀 \ufffd \ufffd\n/");
	assert_int_equal(json_int(json_get(root, "big"), 7), 7);
	assert_null(json_get(root, "b"));
	assert_null(json_string(json_get(NULL, "a")));
	free(root);
}

static void refuses_what_jsmn_lets_through(void **state)
{
	static const struct {
		const char *text, *message;
	} cases[] = {
		{ "[1 2]", "not valid at byte 3" },
		{ "[1,]", "not valid at byte 3" },
		{ "{\"a\"}", "not valid at byte 4" },
		{ "{a:1}", "not valid at byte 1" },
		{ "{\"a\":1:2}", "not valid at byte 6" },
		{ "[tru]", "not valid at byte 1" },
		{ "[1.]", "not valid at byte 1" },
		{ "{} {}", "not valid at byte 3" },
		{ "[\"\\x\"]", "not valid at byte 1" },
		{ "{\"a\":}", "not valid at byte 5" },
		{ "[,1]", "not valid at byte 1" },
		{ "[1}", "not valid at byte 2" },
		{ "1,", "not valid at byte 1" },
		{ "[[1]", "cut short at byte 4" },
		{ "", "cut short at byte 0" },
	};
	struct error error;

	(void)state;
	array_for_each(test, cases) {
		assert_int_equal(parse_copy(test->text, &error), -EINVAL);
		assert_true(text_ends_with(error.message, test->message));
	}
}

static int parse_nested(size_t depth, struct error *error)
{
	char *text = calloc(1, 2 * depth + 1);
	int err;

	memset(text, '[', depth);
	memset(text + depth, ']', depth);
	err = parse_copy(text, error);
	free(text);
	return err;
}

static void bounds_depth(void **state)
{
	struct error error;

	(void)state;
	assert_int_equal(parse_nested(MAX_JSON_DEPTH, &error), 0);
	assert_int_equal(parse_nested(MAX_JSON_DEPTH + 2, &error), -EINVAL);
	assert_non_null(strstr(error.message, "deeper than 4096"));
}

static void keeps_what_other_parsers_refuse_or_round(void **state)
{
	char text[] = "[\"a\xff\", \"\\ud83d\\u0041\\ude00\", 9223372036854775807]";
	const struct json *item;
	struct json *root;

	(void)state;
	assert_int_equal(json_parse(text, strlen(text), &root, NULL), 0);
	assert_string_equal(json_string(item = json_next(root, NULL)), "a\xff");
	assert_string_equal(json_string(item = json_next(root, item)), "\ufffdA\ufffd");
	assert_int_equal(json_int(json_next(root, item), 0), INT64_MAX);
	free(root);
}

/* Numbers count up, and each container starts with the number of its members. */
static void write_random_value(struct json_writer *json, const char *key, int depth, int64_t *next)
{
	bool is_object = random_below(2);
	int members = (int)random_below(depth ? 6 : 1);

	if (random_below(3) == 0) {
		json_write_int(json, key, (*next)++);
		return;
	}
	(is_object ? json_begin_object : json_begin_array)(json, key);
	json_write_int(json, is_object ? "members" : NULL, members);
	while (members--)
		write_random_value(json, is_object ? "key" : NULL, depth - 1, next);
	(is_object ? json_end_object : json_end_array)(json);
}

static void check_random_value(const struct json *value, int64_t *next)
{
	const struct json *member = json_next(value, NULL);
	bool is_object = value->type == JSON_OBJECT;

	if (value->type == JSON_NUMBER) {
		assert_int_equal(json_int(value, -1), (*next)++);
		return;
	}
	for (int64_t left = json_int(member + is_object, -1); left; left--)
		check_random_value((member = json_next(value, member)) + is_object, next);
	assert_null(json_next(value, member));
}

static void any_shape_survives(void **state)
{
	(void)state;
	for (int round = 0; round < 300; round++) {
		int64_t written = 0, read = 0;
		struct json *root;
		size_t size;
		char *text;
		FILE *out = open_memstream(&text, &size);

		write_random_value(&(struct json_writer){ out }, NULL, 7, &written);
		fclose(out);
		assert_int_equal(json_parse(text, size, &root, NULL), 0);
		check_random_value(root, &read);
		assert_int_equal(read, written);
		free(root);
		free(text);
	}
}

static void assert_decodes(const char *bytes, size_t size, const char *expected)
{
	char *text = memcpy(calloc(1, size + 1), bytes, size);

	assert_int_equal(text_decode(&text, &size), expected ? 0 : -EILSEQ);
	if (expected) {
		assert_string_equal(text, expected);
		assert_int_equal(size, strlen(expected));
	}
	free(text);
}

static void bytes_become_text(void **state)
{
	(void)state;
	assert_decodes("", 0, "");
	assert_decodes("a\xff", 2, "a\xff");
	assert_decodes("\ufeff\ufeffx\ufeff\n\ufeffy", 15, "x\ufeff\ny");
	assert_decodes("\xff\xfex\0\x3d\xd8\0\xde", 8, "x😀");
	assert_decodes("\xfe\xff\0x\0\n\xfe\xff\0y", 10, "x\ny");
	assert_decodes("\xff\xfex", 3, NULL);
}

static void any_text_survives(void **state)
{
	static const uint32_t characters[] = { 1,   '\n', 033,	'"',  '\\',   '<',    '/',
					       'u', 0x7f, 0x9b, 0xe9, 0x2028, 0xffff, 0x1f600 };

	(void)state;
	for (int round = 0; round < 500; round++) {
		char text[64] = "", *written;
		struct json *root;
		size_t size = 0;
		FILE *out;

		for (int length = (int)random_below(12); length; length--)
			size += utf8_encode(text + size, random_of(characters));
		out = open_memstream(&written, &size);
		json_write_string(&(struct json_writer){ out }, NULL, text);
		fclose(out);
		assert_null(strpbrk(written, "<\n\033\x7f"));
		assert_int_equal(json_parse(written, size, &root, NULL), 0);
		assert_string_equal(json_string(root), text);
		free(root);
		free(written);
	}
}

static void reads_timestamps(void **state)
{
	static const char *const same[] = { "2026-03-01T10:15:02.114Z",
					    "2026-03-01 11:45:02.114+01:30",
					    "2026-03-01t05:15:02,114000-0500" };
	static const char *const wrong[] = { "2026-02-30",	  "2026-03-01T24:00Z",
					     "2026-03-01T10Z",	  "01/02/2026",
					     "1969-01-01T00:00Z", "2026-03-01T10:15 PM" };
	uint64_t time;

	(void)state;
	array_for_each(text, same) {
		assert_true(timestamp_parse(*text, &time));
		assert_int_equal(time, 1772360102114000000);
	}
	array_for_each(text, wrong)
		assert_false(timestamp_parse(*text, &time));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_values),
		cmocka_unit_test(refuses_what_jsmn_lets_through),
		cmocka_unit_test(bounds_depth),
		cmocka_unit_test(keeps_what_other_parsers_refuse_or_round),
		cmocka_unit_test(any_shape_survives),
		cmocka_unit_test(bytes_become_text),
		cmocka_unit_test(any_text_survives),
		cmocka_unit_test(reads_timestamps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
