/* The system calls that the worker may make. Any other fails with ENOSYS. */
#pragma once

int syscall_filter_install(void);
