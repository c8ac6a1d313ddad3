#include "v8/census/census.h"

#include "v8/census/export.h"
#include "v8/census/holders.h"
#include "v8/census/walk.h"

/* For names, paths and the program itself. */
#define BASE_MEMORY (48 * MIB)
#define WALK_TRIES 3

uint64_t v8_census_memory_needed(const v8_pages *pages)
{
	uint64_t bytes = 0;

	vec_for_each(page, pages)
		bytes += page->end - page->start;
	/* The rest is for the queue of objects still to be visited. */
	return BASE_MEMORY + bytes + bytes / 2;
}

int v8_census_of_copy(struct v8_copy *copy, struct census *census, heap_graph_writer *write,
		      void *context)
{
	struct v8_graph *graph = malloc(sizeof(*graph));
	v8_variables variables = {};
	struct v8_names names;
	int err;

	if (!graph)
		return -ENOMEM;
	v8_graph_init(graph, copy);
	v8_names_init(&names, &graph->shapes, &census->names);
	err = v8_variables_find(graph, &names, &variables)
		      ?: v8_holders_count(graph, &names, &variables, census);
	if (!err && !census_is_whole(census))
		err = -EAGAIN;
	if (!err && write)
		err = v8_graph_export(graph, &names, write, context);
	vec_free(&variables);
	v8_names_free(&names);
	free(graph);
	return err;
}

struct tally {
	struct v8_shapes shapes;
	struct v8_names names;
	struct census *census;
};

static int count_object(void *context, const struct v8_object *object)
{
	struct tally *tally = context;
	uint64_t external = v8_object_external_bytes(&tally->shapes, object);

	tally->census->used_bytes += object->size;
	tally->census->external_bytes += external;
	return census_count(tally->census,
			    v8_name_class(&tally->names, object->address, &object->shape), 1,
			    object->size + external);
}

static int walk_once(const struct v8_source *source, struct census *census)
{
	struct tally *tally = calloc(1, sizeof(*tally));
	struct v8_walk walk = { source, .visit = count_object, .context = tally };
	int err;

	if (!tally)
		return -ENOMEM;
	walk.shapes = &tally->shapes;
	tally->shapes.reader = (struct v8_heap){ source->memory, source->layout };
	tally->shapes.objects = source->objects;
	tally->census = census;
	v8_names_init(&tally->names, &tally->shapes, &census->names);
	err = v8_walk(&walk) ?: tally->names.has_failed ? -ENOMEM : 0;
	census->overlapped_scavenge = walk.met_scavenge;
	v8_names_free(&tally->names);
	free(tally);
	return err ?: walk.met_major_collection ? -EAGAIN : 0;
}

int v8_census_by_walk(const struct v8_source *source, struct census *census)
{
	int err = walk_once(source, census);

	for (int tries = 1; err == -EAGAIN && tries < WALK_TRIES; tries++) {
		census_clear(census);
		err = walk_once(source, census);
	}
	return err;
}
