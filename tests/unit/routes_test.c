#include "unit/unit.h"

#include "events/socket/routes.h"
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
		{ "/v1/-1/1.5/12a", "/v1/-1/1.5/12a" },
		{ "/0123456789abcde", "/0123456789abcde" },
		{ "/0123456789abcDEF", "/:id" },
		{ "/0123456789abcdefg", "/0123456789abcdefg" },
		{ "/a/123e4567-E89B-12d3-a456-426614174000", "/a/:id" },
		{ "/a/123e4567-e89b-12d3-a456-42661417400",
		  "/a/123e4567-e89b-12d3-a456-42661417400" },
		{ "/a/123e456-7e89b-12d3-a456-426614174000",
		  "/a/123e456-7e89b-12d3-a456-426614174000" },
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

static void a_position_has_at_most_a_hundred_values(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	template_of(&router, "/u/7/x");
	for (int i = 0; i < 99; i++)
		template_of_format(&router, "/u/n%d/x", i, 0);
	assert_string_equal(template_of(&router, "/u/last/x"), "/u/last/x");
	assert_string_equal(template_of(&router, "/u/late/x"), "/u/:id/x");
	assert_string_equal(template_of(&router, "/u/late/y"), "/u/:id/y");
	assert_string_equal(template_of(&router, "/u/n5/y"), "/u/n5/y");
	assert_string_equal(template_of(&router, "/u/"), "/u/");
	assert_string_equal(template_of(&router, "/v/late"), "/v/late");
	router_close(&router);
}

static void templates_and_their_tree_are_bounded(void **state)
{
	struct router router;

	(void)state;
	router_open(&router, NULL, 0);
	for (int i = 0; i < 100000; i++)
		assert_non_null(template_of_format(&router, "/x%d/y%d/z", i % 317, i / 317));
	assert_int_equal(router.names.templates.count, MAX_ROUTES);
	assert_in_range(router.nodes.count, MAX_ROUTES, 3 * MAX_ROUTES);
	assert_string_equal(template_of(&router, "/x1/y0/z"), "/x1/y0/z");
	assert_string_equal(template_of(&router, "/new/y0/z"), "/:id/y0/z");
	assert_string_equal(template_of(&router, "/x1/new"), "_OTHER");
	router_close(&router);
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
		"/users/me", "/users/:name", "/2024/{slug}/edit", "/s/*", "/s/a", "/*/raw",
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

static void a_bad_pattern_is_refused_with_its_fault(void **state)
{
	static const char *const faults[][2] = {
		{ "", "start with a slash" },	{ "users/:id", "start with a slash" },
		{ "/a?b=1", "no query" },	{ "/a b", "no space" },
		{ "/a\r", "control" },		{ "/img/*.png", "whole segments" },
		{ "/a/***", "whole segments" },
	};
	struct error error;

	(void)state;
	array_for_each(fault, faults) {
		assert_int_equal(route_pattern_check((*fault)[0], &error), -EINVAL);
		assert_non_null(strstr(error.message, (*fault)[1]));
	}
	assert_int_equal(route_pattern_check("/", &error), 0);
	assert_int_equal(route_pattern_check("/a/:b/{c}/*/**", &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ids_become_variables),
		cmocka_unit_test(a_position_has_at_most_a_hundred_values),
		cmocka_unit_test(templates_and_their_tree_are_bounded),
		cmocka_unit_test(paths_past_the_limits_are_other),
		cmocka_unit_test(the_first_pattern_that_matches_wins),
		cmocka_unit_test(each_of_the_most_patterns_is_found),
		cmocka_unit_test(a_bad_pattern_is_refused_with_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
