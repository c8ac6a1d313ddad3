#include "base/free_memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

#define MAX_TEXT (64 * KIB)

struct hierarchy {
	const char *marker; /* what precedes the path in /proc/self/cgroup */
	const char *mount;
	const char *limits[2];
	const char *usage, *cache;
};

static const struct hierarchy hierarchies[] = {
	{ "0::",
	  "/sys/fs/cgroup",
	  { "memory.max", "memory.high" },
	  "memory.current",
	  "\ninactive_file " },
	{ ":memory:",
	  "/sys/fs/cgroup/memory",
	  { "memory.limit_in_bytes" },
	  "memory.usage_in_bytes",
	  "\ntotal_inactive_file " },
};

static char *read_text(const char *directory, const char *name)
{
	char path[PATH_MAX], *text;

	if (snprintf(path, sizeof(path), "%s/%s", directory, name) >= (int)sizeof(path) ||
	    file_read_path(path, MAX_TEXT, &text, NULL))
		return NULL;
	return text;
}

/* The number after `label` in a file. A limit of "max" is no number. */
static uint64_t read_number(const char *directory, const char *name, const char *label,
			    uint64_t otherwise)
{
	char *text = name ? read_text(directory, name) : NULL, *end;
	const char *start = text ? strstr(text, label) : NULL;
	uint64_t number = otherwise;

	if (start) {
		start += strlen(label);
		number = strtoull(start, &end, 10);
		number = end == start ? otherwise : number;
	}
	free(text);
	return number;
}

static uint64_t free_in_cgroup(const struct hierarchy *hierarchy, const char *directory)
{
	uint64_t used = read_number(directory, hierarchy->usage, "", 0), limit = UINT64_MAX;
	uint64_t cache = read_number(directory, "memory.stat", hierarchy->cache, 0);

	array_for_each(name, hierarchy->limits) {
		uint64_t bytes = read_number(directory, *name, "", UINT64_MAX);

		limit = MIN(limit, bytes);
	}
	used -= MIN(used, cache);
	return limit - MIN(limit, used);
}

/* In a container the path may not exist, and the mount itself is then its cgroup. */
static uint64_t free_in_hierarchy(const struct hierarchy *hierarchy, const char *root,
				  const char *cgroups)
{
	const char *path = strstr(cgroups, hierarchy->marker);
	size_t mount_length = strlen(root) + strlen(hierarchy->mount);
	uint64_t least = UINT64_MAX;
	char directory[PATH_MAX];

	if (!path)
		return least;
	path += strlen(hierarchy->marker);
	snprintf(directory, sizeof(directory), "%s%s%.*s/", root, hierarchy->mount,
		 (int)strcspn(path, "\n"), path);
	for (char *slash; (slash = strrchr(directory, '/')) && slash >= directory + mount_length;) {
		uint64_t bytes;

		*slash = '\0';
		bytes = free_in_cgroup(hierarchy, directory);
		least = MIN(least, bytes);
	}
	return least;
}

uint64_t free_memory_bytes(const char *root)
{
	uint64_t least = read_number(root, "proc/meminfo", "MemAvailable:", 0) * KIB;
	char *cgroups = read_text(root, "proc/self/cgroup");

	array_for_each(hierarchy, hierarchies) {
		uint64_t bytes = cgroups ? free_in_hierarchy(hierarchy, root, cgroups) : UINT64_MAX;

		least = MIN(least, bytes);
	}
	free(cgroups);
	return least;
}
