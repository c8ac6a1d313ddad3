/* The input as a section of notes, as a probe's arguments, and as what follows "usdt:". */
#include <stdlib.h>
#include <string.h>

#include "events/calls/usdt_request.h"
#include "sym/usdt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t find_variable(const char *name, void *context)
{
	(void)context;
	return strlen(name);
}

static void parse_arguments(const char *text)
{
	struct usdt_spec spec;

	usdt_parse_spec(text, &(struct usdt_syntax){ USDT_X86_64, find_variable }, &spec);
	usdt_parse_spec(text, &(struct usdt_syntax){ USDT_ARM64 }, &spec);
}

static int visit(const struct usdt_site *site, void *context)
{
	(void)context;
	parse_arguments(site->arguments);
	return !strcmp(site->provider, site->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct usdt_request request;
	struct error error;

	usdt_parse_notes(data, size, size, visit, NULL);
	if (text) {
		parse_arguments(text);
		usdt_request_parse(text, &request, &error);
	}
	free(text);
	return 0;
}
