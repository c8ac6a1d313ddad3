/* Takes a dump of a process, without stopping it. */
#pragma once

#include "model/dump.h"
#include "v8/process.h"

/* Into an empty `dump`. What cannot be read of a thread is noted there, and is no error here. */
int dump_take(struct v8_process *process, struct dump *dump, struct error *error);
