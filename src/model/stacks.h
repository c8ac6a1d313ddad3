/*
 * Every stack seen, as one tree. A stack's id is its innermost node, and a node's caller always has
 * a smaller id, so one backward pass sums a whole tree. Strings, functions, locations and nodes all
 * have dense ids.
 */
#pragma once

#include "base/strings.h"
#include "base/table.h"
#include "base/vec.h"
#include "model/frame.h"

#define STACK_EMPTY 0
#define STACK_FAILED UINT32_MAX

/* The same in every tier, inlined or not. */
struct function {
	uint32_t name, file; /* strings */
	uint32_t line, column;
	uint32_t kind; /* enum frame_kind */
};

struct location {
	uint32_t function;
	uint32_t line;
	uint16_t tier; /* enum tier */
	bool inlined, awaiting;
};

struct stack_node {
	uint32_t caller; /* a stack */
	uint32_t location;
};

struct stacks {
	struct strings strings;
	struct table functions, locations, nodes;
};

void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);

/* These return STACK_FAILED when memory ran out, and pass it on when given it. */
uint32_t stacks_add_location(struct stacks *stacks, const struct frame *frame);
uint32_t stacks_push_location(struct stacks *stacks, uint32_t caller, uint32_t location);
uint32_t stacks_push(struct stacks *stacks, uint32_t caller, const struct frame *frame);

/* One more than the highest stack id. */
static inline uint32_t stacks_count(const struct stacks *stacks)
{
	return stacks->nodes.count + 1;
}

/* `stack` must not be STACK_EMPTY. */
static inline const struct stack_node *stacks_node(const struct stacks *stacks, uint32_t stack)
{
	return table_at(&stacks->nodes, stack - 1);
}

static inline const struct location *stacks_location(const struct stacks *stacks, uint32_t id)
{
	return table_at(&stacks->locations, id);
}

static inline const struct function *stacks_function(const struct stacks *stacks, uint32_t id)
{
	return table_at(&stacks->functions, id);
}

struct frame stacks_location_frame(const struct stacks *stacks, uint32_t location);
/* The innermost frame of `stack`. */
struct frame stacks_frame(const struct stacks *stacks, uint32_t stack);
/* The part of `stack` that ends in its innermost JavaScript frame, or STACK_EMPTY. */
uint32_t stacks_innermost_js(const struct stacks *stacks, uint32_t stack);

/* Copies stacks from one tree to another, each shared part once. `from` may grow meanwhile. */
struct stack_importer {
	struct stacks *to;
	const struct stacks *from;
	VEC(uint32_t) nodes, locations; /* the new id plus one, by old id */
	VEC(uint32_t) path;
};

uint32_t stack_import(struct stack_importer *importer, uint32_t stack);
/* Forgets what was copied; the importer stays usable. */
void stack_importer_free(struct stack_importer *importer);
