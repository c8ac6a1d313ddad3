/* --route patterns, as BPF matches them. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "route.h"

struct pattern_entry {
	uint64_t key; /* PATTERNS_WITH_TEXT() and the like */
	struct pattern_set set;
};

struct route_patterns {
	const char *const *texts; /* the caller's */
	size_t count;
	struct table entries; /* of struct pattern_entry */
};

/* The same throughout a run, and unknown to targets. */
uint64_t route_seed(void);

/* Whether `pattern` will do for --route. */
int route_pattern_check(const char *pattern, struct error *error);
/* Whether it can match one number or hex id, and not another. */
bool route_pattern_tells_ids_apart(const char *pattern);
/* Each text must have passed route_pattern_check(). */
int route_patterns_compile(struct route_patterns *patterns, const char *const *texts, size_t count);
void route_patterns_free(struct route_patterns *patterns);
