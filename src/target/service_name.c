#include "target/service_name.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "target/command_line.h"

#define MAX_PACKAGE_JSON (4 * MIB)
#define MAX_PACKAGE_DEPTH 8

/* Only where the process is directly in the unit: below one are users' sessions and containers. */
static bool name_from_unit(const struct target *target, char name[MAX_SERVICE_NAME])
{
	char cgroup[PATH_MAX];

	if (proc_cgroup_read(target->id.pid, cgroup, sizeof(cgroup)) ||
	    !text_ends_with(cgroup, ".service"))
		return false;
	*strrchr(cgroup, '.') = '\0';
	text_copy(name, MAX_SERVICE_NAME, text_basename(cgroup));
	return name[0];
}

static bool name_from_manifest(const struct target *target, const char *path,
			       char name[MAX_SERVICE_NAME])
{
	struct json *manifest = NULL;
	size_t size;
	char *text;

	if (target_read_file(target, ACCESS_READABLE_FILE, path, MAX_PACKAGE_JSON, &text, &size))
		return false;
	name[0] = '\0';
	if (!text_decode(&text, &size) && !json_parse(text, size, &manifest, NULL))
		text_copy(name, MAX_SERVICE_NAME, json_string(json_get(manifest, "name")) ?: "");
	free(manifest);
	free(text);
	return name[0];
}

/* The nearest named package.json above the script. A tool in node_modules runs for the project that
 * has it. */
static bool name_from_package(const struct target *target, const char *script,
			      char name[MAX_SERVICE_NAME])
{
	const char *dependencies = strstr(script, "node_modules/");
	int length = (dependencies ?: text_basename(script)) - script;
	char directory[PATH_MAX], path[PATH_MAX + sizeof("package.json")];

	if (length > PATH_MAX - 3 * MAX_PACKAGE_DEPTH - 1)
		return false;
	text_copy(directory, length + 1, script);
	for (int depth = 0; depth < MAX_PACKAGE_DEPTH; depth++) {
		snprintf(path, sizeof(path), "%spackage.json", directory);
		if (name_from_manifest(target, path, name))
			return true;
		text_copy(directory + length + 3 * depth, 4, "../");
	}
	return false;
}

static void name_from_script(const char *script, char name[MAX_SERVICE_NAME])
{
	char *extension;

	text_copy(name, MAX_SERVICE_NAME, text_basename(script));
	extension = strrchr(name, '.');
	if (extension && extension != name)
		*extension = '\0';
}

/* A title may hold arguments, which are never kept: only its first word will do. */
static void name_from_title(const char *title, char name[MAX_SERVICE_NAME])
{
	text_copy(name, MIN(MAX_SERVICE_NAME, strcspn(title, " ") + 1), title);
	text_copy(name, MAX_SERVICE_NAME, text_basename(name));
}

char *service_name_find(const struct target *target)
{
	char name[MAX_SERVICE_NAME] = "";
	struct command_line line;
	const char *script;

	if (name_from_unit(target, name))
		return strdup(name);
	command_line_read(target, &line);
	script = command_line_script(&line);
	if (!name_from_package(target, script ?: "", name)) {
		if (script)
			name_from_script(script, name);
		else
			name_from_title(line.words ?: "", name);
	}
	command_line_free(&line);
	return strdup(name[0] ? name : "node");
}
