/* --route patterns, and the templates of one process: what BPF does, for paths seen only here. */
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

struct route_tree {
	const struct route_patterns *patterns;
	struct table nodes, names;
	struct strings texts;
};

void route_tree_init(struct route_tree *tree, const struct route_patterns *patterns);
void route_tree_free(struct route_tree *tree);

/* The id of the template for a request's target, which may have a query. */
uint64_t route_tree_template(struct route_tree *tree, const char *target, size_t length);
/* Learns the name of a template that BPF found. `size` is that of the whole record. */
int route_tree_learn(struct route_tree *tree, const struct route_record *record, size_t size);
/* NULL where it is unknown. It holds as long as the tree. */
const char *route_tree_name(const struct route_tree *tree, uint64_t template);
