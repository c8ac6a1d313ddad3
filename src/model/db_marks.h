/*
 * How calls to a database appear in a recording, and which of them are worth a look.
 *
 * A stack of the `db` profile is the functions that await a call, then its statement as a marker,
 * and then maybe one of the two markers here.
 */
#pragma once

#include "base/clock.h"
#include "model/series_name.h"

#define DB_PROFILE "db"
#define CALL_FAILED "[failed]"
#define CALL_REPEATED "[repeated]" /* its request had made it before, at that line */

/* In the place of a statement's text. */
#define PREPARED_EARLIER "[prepared before attach]"

#define SLOW_STATEMENT (100 * MILLISECOND)
/* Of one statement, in one request. */
#define REPEATED_CALLS 10

/*
 * For a series with an operation and an error. Some errors are no failures: clients provoke them to
 * find a key's server, to load a script, or to learn what a server can do.
 */
bool db_call_has_failed(const struct series_name *name);
