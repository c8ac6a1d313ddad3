/*
 * In a cgroup namespace, as in a pod, /proc gives every cgroup relative to the namespace's root:
 * "/../../system.slice/web.service". Users know them by the paths that the host has.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * The host's path of that root, or "" where paths are to stay as /proc gives them. The first call
 * needs privilege, and warns without it.
 */
const char *cgroup_namespace_root(void);

/* Joins `root` and a `path` from /proc. False where that climbs above the top, or does not fit. */
bool cgroup_path_on_host(const char *root, const char *path, char *joined, size_t size);
