/*
 * Every family of events, declared once. X(GC, gc) stands for FAMILY_GC and `gc_family`.
 * They are loaded, attached and flushed in this order, so each comes after those that it requires.
 */
#pragma once

#define FAMILIES(X)                                                                                \
	X(CORE, core)                                                                              \
	X(UNWIND, unwind)                                                                          \
	X(VITALS, vitals)                                                                          \
	X(CPU, cpu)                                                                                \
	X(STARTUP, startup)                                                                        \
	X(GC, gc)                                                                                  \
	X(SOCKET, socket)                                                                          \
	X(DB, db)                                                                                  \
	X(TLS, tls)                                                                                \
	X(HTTP2, http2)                                                                            \
	X(LOOKUP, lookup)                                                                          \
	X(STALL, stall)                                                                            \
	X(MEMORY, memory)                                                                          \
	X(ERROR, error)                                                                            \
	X(AWAIT, await)                                                                            \
	X(THREAD_POOL, thread_pool)                                                                \
	X(OFFCPU, offcpu)                                                                          \
	X(SYSCALL, syscall)                                                                        \
	X(DNS, dns)                                                                                \
	X(POOL, pool)                                                                              \
	X(ALLOC, alloc)                                                                            \
	X(DEOPT, deopt)                                                                            \
	X(FUNC, func)                                                                              \
	X(USDT, usdt)

#define FAMILY_ID(ID, name) FAMILY_##ID,
enum family_id {
	FAMILIES(FAMILY_ID) FAMILY_COUNT
};

#define FAMILY_BIT(id) (1U << (id))
