#include "service/http/exchange.h"

#include <microhttpd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *exchange_header(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_argument(const struct exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

static double quality_of(const char *entry, size_t length)
{
	for (const char *end = entry + length; (entry = memchr(entry, ';', end - entry));) {
		entry += 1 + strspn(entry + 1, " \t");
		if (strncasecmp(entry, "q=", 2) == 0)
			return strtod(entry + 2, NULL);
	}
	return 1;
}

double exchange_preference(const struct exchange *exchange, const char *header, const char *item)
{
	const char *entry = exchange_header(exchange, header) ?: "";
	double best = 0;

	while (*(entry += strspn(entry, ", \t"))) {
		size_t length = strcspn(entry, ",");

		if (strncasecmp(entry, item, strlen(item)) == 0)
			best = MAX(best, quality_of(entry, length));
		entry += length;
	}
	return best;
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
{
	va_list arguments;

	exchange->status = status;
	exchange->content_type = TEXT_TYPE;
	exchange->is_compressed = false;
	exchange->file_name[0] = '\0';
	/* A stream in memory ends where it was last written. */
	rewind(exchange->body);
	va_start(arguments, format);
	vfprintf(exchange->body, format, arguments);
	va_end(arguments);
	fputc('\n', exchange->body);
}
