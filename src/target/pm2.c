#include "target/pm2.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define MAX_ENVIRONMENT (8 * MIB)

/* The daemon's title is "PM2 v7.0.4: God Daemon (...)". In a container it runs in pm2-runtime. */
static bool is_pm2_itself(const struct application *application)
{
	static const char *const commands[] = { "pm2", "pm2-runtime", "pm2-docker", "pm2-dev" };
	const char *script = application->names[NAME_OF_SCRIPT];

	array_for_each(command, commands) {
		if (strcmp(script, *command) == 0)
			return true;
	}
	return strcmp(application->names[NAME_OF_TITLE], "PM2") == 0 ||
	       (strcmp(script, "Daemon") == 0 &&
		strcmp(application->names[NAME_OF_DIRECTORY], "lib") == 0);
}

/* `prefix` is a variable's name and its equals sign. */
static char *find_value(char *environment, size_t size, const char *prefix)
{
	for (char *entry = environment; entry < environment + size; entry += strlen(entry) + 1) {
		if (text_starts_with(entry, prefix))
			return entry + strlen(prefix);
	}
	return NULL;
}

/* In fork mode each of its settings is a variable. In cluster mode they are one, in JSON. */
bool pm2_name_in(char *environment, size_t size, char name[MAX_SERVICE_NAME])
{
	char *json = find_value(environment, size, "pm2_env=");
	struct json *settings = NULL;
	const char *found = NULL;

	if (json && !json_parse(json, strlen(json), &settings, NULL))
		found = json_string(json_get(settings, "name"));
	else if (!json && find_value(environment, size, "pm_id="))
		found = find_value(environment, size, "name=");
	text_copy(name, MAX_SERVICE_NAME, found ?: "");
	free(settings);
	return name[0];
}

bool pm2_name(const struct target *target, const struct application *application,
	      char name[MAX_SERVICE_NAME])
{
	char *environment;
	bool has_name;
	size_t size;

	if (is_pm2_itself(application)) {
		text_copy(name, MAX_SERVICE_NAME, "pm2");
		return true;
	}
	if (target_read_file(target, ACCESS_PROC_FILE, "environ", MAX_ENVIRONMENT, &environment,
			     &size))
		return false;
	has_name = pm2_name_in(environment, size, name);
	explicit_bzero(environment, size);
	free(environment);
	return has_name;
}
