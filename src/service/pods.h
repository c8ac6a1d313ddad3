/*
 * Which Kubernetes container a process is in, without the API server: its cgroup holds the
 * container's id, and the kubelet links each log as POD_NAMESPACE_CONTAINER-ID.log.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* `directory` holds those links, and must outlive every later call. */
void pods_look_in(const char *directory);

/* Gives "NAMESPACE/POD/CONTAINER"; false for a process in no pod. */
bool pods_name_process(pid_t pid, char *name, size_t size);
bool pods_name_cgroup(const char *cgroup, char *name, size_t size);
