#include "v8/census/export.h"

#include "model/census.h"
#include "v8/properties.h"

#define WORD 8
#define MARK_WORDS (V8_PAGE_ALIGNMENT / WORD / 64)
#define FIRST_OBJECT_NODE 1

struct export
{
	struct heap_graph model;
	struct v8_graph *graph;
	struct v8_names *names;
	uint32_t *first_nodes; /* for each word of each page's marks: the node of its first mark */
	struct {
		uint32_t root, map, properties, elements, context, shared, key;
	} labels;
	const struct heap_graph_visitor *visitor;
};

static void number_nodes(struct export *export)
{
	uint32_t *first = export->first_nodes;

	export->model.node_count = FIRST_OBJECT_NODE;
	table_for_each(struct v8_copied_page, page, &export->graph->copy->pages) {
		for (size_t i = 0; i < MARK_WORDS; i++) {
			*first++ = export->model.node_count;
			export->model.node_count +=
				page->marks ? __builtin_popcountll(page->marks[i]) : 0;
		}
	}
}

static void add_edge(struct export *export, enum heap_edge_kind kind, uint32_t label, uint64_t word)
{
	struct v8_copy *copy = export->graph->copy;
	const struct v8_copied_page *page;
	size_t bit = word % V8_PAGE_ALIGNMENT / WORD;
	uint32_t node;

	if (!v8_graph_is_marked(export->graph, word))
		return;
	page = v8_copy_page(copy, word);
	node = export->first_nodes[table_index(&copy->pages, page) * MARK_WORDS + bit / 64] +
	       __builtin_popcountll(page->marks[bit / 64] & ((1ULL << bit % 64) - 1));
	export->visitor->edge(export->visitor->context, &(struct heap_edge){ kind, label, node });
}

/* A viewer shows what is in an object's storage as the object's own. */
static void add_stored_edges(struct export *export, const struct v8_object *object, size_t slot)
{
	size_t first = export->graph->shapes.reader.layout->array.data / WORD;
	struct v8_object storage;
	bool is_plain;

	if (!v8_graph_object(export->graph, v8_graph_reference(export->graph, object, slot),
			     &storage))
		return;
	is_plain = storage.shape.type == export->graph->shapes.reader.layout->type.fixed_array;
	for (size_t i = first; i < v8_object_slots(&storage); i++) {
		uint64_t word = storage.words[i];

		if (!v8_is_pointer(word))
			continue;
		if (storage.shape.type == export->graph->shapes.objects->type.property_array)
			add_edge(export, EDGE_PROPERTY,
				 v8_name_field(export->names, object->shape.map, i, true)
					 ?: export->labels.key,
				 word);
		else if (is_plain &&
			 object->shape.type == export->graph->shapes.objects->type.array)
			add_edge(export, EDGE_ELEMENT, i - first, word);
	}
}

static uint32_t internal_label(const struct export *export, const struct v8_object *object,
			       size_t slot)
{
	const struct v8_shapes *shapes = &export->graph->shapes;
	bool is_function = object->shape.kind == V8_KIND_FUNCTION;

	if (!slot)
		return export->labels.map;
	if (is_function && (int64_t)slot * WORD == shapes->objects->function_context)
		return export->labels.context;
	if (is_function && (int64_t)slot * WORD == shapes->reader.layout->function.shared)
		return export->labels.shared;
	if (!is_function && object->shape.kind != V8_KIND_OBJECT)
		return 0;
	return slot == V8_PROPERTIES_SLOT ? export->labels.properties
	       : slot == V8_ELEMENTS_SLOT ? export->labels.elements
					  : 0;
}

static void add_edges(struct export *export, const struct v8_object *object)
{
	enum v8_kind kind = object->shape.kind;
	bool has_properties = kind == V8_KIND_OBJECT || kind == V8_KIND_FUNCTION;

	for (size_t slot = 0; slot < v8_object_slots(object); slot++) {
		uint64_t word = v8_graph_reference(export->graph, object, slot);
		uint32_t label;

		if (!word)
			continue;
		if ((label = internal_label(export, object, slot)))
			add_edge(export, EDGE_INTERNAL, label, word);
		else if (has_properties &&
			 (label = v8_name_field(export->names, object->shape.map, slot, false)))
			add_edge(export, EDGE_PROPERTY, label, word);
		else if (kind == V8_KIND_CONTEXT &&
			 (label = v8_name_variable(export->names, object->address, slot)))
			add_edge(export, EDGE_VARIABLE, label, word);
		else
			add_edge(export, EDGE_SLOT, kind == V8_KIND_STORAGE ? 0 : slot, word);
		if (has_properties && (slot == V8_PROPERTIES_SLOT || slot == V8_ELEMENTS_SLOT))
			add_stored_edges(export, object, slot);
	}
}

static void add_object(struct export *export, const struct v8_object *object)
{
	static const enum heap_node_kind kinds[] = {
		[V8_KIND_OBJECT] = NODE_OBJECT,	 [V8_KIND_FUNCTION] = NODE_CLOSURE,
		[V8_KIND_CONTEXT] = NODE_OBJECT, [V8_KIND_STRING] = NODE_STRING,
		[V8_KIND_NUMBER] = NODE_NUMBER,	 [V8_KIND_SYMBOL] = NODE_SYMBOL,
		[V8_KIND_STORAGE] = NODE_ARRAY,	 [V8_KIND_LINK] = NODE_HIDDEN,
		[V8_KIND_CODE] = NODE_CODE,	 [V8_KIND_SYSTEM] = NODE_HIDDEN,
		[V8_KIND_FREE] = NODE_HIDDEN,
	};
	struct heap_node node = {
		kinds[object->shape.kind],
		object->shape.kind == V8_KIND_FUNCTION
			? v8_name_closure(export->names, object->address)
			: v8_name_class(export->names, object->address, &object->shape),
		object->size + v8_object_external_bytes(&export->graph->shapes, object),
	};

	add_edges(export, object);
	export->visitor->node(export->visitor->context, &node);
}

static void visit_graph(struct heap_graph *model, const struct heap_graph_visitor *visitor)
{
	struct export *export = container_of(model, struct export, model);
	struct v8_copy *copy = export->graph->copy;
	uint32_t count = 0;

	export->visitor = visitor;
	array_for_each(roots, copy->roots)
		vec_for_each(root, roots)
			add_edge(export, EDGE_ELEMENT, ++count, *root);
	visitor->node(visitor->context, &(struct heap_node){ NODE_ROOT, export->labels.root });

	table_for_each(struct v8_copied_page, page, &copy->pages) {
		for (size_t i = 0; page->marks && i < MARK_WORDS; i++) {
			for (uint64_t bits = page->marks[i]; bits; bits &= bits - 1) {
				uint64_t offset = (i * 64 + __builtin_ctzll(bits)) * WORD;
				struct v8_object object;

				/* Only a map outside the copy can have changed since the trace. */
				if (v8_graph_object(export->graph, page->address + offset + 1,
						    &object))
					add_object(export, &object);
				else
					visitor->node(visitor->context,
						      &(struct heap_node){ NODE_HIDDEN });
			}
		}
	}
}

int v8_graph_export(struct v8_graph *graph, struct v8_names *names, heap_graph_writer *write,
		    void *context)
{
	struct export export = {
		{ .names = names->strings, .visit = visit_graph },
		graph,
		names,
		calloc(graph->copy->pages.count * MARK_WORDS + 1, sizeof(uint32_t)),
		{ v8_name_text(names, "(GC roots)"), v8_name_text(names, "map"),
		  v8_name_text(names, "properties"), v8_name_text(names, "elements"),
		  v8_name_text(names, "context"), v8_name_text(names, "shared"),
		  v8_name_text(names, CENSUS_KEY) },
	};
	int err = -ENOMEM;

	if (export.first_nodes) {
		number_nodes(&export);
		err = write(context, &export.model);
	}
	free(export.first_nodes);
	return err ?: names->has_failed ? -ENOMEM : 0;
}
