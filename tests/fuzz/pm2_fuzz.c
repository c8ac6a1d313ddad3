/* The input is a process's environment. */
#include <string.h>

#include "target/pm2.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *environment = calloc(1, size + 1), name[MAX_SERVICE_NAME];

	if (!environment)
		return 0;
	memcpy(environment, data, size);
	if (pm2_name_in(environment, size, name) != (strlen(name) > 0))
		abort();
	free(environment);
	return 0;
}
