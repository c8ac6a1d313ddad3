/*
 * Every event, declared once. Its id, -e, --help, completion and `doctor` all come from its row,
 * which is an id and the members of a `struct event_type`.
 */
#pragma once

/* clang-format off */
#define EVENT_TYPES(X) \
	X(CPU, "cpu", "on-CPU samples", UNIT_SAMPLES, .by_default = true) \
	X(GC, "gc", "each garbage collection pause, by kind", UNIT_COUNT, .by_default = true) \
	X(STALL, "stall", "a blocked event loop, and who waited for it", UNIT_MICROSECONDS, \
	  .by_default = true) \
	X(HTTP_SERVER, "http.server", "requests served", UNIT_COUNT, .by_default = true) \
	X(HTTP_CLIENT, "http.client", "requests made", UNIT_COUNT, .by_default = true) \
	X(DB, "db", "calls to PostgreSQL, MySQL, Redis and MongoDB", UNIT_MICROSECONDS, \
	  .by_default = true, .needs_stacks = true) \
	X(NET, "net", "connections, bytes, and waits for each peer", UNIT_COUNT, .by_default = true) \
	X(MEMORY, "memory", "heap, handles and event-loop lag; a census of a growing heap", \
	  UNIT_COUNT, .by_default = true) \
	X(ERROR, "error", "errors being made, by class, and a crash's", UNIT_COUNT, \
	  .by_default = true, .needs_stacks = true) \
	X(OFFCPU, "offcpu", "time that a thread was blocked", UNIT_MICROSECONDS) \
	X(AWAIT, "await", "where requests wait; comes on by itself for a slow route", \
	  UNIT_MICROSECONDS, .needs_stacks = true) \
	X(FS, "fs", "file operations", UNIT_COUNT) \
	X(DNS, "dns", "name look-ups", UNIT_COUNT) \
	X(POOL, "pool", "libuv thread-pool work: wait and run", UNIT_COUNT) \
	X(ALLOC, "alloc", "sampled heap allocation", UNIT_BYTES) \
	X(DEOPT, "deopt", "optimised code that V8 discarded, and why", UNIT_COUNT) \
	X(SYSCALL, "syscall", "system calls by name", UNIT_COUNT, \
	  .argument = "GLOB", .example = "syscall:chdir") \
	X(FUNC, "func", "any native function", UNIT_COUNT, \
	  .argument = "[FILE:]GLOB", .example = "func:uv_chdir") \
	X(USDT, "usdt", "any USDT probe, or the time between two", UNIT_COUNT, \
	  .argument = "PROVIDER:NAME[..NAME2]", .example = "usdt:node:gc__start")
/* clang-format on */
