/* Time is nanoseconds in a uint64_t: monotonic where it is measured, Unix time where it is kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/error.h"

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* The clock of bpf_ktime_get_ns(): the host's, whatever time namespace nodeprof is in. */
uint64_t clock_monotonic(void);
/* The same moment by CLOCK_MONOTONIC, which is what systemd and absolute timeouts go by. */
uint64_t clock_in_namespace(uint64_t monotonic);
struct timespec clock_timeout_at(uint64_t monotonic);
/* The clock of the start times in /proc. */
uint64_t clock_since_boot(void);
uint64_t clock_unix(void);
/* CPU time of nodeprof itself, and of the calling thread. */
uint64_t clock_own_cpu(void);
uint64_t clock_thread_cpu(void);
/* Of any process; 0 once it is gone. Finer and cheaper than the ticks in /proc. */
uint64_t clock_process_cpu(pid_t pid);

static inline double to_seconds(uint64_t ns)
{
	return (double)ns / SECOND;
}

/* Reads "250us", "1.5s", "10m"... A bare number is seconds, unless `needs_unit`. */
int duration_parse(const char *text, bool needs_unit, uint64_t *ns, struct error *error);

/* Returned by value, so that `duration_text(ns).text` can be an argument of printf. */
struct time_text {
	char text[32];
};

/* For people: "812 ms", "1.9 s". */
struct time_text duration_text(uint64_t ns);
/* RFC 3339 in UTC, to the millisecond. */
struct time_text timestamp_text(uint64_t unix_ns);
