/* V8's call tree, as a list of nodes with ids or as nested objects, turned into stacks. */
#pragma once

#include "format/input.h"

struct call_node {
	int64_t id;
	const struct json *object;
	uint32_t parent; /* an index plus one, or 0 */
	uint32_t depth;	 /* 0 until it is placed, and 1 for a root */
	bool is_idle, has_frame;
	struct sample_key key;
	struct location location; /* of its own frame */
	/* How far call_node_take_hits() has come through its hits by line. */
	const struct json *lines, *next_line;
	uint32_t line;
	uint64_t hits_left_on_line;
};

struct call_tree {
	struct input *input;
	struct sample_key root_key;
	bool counts_from_one; /* its lines and columns; V8's own count from 0 */
	struct table nodes;   /* of struct call_node */
};

#define CALL_TREE(input, ...)                                                                      \
	((struct call_tree){ input, .nodes = TABLE_OF(struct call_node, id), __VA_ARGS__ })

/* First add the nodes, in any number of calls. Then place them, which gives each its key. */
int call_tree_add_list(struct call_tree *tree, const struct json *list);
int call_tree_add_nested(struct call_tree *tree, const struct json *head);
int call_tree_place(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);

int call_tree_find(const struct call_tree *tree, const struct json *id, struct call_node **node);

/* The node's key, with its own frame on `line`. */
struct sample_key call_node_on_line(const struct call_tree *tree, const struct call_node *node,
				    uint32_t line);
/*
 * A file says how many of a node's hits fell on each line, but not which, so they are dealt out in
 * order. Takes up to `*hits` that are on one line, sets it to how many, and returns their key.
 */
struct sample_key call_node_take_hits(const struct call_tree *tree, struct call_node *node,
				      uint64_t *hits);
