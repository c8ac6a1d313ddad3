/* Runs the kernel's search for templates on tables of this process. */
#pragma once

#include <string.h>

#include "events/socket/route_names.h"
#include "net/route_search.h"

struct node_entry {
	uint64_t prefix;
	struct route_node node;
};

struct router {
	struct route_patterns patterns;
	struct route_folds folds;
	struct route_names names;
	struct table nodes;
};

static struct route_node *route_node_find(struct route_walk *walk, uint64_t prefix)
{
	struct router *router = walk->store;
	struct node_entry *entry = table_find(&router->nodes, &prefix);

	return entry ? &entry->node : NULL;
}

static struct route_node *route_node_add(struct route_walk *walk, uint64_t prefix)
{
	struct router *router = walk->store;
	struct node_entry *entry = table_get(&router->nodes, &prefix);

	return entry ? &entry->node : NULL;
}

static const struct pattern_set *route_patterns_at(struct route_walk *walk, uint64_t key)
{
	const struct router *router = walk->store;
	const struct pattern_entry *entry = table_find(&router->patterns.entries, &key);

	return entry ? &entry->set : NULL;
}

static bool route_announce(struct route_walk *walk, uint64_t id)
{
	struct route_record record = { {}, id, walk->search->variables, walk->path->length };
	struct router *router = walk->store;

	memcpy(record.path, walk->path->text, record.length);
	return !route_names_learn(&router->names, &record, sizeof(record));
}

static void router_open(struct router *router, const char *const *patterns, size_t count)
{
	if (route_patterns_compile(&router->patterns, patterns, count))
		abort();
	route_folds_init(&router->folds);
	route_names_init(&router->names, &router->patterns, &router->folds);
	router->nodes = TABLE_OF(struct node_entry, prefix);
}

static void router_close(struct router *router)
{
	route_patterns_free(&router->patterns);
	route_names_free(&router->names);
	route_folds_free(&router->folds);
	table_free(&router->nodes);
}

static inline uint64_t template_id_of(struct router *router, const char *text)
{
	struct route_search search = { .seed = route_seed(), .learns = true };
	struct route_path path = { .length = strnlen(text, ROUTE_PATH_SIZE) };
	struct route_walk walk = { &search, &path, router };

	memcpy(path.text, text, path.length);
	return route_template(&walk, router->patterns.count);
}

static inline const char *template_of(struct router *router, const char *text)
{
	return route_names_find(&router->names, template_id_of(router, text));
}

/* Answers a request and folds what is due, as a flush does. Returns how many routes were folded. */
static inline size_t answer(struct router *router, const char *text, unsigned status)
{
	route_fold_list made = {};
	size_t count;

	route_names_note_answer(&router->names, template_id_of(router, text), status);
	if (route_folds_update(&router->folds, &made))
		abort();
	count = made.count;
	vec_free(&made);
	return count;
}
