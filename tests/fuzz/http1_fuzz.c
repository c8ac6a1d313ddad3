/*
 * What the parser finds must not depend on how the bytes are split, and hold nothing of a query.
 * Where the quick path sees one whole request, the parser must not see more, or less.
 */
#include "net/proto/websocket.h"
#include "unit/http1_glance_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_glances(const char *bytes, size_t size)
{
	struct input input = opened(bytes, size);
	uint32_t messages = 0;

	if (shape_of(bytes, size)) {
		char *found = transcribe(REQUESTS, bytes, size, 0, 0);
		const char *rest = strchr(found, ';');

		/* It leaves the rest of the first line to Node, which answers a bad one with 400.
		 */
		if (strcmp(found, "!") != 0 &&
		    (!rest || found[strlen(found) - 1] != ';' || strstr(rest, ";GET /")))
			abort();
		free(found);
	}
	glance_at_response(&input, size % 64);
	websocket_detect(&input, size % 2);
	while (websocket_step(&input, &messages))
		;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_glances((const char *)data, size);
	for (enum reading reading = REQUESTS; reading <= RESPONSES; reading++) {
		char *whole = transcribe(reading, (const char *)data, size, 0, 0);
		char *split = transcribe(reading, (const char *)data, size, 11, size);

		if (strcmp(whole, split) != 0 || (reading == REQUESTS && strchr(whole, '?')))
			abort();
		free(whole);
		free(split);
	}
	return 0;
}
