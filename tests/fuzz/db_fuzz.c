/*
 * Any bytes, to each database's parser: turns of the client and the server, with "~~" between.
 * The calls that are found must not depend on how the bytes are split among buffers.
 */
#include "unit/db_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *transcribe(enum db_system system, const uint8_t *data, size_t size, size_t piece)
{
	const uint8_t *end = data + size;

	begin_conversation(system);
	for (bool is_reply = false; data < end; is_reply = !is_reply) {
		const uint8_t *next = memmem(data, end - data, "~~", 2) ?: end;

		transfer(is_reply, data, next - data, piece);
		data = next == end ? end : next + 2;
	}
	return strdup(end_conversation());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct statement_names names;

	detect(data, size);
	for (enum db_system system = DB_POSTGRESQL; system < DB_SYSTEM_COUNT; system++) {
		char *whole = transcribe(system, data, size, size + 1);
		char *split = transcribe(system, data, size, 1 + size % 11);

		if (strcmp(whole, split) != 0)
			abort();
		free(whole);
		free(split);
		statement_name(system, text, &names);
		statement_distrust("1054", &names);
	}
	free(text);
	return 0;
}
