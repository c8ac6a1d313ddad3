#include "model/db_marks.h"

#include <string.h>

#include "base/macros.h"

bool db_call_has_failed(const struct series_name *name)
{
	static const char *const routine[] = { "", "MOVED", "ASK", "NOSCRIPT", "BUSYGROUP" };
	const char *operation = series_label(name, LABEL_DB_OPERATION);

	array_for_each(error, routine)
		if (strcmp(series_label(name, LABEL_ERROR_TYPE), *error) == 0)
			return false;
	return strcmp(operation, "CLIENT") != 0 && strcmp(operation, "HELLO") != 0;
}
