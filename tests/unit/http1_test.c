#include "unit/unit.h"

#include "unit/http1_driver.h"

#define FAKE "GET /fake HTTP/1.1\r\n\r\n"
#define CHUNKS "16;x=y\r\n" FAKE "\r\n5\r\n0\r\n\r\n\r\n000\r\nContent-Length: 9\r\n\r\n"

struct example {
	const char *bytes, *expected;
};

static void check(enum reading reading, const char *bytes, size_t size, const char *expected)
{
	static const size_t pieces[] = { 0, 1, 3, 9, 40, 700 };

	array_for_each(piece, pieces) {
		for (unsigned seed = 0; seed < (*piece > 1 ? 20 : 1); seed++) {
			char *found = transcribe(reading, bytes, size, *piece, seed);

			assert_string_equal(found, expected);
			free(found);
		}
	}
}

static void requests_are_framed_however_they_are_split(void **state)
{
	static const struct example examples[] = {
		{ "GET / HTTP/1.1\r\nHost: x\r\n\r\n\r\nHEAD /b HTTP/1.0\n\n", "GET /;HEAD /b;" },
		{ "GET /a/b?c=/d HTTP/1.1\r\n\r\nGET /e#f HTTP/1.1\r\n\r\n", "GET /a/b;GET /e;" },
		{ "UNSUBSCRIBE /\xc3\xa9 HTTP/1.1\r\n\r\n", "UNSUBSCRIBE /\xc3\xa9;" },
		{ "UNSUBSCRIBED / HTTP/1.1\r\n\r\nGETS / HTTP/1.1\r\n\r\n", "_OTHER /;_OTHER /;" },
		{ "GET http://u:p@h:80/a?b HTTP/1.1\r\n\r\n", "GET /a;" },
		{ "GET http://h?a/b HTTP/1.1\r\n\r\n", "GET /;" },
		{ "CONNECT h:443 HTTP/1.1\r\n\r\nOPTIONS * HTTP/1.1\r\n\r\n",
		  "CONNECT ;OPTIONS *;" },
		{ "PUT /a HTTP/1.1\r\nCONTENT-length: \t022 \r\n\r\n" FAKE FAKE,
		  "PUT /a;GET /fake;" },
		{ "PUT /a HTTP/1.1\r\nContent-Length: 23\r\n\r\n" FAKE, "PUT /a" },
		{ "PUT /a HTTP/1.1\r\nContent-Length: 8589934614\r\n\r\n" FAKE, "PUT /a" },
		{ "GET /a HTTP/1.1\r\nContent-Lengths: 5\r\nX-Content-Length: 5\r\nTE: chunked\r\n"
		  "Content-Type: content-length: 5\r\n\r\n",
		  "GET /a;" },
		{ "POST /a HTTP/1.1\r\nTransfer-Encoding: gzip, Chunked \r\n\r\n" CHUNKS FAKE,
		  "POST /a;GET /fake;" },
		{ "POST /a HTTP/1.1\r\nTransfer-Encoding:chunked\r\nContent-Length: 1\r\n\r\n" CHUNKS,
		  "POST /a;" },
		{ "POST /a HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding:chunked\r\n\r\n" CHUNKS,
		  "POST /a;" },
		{ "POST /a HTTP/1.1\r\nTransfer-Encoding: xchunked\r\n\r\n", "POST /a!" },
		{ "POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n", "POST /a!" },
		{ "PUT /a HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "!" },
		{ "PUT /a HTTP/1.1\r\nContent-Length: 18446744073709551616\r\n\r\n", "!" },
		{ "GET /io/?EIO=4&transport=polling&t=1 HTTP/1.1\r\n\r\n" FAKE,
		  "GET /io/ held;GET /fake;" },
		{ "POST /io/?transport=polling HTTP/1.1\r\n\r\n", "POST /io/;" },
		{ "GET /a?xtransport=polling&transport=train&t HTTP/1.1\r\n\r\n", "GET /a;" },
		{ "PROXY TCP4 192.0.2.1 192.0.2.2 56324 443\r\n" FAKE, "GET /fake;" },
		{ "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "!" },
		{ "GET key\r\n", "!" },
		{ "PING\r\n", "!" },
		{ "*1\r\n$4\r\nPING\r\n", "!" },
		{ "SELECT * FROM t\r\n", "!" },
		{ "HTTP/1.1 200 OK\r\n\r\n", "!" },
	};

	(void)state;
	array_for_each(example, examples)
		check(REQUESTS, example->bytes, strlen(example->bytes), example->expected);
}

static void responses_are_framed_however_they_are_split(void **state)
{
	static const struct example examples[] = {
		{ "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.0 404\r\nContent-Length: 1\r\n\r\nx",
		  "200;404;" },
		{ "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 \r\n\r\nHTTP/1.1 204 x\r\n\r\n"
		  "HTTP/1.1 304 x\r\nContent-Length: 5\r\n\r\n"
		  "HTTP/1.1 304 x\r\nTransfer-Encoding: chunked\r\n\r\n",
		  "100;103;204;304;304;" },
		{ "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" CHUNKS, "200;" },
		{ "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 500 x\r\nContent-Length: 0\r\n\r\n", "200" },
		{ "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n", "200" },
		{ "HTTP/1.1 200 OK\r\ncontent-type:Text/Event-Stream; charset=utf-8\r\n\r\n",
		  "200 held" },
		{ "HTTP/1.1 200 OK\r\nContent-Type: text/event\r\nX: text/event-stream\r\n\r\n",
		  "200" },
		{ "HTTP/1.1 20 OK\r\n\r\n", "!" },
		{ "HTTP/2 200\r\n\r\n", "!" },
		{ "+OK\r\n", "!" },
		{ FAKE, "!" },
	};

	(void)state;
	array_for_each(example, examples)
		check(RESPONSES, example->bytes, strlen(example->bytes), example->expected);
}

static void a_binary_proxy_header_is_stepped_over(void **state)
{
	static const char bytes[] = "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"
				    "GET / \r\n\1\2\3\4" FAKE;

	(void)state;
	check(REQUESTS, bytes, sizeof(bytes) - 1, "GET /fake;");
}

static void a_request_that_is_made_gives_its_host(void **state)
{
	static const char bytes[] = "GET /a HTTP/1.1\r\nHostile: x\r\nHOST: billing.test:81\r\n\r\n"
				    "GET /b HTTP/1.0\r\n\r\n";

	(void)state;
	check(REQUESTS_MADE, bytes, sizeof(bytes) - 1, "GET  billing.test:81\r;GET ;");
}

static void write_noise(FILE *out, size_t size, const char *alphabet, unsigned *seed)
{
	while (size--)
		fputc(alphabet[rand_r(seed) % strlen(alphabet)], out);
}

static void write_request(FILE *out, FILE *expected, unsigned *seed)
{
	static const char body[] = "\r\n0 GET/HTP1.\x80\xff";
	size_t size = rand_r(seed) % 2000, path_size = rand_r(seed) % 300;
	const char *method = http_method_name(1 + rand_r(seed) % 35);
	unsigned path_seed = *seed;

	fprintf(out, "%s /", method);
	fprintf(expected, "%s /", method);
	write_noise(out, path_size, "ab/%\x8a\xa0", seed);
	write_noise(expected, MIN(path_size, ROUTE_PATH_SIZE - 1), "ab/%\x8a\xa0", &path_seed);
	fputc(';', expected);
	fputc('?', out);
	write_noise(out, rand_r(seed) % 100, "q?#/", seed);
	fputs(" HTTP/1.1\r\n", out);
	for (int count = rand_r(seed) % 5; count--; fputs("\r\n", out))
		write_noise(out, 1 + rand_r(seed) % 600, "ct: \x0b\x8a", seed);
	if (rand_r(seed) % 2) {
		fprintf(out, "Content-Length: %zu\r\n\r\n", size);
		write_noise(out, size, body, seed);
		return;
	}
	fputs("Transfer-Encoding: chunked\r\n\r\n", out);
	for (; size; size /= 7, fputs("\r\n", out)) {
		fprintf(out, size % 2 ? "%zx\r\n" : "%zX\r\n", size);
		write_noise(out, size, body, seed);
	}
	fputs("0\r\n\r\n", out);
}

static void random_pipelines_give_the_requests_that_made_them(void **state)
{
	char *bytes, *expected;
	size_t size, expected_size;
	FILE *out = open_memstream(&bytes, &size);
	FILE *transcript = open_memstream(&expected, &expected_size);
	unsigned seed = 1;

	(void)state;
	for (int i = 0; i < 60; i++)
		write_request(out, transcript, &seed);
	fclose(out);
	fclose(transcript);
	check(REQUESTS, bytes, size, expected);
	free(bytes);
	free(expected);
}

static void a_body_costs_nothing_for_its_size(void **state)
{
	static char message[MIB];
	int head = sprintf(message, "HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n");
	size_t before = fetched_bytes;
	char *found = transcribe(RESPONSES, message, head + 1000000, 0, 0);

	(void)state;
	assert_string_equal(found, "200;");
	assert_int_equal(fetched_bytes - before, INPUT_WINDOW);
	free(found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_are_framed_however_they_are_split),
		cmocka_unit_test(responses_are_framed_however_they_are_split),
		cmocka_unit_test(a_binary_proxy_header_is_stepped_over),
		cmocka_unit_test(a_request_that_is_made_gives_its_host),
		cmocka_unit_test(random_pipelines_give_the_requests_that_made_them),
		cmocka_unit_test(a_body_costs_nothing_for_its_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
