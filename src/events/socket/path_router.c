#include "events/socket/path_router.h"

#include <stdlib.h>
#include <string.h>

#include "events/socket/route_names.h"
#include "http_method.h"

/* From bpf/, which leaves its storage to the functions below. */
#include <net/route_search.h>

struct node_entry {
	uint64_t prefix;
	struct route_node node;
};

struct path_router {
	struct route_patterns patterns;
	struct route_folds folds;
	struct route_names names;
	struct table nodes;
};

static struct route_node *route_node_find(struct route_walk *walk, uint64_t prefix)
{
	struct node_entry *entry = table_find(&((struct path_router *)walk->store)->nodes, &prefix);

	return entry ? &entry->node : NULL;
}

static struct route_node *route_node_add(struct route_walk *walk, uint64_t prefix)
{
	struct node_entry *entry = table_get(&((struct path_router *)walk->store)->nodes, &prefix);

	return entry ? &entry->node : NULL;
}

static const struct pattern_set *route_patterns_at(struct route_walk *walk, uint64_t key)
{
	const struct pattern_entry *entry =
		table_find(&((struct path_router *)walk->store)->patterns.entries, &key);

	return entry ? &entry->set : NULL;
}

static bool route_announce(struct route_walk *walk, uint64_t id)
{
	struct route_record record = { {}, id, walk->search->variables, walk->path->length };

	memcpy(record.path, walk->path->text, record.length);
	return !route_names_learn(&((struct path_router *)walk->store)->names, &record,
				  sizeof(record));
}

struct path_router *path_router_new(const char *const *patterns, size_t count)
{
	struct path_router *router = calloc(1, sizeof(*router));

	if (!router || route_patterns_compile(&router->patterns, patterns, count)) {
		free(router);
		return NULL;
	}
	route_folds_init(&router->folds);
	route_names_init(&router->names, &router->patterns, &router->folds);
	router->nodes = TABLE_OF(struct node_entry, prefix);
	return router;
}

void path_router_free(struct path_router *router)
{
	if (!router)
		return;
	route_patterns_free(&router->patterns);
	route_names_free(&router->names);
	route_folds_free(&router->folds);
	table_free(&router->nodes);
	free(router);
}

const char *path_router_route(struct path_router *router, const char *url)
{
	struct route_search search = { .seed = route_seed(), .learns = true };
	struct route_path path = { .length = MIN(strcspn(url, "?#"), ROUTE_PATH_SIZE) };
	struct route_walk walk = { &search, &path, router };

	memcpy(path.text, url, path.length);
	return route_names_find(&router->names, route_template(&walk, router->patterns.count));
}

const char *path_router_method(const char *method)
{
	array_for_each(name, http_methods)
		if (**name && strcmp(*name, method) == 0)
			return *name;
	return http_method_name(METHOD_OTHER);
}
