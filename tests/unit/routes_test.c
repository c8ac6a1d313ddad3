#include "unit/unit.h"

#include "family/options.h"
#include "unit/route_driver.h"

struct example {
	const char *path, *template;
};

static const char *template_of_format(struct router *router, const char *format, int a, int b)
{
	char path[400];

	snprintf(path, sizeof(path), format, a, b);
	return template_of(router, path);
}

static void ids_become_variables(void **state)
{
	static const struct example examples[] = {
		{ "/", "/" },
		{ "//", "//" },
		{ "/users/", "/users/" },
		{ "/users/0", "/users/:id" },
		{ "/users/12345678901234567890123/posts/7/", "/users/:id/posts/:id/" },
		{ "/0123456789abcde", "/:id" },
		{ "/0123456789abcDEF", "/:id" },
		{ "/a/123e4567-E89B-12d3-a456-426614174000", "/a/:id" },
		{ "/a/123e4567-e89b-12d3-a456-42661417400", "/a/:id" },
		{ "/reset/Zk3x9_QpL2mVt7-aHs0w", "/reset/:id" },
		{ "/bot4471:AAFq7Lw0cXk/send", "/:id/send" },
		{ "/users/ann@example.org/", "/users/:id/" },
		{ "/cart;jsessionid=secret/items", "/:id/items" },
		{ "/search/red%20shoes/caf\xc3\xa9", "/search/:id/:id" },
		{ "/api/v1/1.5/oauth2/favicon.ico", "/api/v1/1.5/oauth2/favicon.ico" },
		{ "/2010-04-01/Accounts/1984-04-01/2010-04-01", "/2010-04-01/Accounts/:id/:id" },
		{ "/2010-04-01", "/2010-04-01" },
		{ "/2010-04-011", "/:id" },
		{ "/a/b", "/a/b" },
		{ "/b/a", "/b/a" },
		{ "/ab", "/ab" },
		{ "/a", "/a" },
		{ "*", "_OTHER" },
		{ "", "_OTHER" },
	};
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int round = 0; round < 2; round++) {
		array_for_each(example, examples)
			assert_string_equal(template_of(&router, example->path), example->template);
	}
	router_close(&router);
}

/* One of 400 names. */
static const char *path_with(const char *format, int first, int second)
{
	static const char *const words[] = {
		"red",	"blue", "green", "black", "white", "large", "small",
		"old",	"new",	"open",	 "user",  "order", "item",  "page",
		"file", "team", "group", "event", "price", "note",
	};
	static char path[ROUTE_PATH_SIZE];
	char names[2][24];

	snprintf(names[0], sizeof(names[0]), "%s-%s", words[first / 20], words[first % 20]);
	snprintf(names[1], sizeof(names[1]), "%s-%s", words[second / 20], words[second % 20]);
	snprintf(path, sizeof(path), format, names[0], names[1]);
	return path;
}

static void the_kernel_keeps_a_hundred_values_of_a_position(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	template_of(&router, "/u/7/x");
	for (int i = 0; i < 99; i++)
		template_of(&router, path_with("/u/%s/x", i, 0));
	assert_string_equal(template_of(&router, "/u/last/x"), "/u/last/x");
	assert_string_equal(template_of(&router, "/u/late/x"), "/u/:id/x");
	assert_string_equal(template_of(&router, "/u/late/y"), "/u/:id/y");
	assert_string_equal(template_of(&router, "/u/"), "/u/");
	assert_string_equal(template_of(&router, "/v/late"), "/v/late");
	router_close(&router);
}

static void the_hundredth_value_folds_the_earlier_ones(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, (const char *[]){ "/u/me" }, 1);
	answer(&router, "/u/", 200);
	answer(&router, "/v/red-red", 200);
	for (int i = 0; i < 99; i++)
		assert_int_equal(answer(&router, path_with("/u/%s/x", i, 0), i % 5 ? 200 : 403), 0);
	assert_string_equal(template_of(&router, "/u/red-red/x"), "/u/red-red/x");
	assert_int_equal(answer(&router, "/u/last", 200), 100);
	assert_string_equal(template_of(&router, "/u/red-red/x"), "/u/:id/x");
	assert_string_equal(template_of(&router, "/u/red-red/y"), "/u/:id/y");
	assert_string_equal(template_of(&router, "/u/last"), "/u/:id");
	assert_string_equal(template_of(&router, "/u/"), "/u/");
	assert_string_equal(template_of(&router, "/u/me"), "/u/me");
	assert_string_equal(template_of(&router, "/v/red-red"), "/v/red-red");
	router_close(&router);
}

static void names_that_were_never_found_fold_no_others(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int i = 0; i < 100; i++)
		answer(&router, path_with("/u/%s", i, 0), i % 5 == 4 ? 404 : 200);
	assert_string_equal(template_of(&router, "/u/red-red"), "/u/red-red");
	assert_string_equal(template_of(&router, path_with("/u/%s", 4, 0)), "/u/:id");
	router_close(&router);
}

static void a_fold_that_crowds_a_later_position_folds_it_too(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int i = 0; i < 100; i++)
		answer(&router, path_with("/repos/%s/%s/issues", i, 399 - i), 200);
	assert_string_equal(template_of(&router, path_with("/repos/%s/%s/issues", 0, 399)),
			    "/repos/:id/:id/issues");
	router_close(&router);
}

static void a_scanner_folds_only_its_own_paths(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	answer(&router, "/health", 200);
	answer(&router, "/admin", 401);
	answer(&router, "/users/7", 200);
	answer(&router, "/users/8", 404);
	for (int i = 0; i < 200; i++)
		answer(&router, path_with("/%s", i, 0), 404);
	assert_string_equal(template_of(&router, "/red-red"), "/:id");
	assert_string_equal(template_of(&router, "/health"), "/health");
	assert_string_equal(template_of(&router, "/admin"), "/admin");
	assert_string_equal(template_of(&router, "/users/9"), "/users/:id");
	router_close(&router);
}

static void ids_take_no_room_from_names(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int i = 0; i < 10000; i++)
		assert_string_equal(
			template_of_format(&router, "/zq%xk/send/ann%d@x.org", i + 256, i),
			"/:id/send/:id");
	assert_int_equal(router.nodes.count, 4);
	assert_string_equal(template_of(&router, "/health"), "/health");
	router_close(&router);
}

static void templates_and_their_tree_are_bounded(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int i = 0; i < 100000; i++)
		assert_non_null(template_of(&router, path_with("/%s/%s/z", i % 317, i / 317)));
	assert_int_equal(router.names.templates.count, MAX_ROUTES);
	assert_in_range(router.nodes.count, MAX_ROUTES, 3 * MAX_ROUTES);
	assert_string_equal(template_of(&router, "/red-blue/red-red/z"), "/red-blue/red-red/z");
	assert_string_equal(template_of(&router, "/new/red-red/z"), "/:id/red-red/z");
	assert_string_equal(template_of(&router, "/red-blue/new"), "_OTHER");
	router_close(&router);
}

static void a_service_has_a_limit_on_its_routes(void **state)
{
	struct route_folds folds;

	(void)state;
	route_folds_init(&folds);
	for (int i = 0; i < MAX_SERVICE_ROUTES; i++)
		assert_int_equal(route_folds_add(&folds, path_with("/%s/%s", i % 400, i / 400)),
				 i + 1);
	assert_int_equal(route_folds_add(&folds, "/new"), 0);
	assert_int_equal(route_folds_add(&folds, "/red-red/red-red"), 1);
	route_folds_free(&folds);
}

static void paths_past_the_limits_are_other(void **state)
{
	char deep[2 * MAX_ROUTE_SEGMENTS + 3] = "", *end = deep;
	struct router router;

	(void)state;
	router_open(&router, (const char *[]){ "/s/*" }, 1);
	assert_string_equal(template_of_format(&router, "/%0*d", ROUTE_PATH_SIZE - 2, 0), "/:id");
	assert_string_equal(template_of_format(&router, "/%0*d", ROUTE_PATH_SIZE - 1, 0), "_OTHER");
	assert_string_equal(template_of_format(&router, "/s/%0*d", 300, 0), "/s/*");
	for (int i = 0; i < MAX_ROUTE_SEGMENTS; i++)
		end = stpcpy(end, "/a");
	assert_string_equal(template_of(&router, deep), deep);
	stpcpy(end, "/a");
	assert_string_equal(template_of(&router, deep), "_OTHER");
	router_close(&router);
}

static void the_first_pattern_that_matches_wins(void **state)
{
	static const char *const patterns[] = {
		"/users/me",
		"/users/:name",
		"/2024/{slug}/edit",
		"/s/*",
		"/s/a",
		"/*/raw",
		"/blog/[slug]",
		"/docs/[...path]",
		"/shop/[[...path]]",
		"/v1/messages:send",
	};
	static const struct example examples[] = {
		{ "/users/me", "/users/me" },
		{ "/users/7", "/users/:name" },
		{ "/users/ann/", "/users/:name" },
		{ "/users/", "/users/" },
		{ "/users/7/posts", "/users/:id/posts" },
		{ "/2024/x/edit", "/2024/{slug}/edit" },
		{ "/2025/x/edit", "/:id/x/edit" },
		{ "/s", "/s" },
		{ "/s/", "/s/*" },
		{ "/s/a", "/s/*" },
		{ "/s/a/b/c", "/s/*" },
		{ "/blog/hello", "/blog/[slug]" },
		{ "/blog/hello/more", "/blog/hello/more" },
		{ "/docs", "/docs" },
		{ "/docs/a", "/docs/[...path]" },
		{ "/docs/a/b", "/docs/[...path]" },
		{ "/shop", "/shop/[[...path]]" },
		{ "/shop/a/b", "/shop/[[...path]]" },
		{ "/v1/messages:send", "/v1/messages:send" },
		{ "/v1/messages:list", "/v1/messages:list" },
		{ "/t/raw", "/*/raw" },
		{ "/t/u/raw", "/t/u/raw" },
	};
	struct router router;

	(void)state;
	router_open(&router, patterns, ARRAY_SIZE(patterns));
	array_for_each(example, examples)
		assert_string_equal(template_of(&router, example->path), example->template);
	router_close(&router);
}

static void each_of_the_most_patterns_is_found(void **state)
{
	static char texts[MAX_ROUTE_PATTERNS][24];
	const char *patterns[MAX_ROUTE_PATTERNS];
	struct router router;

	(void)state;
	for (int i = 0; i < MAX_ROUTE_PATTERNS; i++) {
		snprintf(texts[i], sizeof(texts[i]), "/p%d/:x", i);
		patterns[i] = texts[i];
	}
	router_open(&router, patterns, MAX_ROUTE_PATTERNS);
	for (int i = 0; i < MAX_ROUTE_PATTERNS; i++)
		assert_string_equal(template_of_format(&router, "/p%d/v%d", i, i), patterns[i]);
	router_close(&router);
}

static void segments_of_every_length_are_told_apart(void **state)
{
	(void)state;
	for (int length = 1; length < ROUTE_PATH_SIZE - 3; length++) {
		char pattern[400], path[400];
		struct router router;

		snprintf(pattern, sizeof(pattern), "/%0*d/*", length, 1);
		router_open(&router, (const char *[]){ pattern }, 1);
		snprintf(path, sizeof(path), "/%0*d/a", length, 1);
		assert_string_equal(template_of(&router, path), pattern);
		assert_string_equal(template_of_format(&router, "/%0*d/a", length, 2), "/:id/a");
		router_close(&router);
	}
}

static void a_bad_pattern_is_refused_with_its_fault(void **state)
{
	static const char *const faults[][2] = {
		{ "", "start with a slash" },
		{ "users/:id", "start with a slash" },
		{ "/a?b=1", "no query" },
		{ "/a b", "no space" },
		{ "/a\r", "control" },
		{ "/img/*.png", "whole segments" },
		{ "/a/***", "whole segments" },
		{ "/a/:rest*", "whole segments" },
		{ "/a/**/b", "only its last" },
		{ "/[...a]/b", "only its last" },
		{ "/[[lang]]/a", "no optional" },
		{ "/(shop)/a", "no optional" },
		{ "/[id].json", "plain name" },
		{ "/:id.json", "plain name" },
		{ "/:from-:to", "plain name" },
		{ "/file-:id", "plain name" },
		{ "/:id(\\d+)", "plain name" },
		{ "/:rest+", "plain name" },
		{ "/{id:int}", "plain name" },
		{ "/[id=integer]", "plain name" },
		{ "/<id>", "plain name" },
		{ "/[id", "plain name" },
		{ "/[]", "plain name" },
		{ "/[...]", "plain name" },
		{ "/:", "plain name" },
	};
	struct error error;

	(void)state;
	array_for_each(fault, faults) {
		assert_int_equal(route_pattern_check((*fault)[0], &error), -EINVAL);
		assert_non_null(strstr(error.message, (*fault)[1]));
	}
	assert_int_equal(route_pattern_check("/", &error), 0);
	assert_int_equal(route_pattern_check("/:user-id/[a_1]/$ref/delta()/@me", &error), 0);
	assert_int_equal(route_pattern_check("/a/:b/{c}/*/**", &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_become_variables),
		cmocka_unit_test(the_kernel_keeps_a_hundred_values_of_a_position),
		cmocka_unit_test(the_hundredth_value_folds_the_earlier_ones),
		cmocka_unit_test(names_that_were_never_found_fold_no_others),
		cmocka_unit_test(a_fold_that_crowds_a_later_position_folds_it_too),
		cmocka_unit_test(a_scanner_folds_only_its_own_paths),
		cmocka_unit_test(ids_take_no_room_from_names),
		cmocka_unit_test(a_service_has_a_limit_on_its_routes),
		cmocka_unit_test(templates_and_their_tree_are_bounded),
		cmocka_unit_test(paths_past_the_limits_are_other),
		cmocka_unit_test(the_first_pattern_that_matches_wins),
		cmocka_unit_test(each_of_the_most_patterns_is_found),
		cmocka_unit_test(segments_of_every_length_are_told_apart),
		cmocka_unit_test(a_bad_pattern_is_refused_with_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
