/* Running the command after "--". */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "target/hold.h"

/* As the user who ran sudo, if one did. Returns once it has exec'd. `hold` may be NULL. */
int launch_command(char **argv, struct hold *hold, pid_t *pid, struct error *error);
/* Returns its status as a shell would. */
int launch_wait(pid_t pid);

/* For nodeprof itself, which holds a dozen for each target. A command still gets the old limit. */
void raise_descriptor_limit(void);
