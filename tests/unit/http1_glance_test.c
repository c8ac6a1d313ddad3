#include "unit/unit.h"

#include "net/proto/websocket.h"
#include "unit/http1_glance_driver.h"

#define GET(target, headers) "GET " target " HTTP/1.1\r\nHost: x\r\n" headers "\r\n"
#define SHAPE(text) shape_of(text, strlen(text))
#define OK "HTTP/1.1 200 OK\r\n"

static void only_one_whole_get_without_a_body_has_a_shape(void **state)
{
	static const char *const others[] = {
		"POST / HTTP/1.1\r\n\r\n",
		"GET http://x/ HTTP/1.1\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: x\r\n",
		"GET / HTTP/1.1\nHost: x\n\nGET / HTTP/1.1\r\n\r\n",
		GET("/", "") GET("/", ""),
		GET("/", "CONTENT-length: 4\r\n"),
		GET("/", "Transfer-Encoding: chunked\r\n"),
		GET("/a#b", ""),
	};

	(void)state;
	assert_true(
		SHAPE(GET("/", "Connection: keep-alive\r\nTE: x\r\nCookie: content-length\r\n")));
	array_for_each(other, others)
		assert_false(SHAPE(*other));
}

static void paths_share_a_shape_only_where_plain_ids_differ(void **state)
{
	static const char *const distinct[] = {
		GET("/", ""),
		GET("//", ""),
		GET("/users", ""),
		GET("/users/", ""),
		GET("/users/1", ""),
		GET("/users/1a", ""),
		GET("/1/users", ""),
		GET("/users/1/1", ""),
		GET("/customer", ""),
		GET("/customers", ""),
		GET("/users/0123456789abcde", ""),
	};

	(void)state;
	array_for_each(one, distinct)
		array_for_each(other, distinct)
			assert_int_equal(SHAPE(*one) == SHAPE(*other), one == other);
	assert_int_equal(SHAPE(GET("/users/1", "")), SHAPE(GET("/users/123456789012?a=/b", "")));
	assert_int_equal(SHAPE(GET("/users/1", "")),
			 SHAPE(GET("/users/123e4567-e89b-12d3-A456-426614174000", "")));
}

static uint16_t status_of(const char *bytes, uint64_t length_at)
{
	struct input input = opened(bytes, strlen(bytes));

	return glance_at_response(&input, length_at);
}

static void only_one_whole_response_has_a_status(void **state)
{
	static char large[MIB];
	const size_t at = strlen(OK);

	(void)state;
	assert_int_equal(status_of(OK "Content-Length: 5\r\nA: b\r\n\r\nhello", at), 200);
	assert_int_equal(status_of("HTTP/1.1 503 No\r\ncontent-length: 0\r\n\r\n", at), 503);
	assert_int_equal(status_of("HTTP/1.1 304 Not Modified\r\nETag: x\r\n\r\n", 0), 304);
	memset(large + sprintf(large, OK "Content-Length: 1000001\r\n\r\n"), 'x', 1000001);
	assert_int_equal(status_of(large, at), 200);

	assert_false(status_of(OK "Content-Length: 5\r\n\r\nhell", at));
	assert_false(status_of(OK "Content-Length: 5\r\n\r\nhello!", at));
	assert_false(status_of(OK "Content-Length: 5000\r\n\r\n", at));
	assert_false(status_of(OK "Content-Length: x\r\n\r\n", at));
	assert_false(status_of(OK "A: b\r\nContent-Length: 0\r\n\r\n", at));
	assert_false(status_of(OK "Content-Length: 0\r\n\r\n", 0));
	assert_false(status_of("HTTP/1.1 100 Go\r\nContent-Length: 0\r\n\r\n", at));
}

static void websocket_frames_are_known_by_their_exact_size(void **state)
{
	static char frames[3000] = "\x81\x82maskhi"
				   "\x89\x80mask"
				   "\xc2\xfe\x07\xd0mask";
	struct input input = opened(frames, 8);
	uint32_t messages = 0;

	(void)state;
	assert_true(websocket_detect(&input, true));
	assert_false(websocket_detect(&input, false));
	input = opened(frames, 9);
	assert_false(websocket_detect(&input, true));

	memcpy(frames + 22 + 2000, frames, 8);
	input_from_buffer(&input, (uint64_t)frames, sizeof(frames));
	while (websocket_step(&input, &messages))
		;
	assert_int_equal(messages, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_one_whole_get_without_a_body_has_a_shape),
		cmocka_unit_test(paths_share_a_shape_only_where_plain_ids_differ),
		cmocka_unit_test(only_one_whole_response_has_a_status),
		cmocka_unit_test(websocket_frames_are_known_by_their_exact_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
