/* A heap's objects and references. They are visited, not stored: there can be a hundred million. */
#pragma once

#include "base/strings.h"

enum heap_node_kind {
	NODE_HIDDEN,
	NODE_ARRAY,
	NODE_STRING,
	NODE_OBJECT,
	NODE_CODE,
	NODE_CLOSURE,
	NODE_NUMBER,
	NODE_SYMBOL,
	NODE_ROOT, /* the first node, and the only one */
	NODE_KINDS,
};

struct heap_node {
	enum heap_node_kind kind;
	uint32_t name;
	uint64_t bytes;
};

enum heap_edge_kind {
	EDGE_VARIABLE,
	EDGE_ELEMENT, /* its label is an index */
	EDGE_PROPERTY,
	EDGE_INTERNAL,
	EDGE_SLOT, /* likewise */
	EDGE_KINDS,
};

struct heap_edge {
	enum heap_edge_kind kind;
	uint32_t label; /* a name */
	uint32_t to;	/* nodes are numbered in the order of the visit */
};

struct heap_graph_visitor {
	void (*edge)(void *context, const struct heap_edge *edge);
	/* Comes after the node's edges. */
	void (*node)(void *context, const struct heap_node *node);
	void *context;
};

struct heap_graph {
	uint32_t node_count;
	const struct strings *names; /* complete after the first visit */
	void (*visit)(struct heap_graph *graph, const struct heap_graph_visitor *visitor);
};

typedef int heap_graph_writer(void *context, struct heap_graph *graph);
