#include "v8/census/variables.h"

#include <string.h>

#include "base/text.h"

#include "v8/function.h"
#include "v8/properties.h"
#include "v8/string.h"

#define WORD 8
#define MAX_SCOPE_DEPTH 63
#define RANKS_PER_ORIGIN (MAX_SCOPE_DEPTH + 1)
#define CELL_VALUE (1 * WORD)
#define PROPERTY_CELL_NAME (1 * WORD)
#define PROPERTY_CELL_VALUE (3 * WORD)
#define MODULE_EXPORTS (1 * WORD)

enum origin {
	IN_APPLICATION,
	IN_GLOBAL_OBJECT,
	IN_PACKAGE,
	IN_NODE,
};

struct scope {
	uint64_t info;
	uint64_t context, contexts; /* one of them, and how many */
	uint64_t script;
};

struct search {
	struct v8_graph *graph;
	struct v8_heap *reader;
	struct v8_names *names;
	struct table scopes;
	v8_words globals;
	v8_variables *variables;
};

/* A ScopeInfo does not know its script, but a function that closes over it does. */
static bool place_scopes(struct search *search, const struct v8_object *function)
{
	struct v8_heap *reader = search->reader;
	uint64_t shared = v8_object_field(function, reader->layout->function.shared);
	uint64_t next = v8_object_field(function, search->graph->shapes.objects->function_context);
	struct v8_object context;

	for (int depth = 0;
	     depth < MAX_SCOPE_DEPTH && v8_graph_object(search->graph, next, &context) &&
	     context.shape.kind == V8_KIND_CONTEXT;
	     depth++) {
		struct scope *scope =
			table_get(&search->scopes,
				  &(uint64_t){ v8_object_field(&context, V8_SCOPE_SLOT * WORD) });
		uint64_t script;

		if (!scope || scope->script)
			return scope;
		script = v8_shared_script(reader, shared);
		/* Code from eval() closes over another script's scopes. */
		if (!v8_script_id(reader, script) ||
		    !v8_is_string(reader, v8_field(reader, script, reader->layout->script.name)))
			return true;
		scope->script = script;
		next = v8_object_field(&context, V8_OUTER_CONTEXT_SLOT * WORD);
	}
	return true;
}

static bool count_context(struct search *search, const struct v8_object *context)
{
	struct scope *scope = table_get(
		&search->scopes, &(uint64_t){ v8_object_field(context, V8_SCOPE_SLOT * WORD) });

	if (scope) {
		scope->context = context->address;
		scope->contexts++;
	}
	return scope;
}

static uint32_t survey(void *context, const struct v8_object *object, uint32_t holder,
		       uint32_t slot)
{
	struct search *search = context;
	bool is_noted = true;

	(void)holder;
	(void)slot;
	if (object->shape.kind == V8_KIND_CONTEXT)
		is_noted = count_context(search, object);
	else if (object->shape.kind == V8_KIND_FUNCTION)
		is_noted = place_scopes(search, object);
	else if (object->shape.type == search->graph->shapes.objects->type.global)
		is_noted = vec_push(&search->globals, object->address);
	else if (object->shape.type == search->reader->layout->type.script)
		v8_vocabulary_learn(&search->names->vocabulary, search->reader, object->address);
	return is_noted ? 0 : V8_TRACE_FAILED;
}

static int add(struct search *search, struct v8_variable variable)
{
	if (!variable.name || !v8_is_pointer(variable.value) ||
	    search->variables->count >= MAX_CENSUS_VARIABLES)
		return 0;
	return vec_push(search->variables, variable) ? 0 : -ENOMEM;
}

/* The application's before a package's, and a module's before a function's within it. */
static uint32_t rank_of(struct search *search, uint64_t context, uint32_t file)
{
	const char *path = strings_text(search->names->strings, file);
	enum origin origin = text_starts_with(path, "node:")  ? IN_NODE
			     : strstr(path, "/node_modules/") ? IN_PACKAGE
							      : IN_APPLICATION;
	uint32_t depth = 0;
	struct v8_object outer;

	for (; depth < MAX_SCOPE_DEPTH && v8_graph_object(search->graph, context, &outer) &&
	       outer.shape.kind == V8_KIND_CONTEXT;
	     depth++)
		context = v8_object_field(&outer, V8_OUTER_CONTEXT_SLOT * WORD);
	return origin * RANKS_PER_ORIGIN + depth;
}

/* A young context of a library's function exists once only because one request is under way. */
static bool is_passing(struct search *search, uint64_t context, uint32_t rank)
{
	return rank / RANKS_PER_ORIGIN != IN_APPLICATION && rank % RANKS_PER_ORIGIN > 1 &&
	       v8_copy_page(search->graph->copy, context)->page.is_young;
}

/* The cells that it exports are its first array of cells. Those that it imports come next. */
static int collect_own_cells(struct search *search, const struct v8_object *module,
			     struct table *cells)
{
	int32_t cell_type = search->graph->shapes.objects->type.cell;

	for (size_t slot = 1; slot < v8_object_slots(module) && !cells->count; slot++) {
		uint64_t cell;

		for (uint32_t i = 0; (cell = v8_array_at(search->reader, module->words[slot], i)) &&
				     v8_type(search->reader, cell) == cell_type;
		     i++)
			if (!table_get(cells, &cell))
				return -ENOMEM;
	}
	return 0;
}

/* An ES module keeps what it exports outside its context, in a table from names to cells. */
static int add_exports(struct search *search, uint64_t address, struct v8_variable variable)
{
	struct table cells = SET_OF(uint64_t);
	struct v8_object module, exports;
	int err;

	if (!v8_graph_object(search->graph, address, &module) ||
	    module.shape.type != search->graph->shapes.objects->type.module ||
	    !v8_graph_object(search->graph, v8_object_field(&module, MODULE_EXPORTS), &exports))
		return 0;
	err = collect_own_cells(search, &module, &cells);
	for (size_t slot = 1; slot < v8_object_slots(&exports) && !err; slot++) {
		if (!table_find(&cells, &exports.words[slot]))
			continue;
		variable.name = v8_name_identifier(search->names, exports.words[slot - 1]);
		variable.value = v8_field(search->reader, exports.words[slot], CELL_VALUE);
		err = add(search, variable);
	}
	table_free(&cells);
	return err;
}

static int add_scope(struct search *search, const struct scope *scope)
{
	struct v8_variable variable = { .file = v8_name_file(search->names, scope->script) };
	struct v8_object context;
	int err;

	if (!variable.file || !v8_graph_object(search->graph, scope->context, &context))
		return 0;
	variable.rank = rank_of(search, scope->context, variable.file);
	if (is_passing(search, scope->context, variable.rank))
		return 0;
	err = add_exports(search, v8_object_field(&context, V8_EXTENSION_SLOT * WORD), variable);
	for (size_t slot = V8_EXTENSION_SLOT; slot < v8_object_slots(&context) && !err; slot++) {
		variable.name = v8_name_variable(search->names, scope->context, slot);
		variable.value = v8_variable_value(search->reader, search->graph->shapes.objects,
						   context.words[slot]);
		err = add(search, variable);
	}
	return err;
}

static int add_globals(struct search *search, uint64_t global)
{
	struct v8_heap *reader = search->reader;
	struct v8_object dictionary;
	int err = 0;

	if (!v8_graph_object(search->graph, v8_field(reader, global, V8_PROPERTIES_SLOT * WORD),
			     &dictionary))
		return 0;
	for (size_t slot = 1; slot < v8_object_slots(&dictionary) && !err; slot++) {
		uint64_t cell = dictionary.words[slot];

		if (v8_type(reader, cell) == search->graph->shapes.objects->type.property_cell)
			err = add(search,
				  (struct v8_variable){
					  v8_field(reader, cell, PROPERTY_CELL_VALUE),
					  v8_name_key(search->names,
						      v8_field(reader, cell, PROPERTY_CELL_NAME)),
					  .rank = IN_GLOBAL_OBJECT * RANKS_PER_ORIGIN });
	}
	return err;
}

/* Ties go by name, so that two censuses choose alike. */
static int compare_variables(const void *left, const void *right, void *strings)
{
	const struct v8_variable *a = left, *b = right;

	return COMPARE(a->rank, b->rank)
		       ?: strcmp(strings_text(strings, a->file), strings_text(strings, b->file))
		       ?: strcmp(strings_text(strings, a->name), strings_text(strings, b->name));
}

int v8_variables_find(struct v8_graph *graph, struct v8_names *names, v8_variables *variables)
{
	struct search search = { graph, &graph->shapes.reader, names, TABLE_OF(struct scope, info),
				 .variables = variables };
	struct v8_trace trace = { graph, survey, &search };
	int err = 0;

	v8_trace_begin(&trace);
	array_for_each(roots, graph->copy->roots)
		vec_for_each(root, roots)
			err = err ?: v8_trace_add_root(&trace, *root, 0);
	err = err ?: v8_trace_everything(&trace);
	v8_trace_end(&trace);

	table_for_each(struct scope, scope, &search.scopes)
		if (!err && scope->contexts == 1)
			err = add_scope(&search, scope);
	vec_for_each(global, &search.globals)
		err = err ?: add_globals(&search, *global);
	if (variables->count)
		qsort_r(variables->items, variables->count, sizeof(struct v8_variable),
			compare_variables, names->strings);
	table_free(&search.scopes);
	vec_free(&search.globals);
	return err;
}
