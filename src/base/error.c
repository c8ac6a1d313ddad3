#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_describe(struct error *error, const char *format, ...)
{
	struct error described;
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(described.message, sizeof(described.message), format, arguments);
	va_end(arguments);
	*error = described;
}
