#include "model/db_marks.h"

#include <string.h>

#include "base/macros.h"

bool db_call_has_failed(const struct series_name *name)
{
	static const char *const routine[] = { "", "MOVED", "ASK", "NOSCRIPT", "BUSYGROUP" };
	const char *operation = series_label(name, LABEL_DB_OPERATION);
	const char *error = series_label(name, LABEL_ERROR_TYPE);

	array_for_each(each, routine)
		if (strcmp(error, *each) == 0)
			return false;
	/* How a change stream ends: its connection is closed, or its cursor is killed. */
	if (strcmp(operation, "getMore") == 0)
		return strcmp(error, "ECANCELED") != 0 && strcmp(error, "237") != 0;
	return strcmp(operation, "CLIENT") != 0 && strcmp(operation, "HELLO") != 0;
}
