/*
 * A command's start-up, as events. One lasts from its start until it listens, and the others, with
 * the same time and pid, are the parts of that.
 */
#pragma once

#define STARTUP_EVENT "startup"
#define STARTUP_PORT "port"	    /* left out for a Unix socket */
#define STARTUP_HELD "held_seconds" /* by nodeprof, and not part of the duration */

#define STARTUP_PART_EVENT "startup_part"
#define STARTUP_PART "part" /* one of those below */
#define STARTUP_PACKAGE "package"

/* CPU time on a main thread. */
#define PART_PACKAGE "package"
#define PART_APPLICATION "application"
#define PART_LOADER "loader" /* finding and reading modules, for no one package */
#define PART_NODE "node"
#define PART_UNNAMED "unnamed"
/* The rest. */
#define PART_UNWATCHED "unwatched" /* a new process, before it was watched */
#define PART_WAITING "waiting"
