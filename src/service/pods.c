#include "service/pods.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "target/procfs.h"

#define CONTAINER_ID_LENGTH 64

static const char *log_directory;

void pods_look_in(const char *directory)
{
	log_directory = directory;
}

/* The outermost, which is the kubelet's even where a container makes containers. */
static const char *find_container_id(const char *text)
{
	while (*text) {
		size_t length = strspn(text, "0123456789abcdef");

		if (length == CONTAINER_ID_LENGTH)
			return text;
		text += length ?: 1;
	}
	return NULL;
}

static bool name_from_link(const char *link, const char *suffix, char *name, size_t size)
{
	char parts[NAME_MAX + 1], *rest = parts;
	const char *pod, *namespace;

	if (!text_ends_with(link, suffix))
		return false;
	text_copy(parts, strlen(link) - strlen(suffix) + 1, link);
	pod = strsep(&rest, "_");
	namespace = strsep(&rest, "_");
	return rest && snprintf(name, size, "%s/%s/%s", namespace, pod, rest) < (int)size;
}

bool pods_name_cgroup(const char *cgroup, char *name, size_t size)
{
	const char *id = find_container_id(cgroup);
	DIR *directory = id ? opendir(log_directory) : NULL;
	char suffix[CONTAINER_ID_LENGTH + sizeof("-.log")];
	const struct dirent *entry;
	bool is_named = false;

	if (!directory)
		return false;
	snprintf(suffix, sizeof(suffix), "-%.*s.log", CONTAINER_ID_LENGTH, id);
	while (!is_named && (entry = readdir(directory)))
		is_named = name_from_link(entry->d_name, suffix, name, size);
	closedir(directory);
	return is_named;
}

bool pods_name_process(pid_t pid, char *name, size_t size)
{
	char cgroup[PATH_MAX];

	return !proc_cgroup_read(pid, cgroup, sizeof(cgroup)) &&
	       pods_name_cgroup(cgroup, name, size);
}
