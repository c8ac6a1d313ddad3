/* What the parser finds must not depend on how the bytes are split, and hold nothing of a query. */
#include "unit/http1_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int is_response = 0; is_response < 2; is_response++) {
		size_t steps;
		char *whole = transcribe(is_response, (const char *)data, size, 0, 0, &steps);
		char *split = transcribe(is_response, (const char *)data, size, 11, size, NULL);

		if (strcmp(whole, split) != 0 || strchr(whole, '?') || steps > 4 * size + 4)
			abort();
		free(whole);
		free(split);
	}
	return 0;
}
