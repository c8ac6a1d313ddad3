#include "format/census/heapsnapshot.h"

#include <inttypes.h>
#include <stdbool.h>

#include "base/json_writer.h"
#include "base/macros.h"

#define NODE_FIELDS 7

/* The lists of types are V8's own, which some readers take for granted. */
static const char meta[] =
	"{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
	"\"detachedness\"],"
	"\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
	"\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
	"\"bigint\",\"object shape\"],\"string\",\"number\",\"number\",\"number\",\"number\","
	"\"number\"],"
	"\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
	"\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
	"\"weak\"],\"string_or_number\",\"node\"],"
	"\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\","
	"\"line\",\"column\"],"
	"\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"],"
	"\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"],"
	"\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]}";

static const uint8_t node_types[NODE_KINDS] = {
	[NODE_HIDDEN] = 0, [NODE_ARRAY] = 1, [NODE_STRING] = 2,
	[NODE_OBJECT] = 3, [NODE_CODE] = 4,  [NODE_CLOSURE] = 5,
	[NODE_NUMBER] = 7, [NODE_ROOT] = 9,  [NODE_SYMBOL] = 12,
};

static const uint8_t edge_types[EDGE_KINDS] = {
	[EDGE_VARIABLE] = 0, [EDGE_ELEMENT] = 1, [EDGE_PROPERTY] = 2,
	[EDGE_INTERNAL] = 3, [EDGE_SLOT] = 4,
};

struct writing {
	FILE *out;
	uint64_t nodes, edges;
};

/* By hand, since printf would take most of the time. */
static void write_row(FILE *out, bool is_first, const uint64_t *numbers, size_t count)
{
	char row[NODE_FIELDS * 24], *end = row + sizeof(row), *at = end;

	*--at = '\n';
	while (count--) {
		uint64_t number = numbers[count];

		do
			*--at = '0' + number % 10;
		while (number /= 10);
		*--at = ',';
	}
	at += is_first;
	fwrite_unlocked(at, 1, end - at, out);
}

static void count_edge(void *context, const struct heap_edge *edge)
{
	(void)edge;
	((struct writing *)context)->edges++;
}

static void skip_node(void *context, const struct heap_node *node)
{
	(void)context;
	(void)node;
}

/* V8 gives objects odd ids. */
static void write_node(void *context, const struct heap_node *node)
{
	struct writing *writing = context;
	uint64_t fields[NODE_FIELDS] = { node_types[node->kind], node->name, 2 * writing->nodes + 1,
					 node->bytes, writing->edges };

	write_row(writing->out, !writing->nodes++, fields, NODE_FIELDS);
	writing->edges = 0;
}

static void write_edge(void *context, const struct heap_edge *edge)
{
	struct writing *writing = context;
	uint64_t fields[] = { edge_types[edge->kind], edge->label,
			      (uint64_t)edge->to * NODE_FIELDS };

	write_row(writing->out, !writing->edges++, fields, ARRAY_SIZE(fields));
}

/* DevTools reads the file as a stream, and needs its members in this order. */
void heapsnapshot_write(FILE *out, struct heap_graph *graph)
{
	struct writing totals = {}, nodes = { out }, edges = { out };
	struct json_writer json = { out };

	graph->visit(graph, &(struct heap_graph_visitor){ count_edge, skip_node, &totals });
	fprintf(out,
		"{\"snapshot\":{\"meta\":%s,\"node_count\":%" PRIu32 ",\"edge_count\":%" PRIu64
		",\"trace_function_count\":0},\n\"nodes\":[",
		meta, graph->node_count, totals.edges);
	graph->visit(graph, &(struct heap_graph_visitor){ count_edge, write_node, &nodes });
	fputs("],\n\"edges\":[", out);
	graph->visit(graph, &(struct heap_graph_visitor){ write_edge, skip_node, &edges });
	fputs("],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[],\n",
	      out);
	json_begin_array(&json, "strings");
	for (uint32_t id = 0; id < strings_count(graph->names); id++)
		json_write_string(&json, NULL, strings_text(graph->names, id));
	json_end_array(&json);
	fputs("}\n", out);
}
