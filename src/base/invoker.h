/* The person behind sudo, who should own what nodeprof writes and run what it starts. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False when nodeprof was not started through sudo. */
bool invoker_ids(uid_t *uid, gid_t *gid);
