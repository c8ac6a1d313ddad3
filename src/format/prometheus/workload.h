/* The name of what made a Kubernetes pod, from the pod's own name. */
#pragma once

#include <stddef.h>

/* The workload's name is this many bytes at the start of `pod`; all of them for a bare pod. */
size_t workload_name_length(const char *pod);
