/* What the terminal and the page both say of a diff. */
#pragma once

#include <stdio.h>

#include "report/diff/diff.h"

/* The tables of functions. */
struct function_group {
	enum change_verdict verdict;
	const char *title;
};

extern const struct function_group function_groups[3];
extern const char *const topic_titles[TOPIC_COUNT];

bool is_in_group(const struct function_group *group, const struct function_change *change);
size_t count_in_group(const struct diff *diff, const struct function_group *group);
/* In points of the whole. */
double change_points(const struct change *change);
/* "median /srv/app/stats.js:7". */
struct words diff_function_words(const struct diff *diff, const struct function_change *change);
/* Lines that say how the stacks were compared. Nothing in them needs escaping. */
void diff_write_basis(FILE *out, const struct diff *diff);

/* "shop (pid 4242, Node 22.1.0), 10 s". */
struct words diff_side_words(const struct diff *diff, enum diff_side side);
/* "3 figures are better and 1 is worse." */
struct words diff_outcome_words(const struct measures *measures);

struct measure_words {
	struct words change;		 /* "-92%", "gone", "new" */
	struct words values[DIFF_SIDES]; /* "349 ms"; "-" where it is unknown */
	struct words name;		 /* "GET /orders/:id p50" */
	struct words note;		 /* "4 and 0 stalls"; may be "" */
};

void word_measure(const struct measures *measures, const struct measure *measure,
		  struct measure_words *words);
