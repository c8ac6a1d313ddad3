/*
 * The stacks that BPF knows by id, each named once, while it is fresh.
 *
 * There are two generations. When the young one is full the old one is dropped, and a stack that is
 * used moves to the young one, so memory stays flat however many stacks go by.
 */
#pragma once

#include "model/stacks.h"
#include "names/kernel_names.h"
#include "names/symbolizer.h"
#include "names/thread_role.h"

#define KNOWN_CALLERS 2048

/* The outer part of a stack. Most samples share theirs with one just before. */
struct known_callers {
	uint64_t hash;
	uint32_t stack;
};

struct stack_generation {
	struct stacks stacks;
	struct table ids; /* of struct known_stack */
};

struct stack_table {
	struct stack_generation generations[2], *young, *old;
	struct stack_importer rejuvenator, exporter;
	struct known_callers callers[KNOWN_CALLERS]; /* in `young`, each where its hash puts it */
	struct kernel_names kernel;
	struct stack_record ordered; /* scratch */
};

struct known_stack {
	uint64_t id;
	uint64_t route; /* as in its record */
	uint32_t stack, unnamed_frames;
};

void stack_table_init(struct stack_table *table);
void stack_table_free(struct stack_table *table);

int stack_table_learn(struct stack_table *table, const struct stack_record *record,
		      struct symbolizer *symbolizer, struct thread_roles *roles);

/* The route that came with that stack, or 0. */
uint64_t stack_table_route(const struct stack_table *table, uint64_t id);

/* Where stack_table_export() puts stacks from now on. */
void stack_table_export_to(struct stack_table *table, struct stacks *stacks);
/* False for an id that is not known. */
bool stack_table_export(struct stack_table *table, uint64_t id, struct known_stack *exported);
