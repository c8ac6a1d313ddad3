/* The system calls that the worker may make. Any other fails with ENOSYS. */
#pragma once

#include <stdbool.h>

int syscall_filter_install(bool may_lower_priority);
