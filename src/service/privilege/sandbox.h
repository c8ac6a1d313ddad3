/* Where the worker gives up its privilege. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct account {
	uid_t uid;
	gid_t gid;
};

/* The account that the worker will run as. `user` may be NULL for the default. */
int sandbox_find_account(const char *user, struct account *account, struct error *error);

/*
 * Becomes `account` with no capability, able to write only below `writable_directory` (-1 for
 * nowhere) and to make only the system calls that the worker needs. The process must have one
 * thread. From here on it is killed when its parent ends.
 */
int sandbox_enter(const struct account *account, int writable_directory, struct error *error);
/* The same, but it can write nowhere, and may lower its priority. */
int sandbox_enter_for_census(const struct account *account, struct error *error);
