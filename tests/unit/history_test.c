#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "format/history/segment_lines.h"
#include "format/jsonl/jsonl.h"
#include "format/prometheus/prometheus.h"
#include "service/history/segment_files.h"
#include "service/history/shelf.h"
#include "service/state_directory.h"
#include "shop_recording.h"

#undef fail
#include <cmocka.h>
#include <ftw.h>

#define FOR_EVER (SECOND * 60 * 60 * 24 * 365 * 100)

static char directory[64];
static struct recording *shop;
static struct shelf shelf;
static struct error error;

static int set_up(void **state)
{
	struct service_settings settings = { .state_directory = directory };
	int fd;

	(void)state;
	snprintf(directory, sizeof(directory), "/tmp/nodeprof-history-XXXXXX");
	assert_non_null(mkdtemp(directory));
	shop = shop_recording();
	fd = state_open_history(&settings, &(struct account){ geteuid(), getegid() }, &error);
	return shelf_claim(&shelf, fd, &(struct history_limits){ 100 * MIB, FOR_EVER }, &error);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

static int tear_down(void **state)
{
	(void)state;
	recording_free(shop);
	close(shelf.fd);
	close(shelf.history_fd);
	return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct recording *read_back(struct history_query query)
{
	struct recording *recording = NULL;

	assert_int_equal(history_read(directory, &query, &recording, &error), 0);
	return recording;
}

static char *as_text(const struct recording *recording)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	prometheus_write_text(out, &recording->metrics, NULL);
	jsonl_write(out, recording, NULL, NULL);
	fclose(out);
	return text;
}

static struct segment_span add_at(uint64_t start)
{
	shop->start = start;
	shop->end = start + 10 * SECOND;
	assert_int_equal(shelf_add(&shelf, shop), 0);
	return (struct segment_span){ shop->start / MILLISECOND, shop->end / MILLISECOND };
}

static segment_list segments(void)
{
	segment_list list = { 0 };

	assert_int_equal(shelf_list(shelf.fd, LINES_SUFFIX, &list), 0);
	return list;
}

static void a_segment_comes_back_as_it_was(void **state)
{
	char *expected = as_text(shop), *actual;
	struct recording *back;

	(void)state;
	add_at(SHOP_START);
	back = read_back((struct history_query){ 0 });
	actual = as_text(back);
	assert_string_equal(actual, expected);
	assert_int_equal(back->start, shop->start);
	assert_int_equal(back->ticks.count, shop->ticks.count);
	assert_int_equal(recording_total_weight(back, 0), recording_total_weight(shop, 0));
	free(expected);
	free(actual);
	recording_free(back);
}

static void a_range_cuts_a_segment(void **state)
{
	struct recording *back;

	(void)state;
	add_at(SHOP_START);
	back = read_back(
		(struct history_query){ SHOP_START + 5 * SECOND, SHOP_START + 8 * SECOND });
	assert_int_equal(recording_total_weight(back, 0), 300);
	recording_free(back);
	assert_int_equal(history_read(directory, &(struct history_query){ .service = "other" },
				      &back, &error),
			 -ENODATA);
	assert_non_null(strstr(error.message, "no service was called 'other'"));
}

static void a_damaged_segment_is_left_out_and_told_of(void **state)
{
	struct segment_span span = add_at(SHOP_START);
	int fd = openat(shelf.fd, segment_name(span, LINES_SUFFIX).text, O_WRONLY);
	struct recording *back;

	(void)state;
	add_at(SHOP_START + 10 * SECOND);
	assert_int_equal(ftruncate(fd, 40), 0);
	close(fd);
	back = read_back((struct history_query){ 0 });
	assert_int_equal(recording_total_weight(back, 0), recording_total_weight(shop, 0));
	assert_non_null(strstr(back->notes.items[back->notes.count - 1], "could not be read: 1."));
	recording_free(back);
}

static void a_later_version_is_refused(void **state)
{
	char text[] = "{\"record\":\"segment\",\"version\":2}\n";

	(void)state;
	assert_int_equal(segment_lines_read(text, shop, &error), -EPROTONOSUPPORT);
}

static void the_oldest_go_when_it_is_too_large(void **state)
{
	struct segment_span last = add_at(SHOP_START);
	segment_list list;

	(void)state;
	shelf.limits.bytes = shelf.bytes * 9 / 2;
	for (uint64_t i = 1; i < 10; i++)
		last = add_at(SHOP_START + i * 10 * SECOND);
	list = segments();
	assert_int_equal(list.count, 4);
	assert_int_equal(list.items[0].start_ms, last.start_ms - 30000);
	vec_free(&list);
}

static void the_oldest_go_when_they_are_too_old(void **state)
{
	uint64_t now = clock_unix();
	struct segment_span recent;
	segment_list list;

	(void)state;
	add_at(now - 7200 * SECOND);
	shelf.limits.age_ns = 3600 * SECOND;
	shelf.next_pruning = 0;
	recent = add_at(now - 60 * SECOND);
	list = segments();
	assert_int_equal(list.count, 1);
	assert_int_equal(list.items[0].start_ms, recent.start_ms);
	vec_free(&list);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_segment_comes_back_as_it_was),
		TEST(a_range_cuts_a_segment),
		TEST(a_damaged_segment_is_left_out_and_told_of),
		TEST(a_later_version_is_refused),
		TEST(the_oldest_go_when_it_is_too_large),
		TEST(the_oldest_go_when_they_are_too_old),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
