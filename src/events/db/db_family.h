/* What the `await` event, whose windows tell who makes the calls, needs of the `db` event. */
#pragma once

#include "family/family.h"

/* Both do nothing where `db` is not watched. */
bool db_has_called(const struct tracee *tracee);
/* Replies that are read before `time` are reported one by one, to be paired with their askers. */
void db_sample_until(struct tracee *tracee, uint64_t time);
