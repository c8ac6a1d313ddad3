#include "events/socket/grpc_methods.h"

#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct method {
	uint64_t id;
	char name[GRPC_PATH_SIZE];
};

void grpc_methods_init(struct table *methods)
{
	*methods = TABLE_OF(struct method, id);
}

/* Only "/package.Service/Method" is surely a name from the code, and not a user's data. */
static bool is_method_path(const char *path)
{
	const char *slash = path + 1 + strspn(path + 1, NAME_LETTERS ".");

	return path[0] == '/' && slash > path + 1 && slash[0] == '/' && slash[1] &&
	       !slash[1 + strspn(slash + 1, NAME_LETTERS)];
}

void grpc_methods_learn(struct table *methods, const struct grpc_method_record *record)
{
	struct method *method;

	/* One that fills its room may have been cut. */
	if (strnlen(record->path, GRPC_PATH_SIZE) >= GRPC_PATH_SIZE - 1 ||
	    !is_method_path(record->path) || methods->count >= MAX_GRPC_METHODS)
		return;
	method = table_get(methods, &record->id);
	if (method)
		memcpy(method->name, record->path + 1, GRPC_PATH_SIZE - 1);
}

const char *grpc_method_name(const struct table *methods, uint64_t result)
{
	const struct method *method =
		table_find(methods, &(uint64_t){ result & ~GRPC_STATUS_MASK });

	return method ? method->name : NULL;
}

const char *grpc_status_name(uint64_t result)
{
#define STATUS_NAME(NAME) #NAME,
	static const char *const names[] = { GRPC_STATUSES(STATUS_NAME) };
	uint64_t status = result & GRPC_STATUS_MASK;

	return names[status < GRPC_STATUS_COUNT ? status : GRPC_UNKNOWN];
}
