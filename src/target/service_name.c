#include "target/service_name.h"

#include <string.h>

#include "target/pm2.h"
#include "target/unit.h"

char *service_name_find(const struct target *target)
{
	struct application application;
	char name[MAX_SERVICE_NAME];

	application_read(target, &application);
	if (pm2_name(target, &application, name) || unit_name(target, &application, name))
		return strdup(name);
	array_for_each(own, application.names) {
		if (**own)
			return strdup(*own);
	}
	return strdup("node");
}
