#include "v8/census/holders.h"

#include "v8/function.h"
#include "v8/properties.h"

#define WORD 8
#define MAX_PATH_DEPTH 64
#define PATH_CACHE 4096
/* The census keeps the holders of at least one part in this many of a class's bytes. */
#define HOLDER_PARTS 1000
/* In place of a slot: somewhere further down. */
#define SLOT_FAR UINT32_MAX

/*
 * Tags below FIRST_PATH are roots: the kinds of root, an unknown one, then the variables. The rest
 * are paths.
 */
#define UNKNOWN_ROOT V8_ROOT_KINDS
#define FIRST_VARIABLE (UNKNOWN_ROOT + 1)
#define FIRST_PATH (FIRST_VARIABLE + MAX_CENSUS_VARIABLES)

struct path_key {
	uint32_t holder, slot;
	uint64_t identity; /* a closure's function, a context's scope, or else the map */
};

struct path {
	struct path_key key;
	uint32_t same_as; /* its own tag, or that of the path which it only repeats */
	uint32_t depth;
	uint64_t example; /* an object at its end */
	struct v8_shape shape;
	uint64_t count, bytes;
};

struct counting {
	struct v8_graph *graph;
	struct v8_names *names;
	const v8_variables *variables;
	struct census *census;
	struct table paths;
	uint32_t cache[PATH_CACHE]; /* indexes into `paths`, plus one */
};

static struct path *path_of(const struct counting *counting, uint32_t tag)
{
	return tag >= FIRST_PATH ? table_at(&counting->paths, tag - FIRST_PATH) : NULL;
}

static uint64_t identity_of(const struct counting *counting, const struct v8_object *object)
{
	if (object->shape.kind == V8_KIND_FUNCTION)
		return v8_object_field(object,
				       counting->graph->shapes.reader.layout->function.shared);
	if (object->shape.kind == V8_KIND_CONTEXT)
		return v8_object_field(object, V8_SCOPE_SLOT * WORD);
	return object->shape.map;
}

static bool has_named_slots(const struct counting *counting, const struct v8_shape *shape)
{
	return shape->kind == V8_KIND_OBJECT || shape->kind == V8_KIND_FUNCTION ||
	       shape->kind == V8_KIND_CONTEXT ||
	       shape->type == counting->graph->shapes.objects->type.property_array;
}

/* All arrays have one map, so two of them on a path are no sign that it repeats. */
static bool can_repeat(const struct counting *counting, const struct v8_shape *shape)
{
	const struct v8_object_layout *layout = counting->graph->shapes.objects;

	return has_named_slots(counting, shape) && shape->type != layout->type.property_array &&
	       shape->type != layout->type.array && shape->type != layout->type.js_map &&
	       shape->type != layout->type.js_set;
}

/* In a list or a tree, the earlier path that ends with the same step; else 0. */
static uint32_t find_repetition(const struct counting *counting, const struct path *path)
{
	const struct path *holder = path_of(counting, path->key.holder);

	if (!can_repeat(counting, &path->shape))
		return 0;
	for (const struct path *at = holder, *above; at; at = above) {
		above = path_of(counting, at->key.holder);
		if (above && at->key.identity == path->key.identity &&
		    at->key.slot == path->key.slot && above->key.identity == holder->key.identity)
			return at->same_as;
	}
	return 0;
}

static struct path *add_path(struct counting *counting, struct path_key key,
			     const struct v8_object *object)
{
	const struct path *holder;
	struct path *path;

	if (counting->paths.count >= MAX_CENSUS_PATHS) {
		key = (struct path_key){ UNKNOWN_ROOT, 0, object->shape.map };
		counting->census->unplaced++;
	}
	path = table_get(&counting->paths, &key);
	if (!path || path->same_as)
		return path;
	holder = path_of(counting, key.holder);
	path->depth = holder ? holder->depth + 1 : 0;
	path->example = object->address;
	path->shape = object->shape;
	path->same_as =
		find_repetition(counting, path) ?: FIRST_PATH + table_index(&counting->paths, path);
	return path;
}

static struct path *get_path(struct counting *counting, struct path_key key,
			     const struct v8_object *object)
{
	uint32_t *cached = &counting->cache[(key.holder * 61 + key.slot * 7 + key.identity / WORD) %
					    PATH_CACHE];
	struct path *path = *cached ? table_at(&counting->paths, *cached - 1) : NULL;

	if (path && path->key.holder == key.holder && path->key.slot == key.slot &&
	    path->key.identity == key.identity)
		return path;
	path = table_find(&counting->paths, &key) ?: add_path(counting, key, object);
	if (path)
		*cached = table_index(&counting->paths, path) + 1;
	return path;
}

static uint32_t count_object(void *context, const struct v8_object *object, uint32_t holder_tag,
			     uint32_t slot)
{
	struct counting *counting = context;
	const struct path *holder = path_of(counting, holder_tag);
	struct path_key key = { holder_tag, 0, identity_of(counting, object) };
	uint64_t external = v8_object_external_bytes(&counting->graph->shapes, object);
	struct path *path;

	if (holder && holder->depth >= MAX_PATH_DEPTH) {
		key.holder = holder->key.holder;
		key.slot = SLOT_FAR;
	} else if (holder && has_named_slots(counting, &holder->shape)) {
		key.slot = slot;
	}
	path = get_path(counting, key, object);
	if (!path)
		return V8_TRACE_FAILED;
	path = path_of(counting, path->same_as);
	path->count++;
	path->bytes += object->size + external;
	counting->census->used_bytes += object->size;
	counting->census->external_bytes += external;
	return path->same_as;
}

/* `inner` is the path that runs through `object`, and `next_inner` the one through that. */
static uint32_t name_property(struct counting *counting, const struct path *object,
			      const struct path *inner, const struct path *next_inner)
{
	const struct v8_object_layout *layout = counting->graph->shapes.objects;
	struct v8_names *names = counting->names;
	uint32_t slot = inner->key.slot;

	if (slot > V8_ELEMENTS_SLOT)
		return v8_name_field(names, object->shape.map, slot, false);
	/* The storage itself is what is held. */
	if (!slot || !next_inner || next_inner->key.slot == SLOT_FAR)
		return 0;
	if (inner->shape.type == layout->type.property_array)
		return v8_name_field(names, object->shape.map, next_inner->key.slot, true);
	if (slot == V8_ELEMENTS_SLOT && object->shape.type == layout->type.array)
		return 0;
	return v8_name_text(names, CENSUS_KEY);
}

/* False for what the program cannot see, such as a Map's table. */
static bool describe_step(struct counting *counting, const struct path *holder,
			  const struct path *inner, const struct path *next_inner,
			  struct census_step *step)
{
	struct v8_names *names = counting->names;

	*step = (struct census_step){ STEP_GAP };
	if (inner->key.slot == SLOT_FAR)
		return true;
	switch (holder->shape.kind) {
	case V8_KIND_OBJECT:
		*step = (struct census_step){ STEP_OBJECT,
					      v8_name_class(names, holder->example, &holder->shape),
					      name_property(counting, holder, inner, next_inner) };
		return true;
	case V8_KIND_FUNCTION:
		*step = (struct census_step){ STEP_CLOSURE, v8_name_closure(names, holder->example),
					      name_property(counting, holder, inner, next_inner) };
		return true;
	case V8_KIND_CONTEXT:
		*step = (struct census_step){
			STEP_CAPTURED, v8_name_variable(names, holder->example, inner->key.slot)
		};
		return step->name;
	default:
		return false;
	}
}

static struct census_step describe_root(const struct counting *counting, uint32_t tag)
{
	static const enum census_step_kind kinds[FIRST_VARIABLE] = {
		[V8_ROOT_HANDLE] = STEP_NATIVE,
		[V8_ROOT_ISOLATE] = STEP_ENGINE,
		[V8_ROOT_STACK] = STEP_STACK,
		[UNKNOWN_ROOT] = STEP_GAP,
	};
	const struct v8_variable *variable;

	if (tag < FIRST_VARIABLE)
		return (struct census_step){ kinds[tag] };
	variable = &counting->variables->items[tag - FIRST_VARIABLE];
	return (struct census_step){ variable->file ? STEP_VARIABLE : STEP_GLOBAL, variable->name,
				     variable->file };
}

static void describe(struct counting *counting, const struct path *path, struct census_path *steps)
{
	const struct path *holder, *inner = NULL;
	struct census_step step;

	for (; (holder = path_of(counting, path->key.holder)); inner = path, path = holder)
		if (describe_step(counting, holder, path, inner, &step))
			census_path_add(steps, step);
	census_path_add(steps, describe_root(counting, path->key.holder));
}

static int report(struct counting *counting)
{
	struct census *census = counting->census;

	table_for_each(struct path, path, &counting->paths)
		if (path->count &&
		    census_count(census,
				 v8_name_class(counting->names, path->example, &path->shape),
				 path->count, path->bytes))
			return -ENOMEM;
	table_for_each(struct path, path, &counting->paths) {
		struct census_holding holding = { v8_name_class(counting->names, path->example,
								&path->shape) };

		if (!path->count)
			continue;
		describe(counting, path, &holding.path);
		if (census_hold(census, &holding, path->count, path->bytes))
			return -ENOMEM;
	}
	census_drop_small_holders(census, HOLDER_PARTS);
	return counting->names->has_failed ? -ENOMEM : 0;
}

static int add_roots(struct v8_trace *trace, enum v8_root_kind kind)
{
	int err = 0;

	vec_for_each(root, &trace->graph->copy->roots[kind])
		err = err ?: v8_trace_add_root(trace, *root, kind);
	return err;
}

/* Each root gets what the ones before it, which tell the user more, did not reach. */
static int trace_in_order(struct v8_trace *trace, const v8_variables *variables)
{
	int err = 0;

	for (size_t i = 0; i < variables->count && !err; i++)
		err = v8_trace_add_root(trace, variables->items[i].value, FIRST_VARIABLE + i);
	return err ?: v8_trace_values(trace) ?: add_roots(trace, V8_ROOT_HANDLE)
		   ?: v8_trace_values(trace) ?: add_roots(trace, V8_ROOT_ISOLATE)
		   ?: v8_trace_everything(trace) ?: add_roots(trace, V8_ROOT_STACK)
		   ?: v8_trace_everything(trace);
}

int v8_holders_count(struct v8_graph *graph, struct v8_names *names, const v8_variables *variables,
		     struct census *census)
{
	struct counting counting = { graph, names, variables, census, TABLE_OF(struct path, key) };
	struct v8_trace trace = { graph, count_object, &counting };
	int err;

	v8_trace_begin(&trace);
	err = trace_in_order(&trace, variables);
	census->broken_references = trace.broken;
	v8_trace_end(&trace);
	err = err ?: report(&counting);
	table_free(&counting.paths);
	return err;
}
