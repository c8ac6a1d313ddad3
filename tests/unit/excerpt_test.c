#include "unit.h"

#include <string.h>

#include "files/excerpt.h"
#include "shop_recording.h"

static struct error error;

static int cut(struct recording *recording, struct excerpt excerpt, const char *path)
{
	return excerpt_cut(recording, &excerpt, format_for_path(path, NULL), &error);
}

static void a_route_keeps_its_stacks_ticks_stalls_and_series(void **state)
{
	struct recording *shop = shop_recording();

	(void)state;
	assert_int_equal(cut(shop, (struct excerpt){ .route = "GET /report/:id" }, "a.folded"), 0);
	assert_int_equal(recording_total_weight(shop, 0), 100);
	assert_int_equal(shop->ticks.count, 100);
	vec_for_each(tick, &shop->ticks)
		assert_true(tick->sample < shop->samples.count);
	assert_int_equal(shop->events.count, 2);
	assert_false(metrics_has(&shop->metrics, SERIES(METRIC_HTTP_SERVER_DURATION, NULL)));
	assert_true(metrics_has(&shop->metrics, SERIES(METRIC_GC_DURATION, NULL)));
	recording_free(shop);
}

static void the_chosen_event_becomes_the_first(void **state)
{
	struct recording *shop = shop_recording();
	struct sample_key key = { recording_add_profile(
					  shop, &(struct profile){ "offcpu", UNIT_MICROSECONDS }),
				  SHOP_PID, .stack = 1 };

	(void)state;
	assert_true(recording_add_sample(shop, &key, 777) >= 0);
	assert_int_equal(cut(shop, (struct excerpt){ .event = "offcpu" }, "a.svg"), 0);
	assert_int_equal(shop->profiles.count, 1);
	assert_string_equal(shop->profiles.items[0].event, "offcpu");
	assert_int_equal(recording_total_weight(shop, 0), 777);
	assert_int_equal(shop->ticks.count, 0);
	recording_free(shop);
}

static void an_empty_file_is_refused_with_its_reason(void **state)
{
	static const struct {
		struct excerpt excerpt;
		const char *path;
		int result;
		const char *words;
	} cases[] = {
		{ { .event = "alloc" }, "a.folded", -ENODATA, "no alloc stacks," },
		{ { .pid = "7" }, "a.pb.gz", -ENODATA, "no stacks in process 7" },
		{ { .route = "GET /users/:id" },
		  "a.jsonl",
		  -ENODATA,
		  "events for route GET /users" },
		{ { .route = "none", .thread = "main" }, "a.svg", -ENODATA, "on thread main" },
		{ { .route = "none", .thread = "worker-1" }, "a.svg", 0, "" },
		{ { .event = "alloc" }, "a.prom", 0, "" },
		{ { .pid = "seven" }, "a.folded", -EINVAL, "pid must be" },
	};

	(void)state;
	array_for_each(each, cases) {
		struct recording *shop = shop_recording();

		assert_int_equal(cut(shop, each->excerpt, each->path), each->result);
		assert_non_null(strstr(error.message, each->words));
		recording_free(shop);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_route_keeps_its_stacks_ticks_stalls_and_series),
		cmocka_unit_test(the_chosen_event_becomes_the_first),
		cmocka_unit_test(an_empty_file_is_refused_with_its_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
