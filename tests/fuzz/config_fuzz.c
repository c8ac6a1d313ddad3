#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "service/config.h"
#include "service/http/listener.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int set(void *context, const char *key, const char *value, struct error *error)
{
	bool flag;

	(void)context;
	host_is_loopback(value);
	return strcmp(key, "listen") == 0 ? listener_check(value, error)
					  : config_parse_flag(value, &flag, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = calloc(1, size + 1);
	struct strings texts;
	struct error error;

	if (!text)
		return 0;
	memcpy(text, data, size);
	strings_init(&texts);
	config_parse(&(struct config_parser){ "file", &texts, set }, text, size, &error);
	strings_free(&texts);
	free(text);
	return 0;
}
