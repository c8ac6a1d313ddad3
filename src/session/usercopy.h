/* Whether BPF can read user memory from an interrupt without locking up the kernel. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

#include "base/error.h"

/* Whether the kernel's version alone shows that it has the fix. Older ones may have it too. */
bool usercopy_version_is_fixed(const struct utsname *kernel);

/* Fails, with the remedy, unless it can be shown to be safe. It needs privilege. */
int usercopy_check(struct error *error);
