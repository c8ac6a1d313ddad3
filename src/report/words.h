/*
 * Numbers and names as people read them. Each is returned by value, so that `count_words(n).text`
 * can be an argument of printf, and a target's text in it is escaped and cut to a readable length.
 */
#pragma once

#include "base/macros.h"
#include "model/recording.h"

struct words {
	char text[512];
};

/* As printf would, but escaped. */
struct words words_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* "12,345". */
struct words count_words(uint64_t count);
/* "1 request", "12,345 requests". */
struct words plural_words(uint64_t count, const char *noun);
/* "once", "3 times". */
struct words times_words(uint64_t count);
/* Of a share from 0 to 1: "<0.1%", "6.3%", "45%". */
struct words percent_words(double share);
/* "512 B", "1.5 MB", in powers of 1000. */
struct words bytes_words(double bytes);
/* "2,970 samples", "1.9 s", "15 MB". */
struct words weight_words(uint64_t weight, enum weight_unit unit);

struct words safe_words(const char *text);
/* "shop (pid 4242, Node 22.1.0)"; and that for all of a recording's, or their count. */
struct words process_words(const struct process *process);
struct words subject_words(const struct recording *recording);
/* "GET /users/:id", "[::1]:6379". */
struct words route_words(const char *method, const char *route);
struct words peer_words(const char *address, const char *port);
/* "median /srv/app/stats.js:9", with the executing line where it is known. */
struct words frame_words(const struct frame *frame);
/* Its innermost JavaScript, and the application's line that led there if that is another. */
struct words place_words(const struct stacks *stacks, uint32_t stack);
/* "on CPU", "collecting garbage"... */
struct words cause_words(enum stall_cause cause);
/* " in median /srv/app/stats.js:9, handling GET /report/:id", or "". */
struct words blame_words(const struct stacks *stacks, const struct event *event);
/* "on CPU in median /srv/app/stats.js:9, handling GET /report/:id". */
struct words stall_words(const struct stacks *stacks, const struct event *event);
/* "2.3 s on CPU, 4.7 s waiting for a CPU"; "" where one cause took nearly all of it. */
struct words split_words(const struct event *event);
/* "exited with status 1", "died of SIGSEGV". */
struct words exit_words(const struct event *event);

static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
