/* --route patterns as BPF matches them, and the texts of the templates of one process. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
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

/* Each text must have passed route_pattern_check(). */
int route_patterns_compile(struct route_patterns *patterns, const char *const *texts, size_t count);
void route_patterns_free(struct route_patterns *patterns);

struct route_names {
	const struct route_patterns *patterns;
	struct table templates;
	struct strings texts;
};

void route_names_init(struct route_names *names, const struct route_patterns *patterns);
void route_names_free(struct route_names *names);

/* Learns the name of a template that BPF found. `size` is that of the whole record. */
int route_names_learn(struct route_names *names, const struct route_record *record, size_t size);
/* NULL where it is unknown. It holds as long as `names`. */
const char *route_names_find(const struct route_names *names, uint64_t template);
