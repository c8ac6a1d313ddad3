/* What `top` shows, kept up to date from one recording a second. It knows no terminal. */
#pragma once

#include "report/summary.h"
#include "report/words.h"

#define TOP_HISTORY 256 /* seconds in a sparkline, at most */
#define TOP_WINDOW 10	/* seconds over which functions are ranked */
#define TOP_STALLS 16
#define TOP_FUNCTIONS 64
#define TOP_FINDINGS 8

enum top_row_id {
	TOP_CPU,
	TOP_LOOP,
	TOP_GC,
	TOP_HTTP_IN,
	TOP_HTTP_OUT,
	TOP_DB,
	TOP_CONNECTIONS,
	TOP_BYTES,
	TOP_MEMORY,
	TOP_HEAP,
	TOP_ROW_COUNT,
};

struct top_row {
	const char *title;
	bool is_measured;
	struct words value, detail;
	double history[TOP_HISTORY]; /* the latest last */
	double least_scale;	     /* so that a quiet row does not look busy */
};

struct top_stall {
	uint64_t id, time, duration_ns, delayed_count;
	uint32_t pid, tid;
	bool is_ongoing, is_saturated, is_job;
	bool is_new; /* in the last update */
	enum stall_cause cause;
	struct words thread, text;
	struct words place; /* `text` without its cause */
	struct words loop;  /* "worker-1 of 42: ", or "" where there is no doubt */
};

struct top_function {
	double self, total; /* shares */
	bool is_own;
	struct words text;
};

struct top_finding {
	uint64_t identity;
	bool is_new; /* in the last update */
	struct words headline;
};

struct top_view {
	uint64_t time;	/* Unix time of the last update */
	size_t updates; /* so far */
	struct words subject;
	struct words banner;			   /* "" unless a loop is blocked now */
	struct top_finding findings[TOP_FINDINGS]; /* the window's warnings, worst first */
	size_t finding_count;
	struct top_row rows[TOP_ROW_COUNT];
	struct top_stall stalls[TOP_STALLS]; /* the latest first */
	size_t stall_count;
	bool ranks_native; /* instead of JavaScript */
	struct top_function functions[TOP_FUNCTIONS];
	size_t function_count;
	struct words ranked; /* "last 10 s, 990 samples" */
	uint64_t lost;	     /* samples, so far */
	struct recording *window[TOP_WINDOW];
};

/* These return 0 or -ENOMEM. The view starts zeroed, and takes `recording`. */
int top_view_update(struct top_view *view, struct recording *recording);
int top_view_rank(struct top_view *view);
void top_view_free(struct top_view *view);

void top_rows_update(struct top_row rows[TOP_ROW_COUNT], const struct recording *recording);
/* "10:15:02", in local time. */
struct words time_of_day_words(uint64_t unix_ns);
