/*
 * One profile as a flame graph shows it: a tree of labels, under the process and the thread. Frames
 * that differ only in executing line, tier or route are one box.
 */
#pragma once

#include "model/recording.h"

#define FLAME_ROOT 0
#define FLAME_FAILED UINT32_MAX

/* A label is as in folded stacks, so it holds no ";", control character or invalid UTF-8. */
struct flame_box {
	struct {
		uint32_t parent, label;
	} key;
	uint32_t location; /* of one of its frames; FLAME_FAILED for a process or a thread */
	uint32_t depth;	   /* 0 for the root */
	uint32_t first_child, next_sibling; /* in the order of their labels; 0 ends them */
	bool has_inlined, has_called;	    /* frames of each kind */
	uint64_t self, total;
	uint64_t baseline_self, baseline_total;
};

struct flame_tree {
	struct strings labels;
	struct table boxes; /* of struct flame_box; a parent comes before its children */
	uint32_t depth;	    /* the greatest */
};

/* Returns 0 or -ENOMEM. Free the tree either way. */
int flame_tree_build(struct flame_tree *tree, const struct recording *recording, uint32_t profile);
/* The same, with the stacks of a second profile in it. */
int flame_tree_build_against(struct flame_tree *tree, const struct recording *recording,
			     uint32_t profile, uint32_t baseline);
/* For drawing: a function is one box, whether V8 inlined it or called it. */
int flame_tree_build_by_function(struct flame_tree *tree, const struct recording *recording,
				 uint32_t profile, uint32_t baseline);
void flame_tree_free(struct flame_tree *tree);

static inline struct flame_box *flame_box(const struct flame_tree *tree, uint32_t id)
{
	return table_at(&tree->boxes, id);
}

static inline const char *flame_label(const struct flame_tree *tree, const struct flame_box *box)
{
	return strings_text(&tree->labels, box->key.label);
}

/* The box after `id`, depth first from FLAME_ROOT, and FLAME_ROOT again after the last. */
uint32_t flame_tree_next(const struct flame_tree *tree, uint32_t id);
