#include "target/application.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "target/command_line.h"

#define MAX_PACKAGE_JSON (4 * MIB)
#define MAX_PACKAGE_DEPTH 8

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
static void name_from_package(const struct target *target, const char *script,
			      char name[MAX_SERVICE_NAME])
{
	const char *dependencies = strstr(script, "node_modules/");
	int length = (dependencies ?: text_basename(script)) - script;
	char directory[PATH_MAX], path[PATH_MAX + sizeof("package.json")];

	if (length > PATH_MAX - 3 * MAX_PACKAGE_DEPTH - 1)
		return;
	text_copy(directory, length + 1, script);
	for (int depth = 0; depth < MAX_PACKAGE_DEPTH; depth++) {
		snprintf(path, sizeof(path), "%spackage.json", directory);
		if (name_from_manifest(target, path, name))
			return;
		text_copy(directory + length + 3 * depth, 4, "../");
	}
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

static void name_from_directory(const char *script, char name[MAX_SERVICE_NAME])
{
	const char *end = strrchr(script, '/') ?: script,
		   *slash = memrchr(script, '/', end - script);
	const char *start = slash ? slash + 1 : script;

	if (*start != '.')
		text_copy(name, MIN(MAX_SERVICE_NAME, end - start + 1), start);
}

static bool is_launcher(const char *program)
{
	static const char *const launchers[] = {
		"npm",	    "npm-cli", "npx",	  "npx-cli",	  "yarn",	 "pnpm",
		"corepack", "nodemon", "forever", "concurrently", "npm-run-all", "run-p",
		"turbo",    "lerna",   "nx",	  "cross-env",	  "nf",
	};

	array_for_each(launcher, launchers) {
		if (strcmp(program, *launcher) == 0)
			return true;
	}
	return false;
}

void application_read(const struct target *target, struct application *application)
{
	char(*names)[MAX_SERVICE_NAME] = application->names;
	struct command_line line;
	const char *script;

	*application = (struct application){};
	command_line_read(target, &line);
	script = command_line_script(&line);
	name_from_package(target, script ?: "", names[NAME_OF_PACKAGE]);
	if (script) {
		name_from_script(script, names[NAME_OF_SCRIPT]);
		name_from_directory(script, names[NAME_OF_DIRECTORY]);
	} else {
		name_from_title(line.words ?: "", names[NAME_OF_TITLE]);
	}
	application->is_launcher = is_launcher(names[script ? NAME_OF_SCRIPT : NAME_OF_TITLE]);
	command_line_free(&line);
}
