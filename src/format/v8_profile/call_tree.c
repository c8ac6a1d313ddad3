#include "format/v8_profile/call_tree.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "format/spelling.h"

#define NO_ID INT64_MIN

static struct call_node *parent_of(const struct call_tree *tree, const struct call_node *node)
{
	return node->parent ? table_at(&tree->nodes, node->parent - 1) : NULL;
}

/* In the older form, a node holds its frame's keys itself. */
static const struct json *call_frame_of(const struct json *object)
{
	return json_get(object, "functionName") ? object : json_get(object, "callFrame");
}

int call_tree_find(const struct call_tree *tree, const struct json *id, struct call_node **node)
{
	*node = table_find(&tree->nodes, &(int64_t){ json_int(id, NO_ID) });
	return *node ? 0
		     : input_invalid(tree->input, "it lacks the node that is named at byte %td",
				     id->text - tree->input->bytes);
}

static int add_node(struct call_tree *tree, const struct json *object, int64_t id, uint32_t parent)
{
	struct call_node *node = table_get(&tree->nodes, &id);
	const char *start = object->text;

	if (!node)
		return -ENOMEM;
	if (id == NO_ID || node->object || !call_frame_of(object))
		return input_invalid(
			tree->input,
			"the node at byte %td lacks a \"callFrame\" or an \"id\" of its own",
			start - tree->input->bytes);
	node->object = object;
	node->parent = parent;
	return input_check_numbers(tree->input, object, KEYS("hitCount", "selfSize"))
		       ?: input_check_numbers(tree->input, call_frame_of(object),
					      KEYS("lineNumber", "columnNumber"));
}

int call_tree_add_list(struct call_tree *tree, const struct json *list)
{
	int err = 0;

	json_for_each(object, list)
		err = err ?: add_node(tree, object, json_int(json_get(object, "id"), NO_ID), 0);
	return err;
}

/* Here only samples need ids, so a node that has none gets one that no file uses. */
static int add_nested_node(struct call_tree *tree, const struct json *object, uint32_t parent)
{
	return add_node(tree, object,
			json_int(json_get(object, "id"), NO_ID + 1 + tree->nodes.count), parent);
}

int call_tree_add_nested(struct call_tree *tree, const struct json *head)
{
	uint32_t index = tree->nodes.count;
	int err = add_nested_node(tree, head, 0);

	/* The table is also the queue of nodes whose children are still to be added. */
	for (; index < tree->nodes.count && !err; index++) {
		const struct call_node *node = table_at(&tree->nodes, index);
		const struct json *children = json_get(node->object, "children");

		json_for_each(child, children)
			err = err ?: add_nested_node(tree, child, index + 1);
	}
	return err;
}

static int set_parent(struct call_tree *tree, struct call_node *child,
		      const struct call_node *parent)
{
	if (child->parent && parent_of(tree, child) != parent)
		return input_invalid(tree->input, "node %" PRId64 " has two parents", child->id);
	child->parent = table_index(&tree->nodes, parent) + 1;
	return 0;
}

/* The nodes of a list have the ids of their "children", or else of their "parent". */
static int link_node(struct call_tree *tree, struct call_node *node)
{
	const struct json *children = json_get(node->object, "children");
	const struct json *parent = json_get(node->object, "parent");
	struct call_node *other;
	int err = 0;

	json_for_each(id, children)
		if (!err && id->type != JSON_OBJECT)
			err = call_tree_find(tree, id, &other) ?: set_parent(tree, other, node);
	if (!err && json_type(parent) == JSON_NUMBER)
		err = call_tree_find(tree, parent, &other) ?: set_parent(tree, node, other);
	return err;
}

/* From 1, and 0 where it is unknown. */
static uint32_t read_position(const struct call_tree *tree, const struct json *number)
{
	int64_t value = json_int(number, -1);

	return value >= 0 && value < UINT32_MAX ? value + !tree->counts_from_one : 0;
}

static enum frame_kind guess_kind(const struct frame *frame)
{
	if (text_starts_with(frame->file, "wasm://"))
		return FRAME_WASM;
	if (*frame->file || !*frame->name || frame->function_line)
		return FRAME_JS;
	return text_starts_with(frame->name, "RegExp: ") ? FRAME_REGEXP : FRAME_NATIVE;
}

static struct frame read_frame(const struct call_tree *tree, const struct json *object)
{
	const struct json *call = call_frame_of(object), *own = json_get(object, "nodeprof");
	char *url = (char *)json_string(json_get(call, "url"));
	struct frame frame = {
		.name = json_string(json_get(call, "functionName")) ?: "",
		.file = url ?: "",
		.function_line = read_position(tree, json_get(call, "lineNumber")),
		.function_column = read_position(tree, json_get(call, "columnNumber")),
		.inlined = json_is_true(json_get(own, "inlined")),
		.awaiting = json_is_true(json_get(own, "awaiting")),
	};

	if (frame.awaiting)
		frame.line = input_uint32(json_get(own, "line"));
	if (url && !own)
		url_to_path(url);
	frame.kind = frame_kind_named(json_string(json_get(own, "kind")), guess_kind(&frame));
	if (!*frame.name)
		frame.name = NAME_ANONYMOUS;
	return frame;
}

/* In nodeprof's own files, the nodes under the root are threads. */
static int place_thread(struct call_tree *tree, struct call_node *node, const struct json *own)
{
	struct process process = { input_uint32(json_get(own, "pid")),
				   json_string(json_get(own, "service")) };

	node->key.pid = process.pid;
	node->key.thread =
		recording_intern(tree->input->recording, json_string(json_get(own, "thread")));
	return process.pid ? input_add_process(tree->input, &process) : 0;
}

/* Its parent is placed already. */
static int place_node(struct call_tree *tree, struct call_node *node)
{
	const struct json *own = json_get(node->object, "nodeprof");
	const struct call_node *parent = parent_of(tree, node);
	struct stacks *stacks = &tree->input->recording->stacks;
	struct frame frame = read_frame(tree, node->object);
	uint32_t location;

	node->depth = parent ? parent->depth + 1 : 1;
	node->key = parent ? parent->key : tree->root_key;
	node->is_idle = !own && !*frame.file && strcmp(frame.name, NAME_IDLE) == 0;
	if (json_get(own, "thread"))
		return place_thread(tree, node, own);
	/* The root is no frame, whatever it is called. */
	if (node->is_idle || (!parent && !*frame.file))
		return 0;
	location = stacks_add_location(stacks, &frame);
	node->key.stack = stacks_push_location(stacks, node->key.stack, location);
	if (node->key.stack == STACK_FAILED)
		return -ENOMEM;
	node->has_frame = true;
	node->location = *stacks_location(stacks, location);
	node->lines = json_get(node->object, "positionTicks")
			      ?: json_get(call_frame_of(node->object), "lineTicks");
	if (json_type(node->lines) == JSON_ARRAY)
		node->next_line = json_next(node->lines, NULL);
	return input_check_depth(tree->input, node->depth);
}

static int place_with_callers(struct call_tree *tree, struct call_node *node)
{
	VEC(struct call_node *) path = { 0 };
	int err = 0;

	for (; node && !node->depth && !err; node = parent_of(tree, node)) {
		if (path.count > tree->nodes.count)
			err = input_invalid(tree->input, "node %" PRId64 " is its own caller",
					    node->id);
		else if (!vec_push(&path, node))
			err = -ENOMEM;
	}
	while (path.count && !err)
		err = place_node(tree, path.items[--path.count]);
	vec_free(&path);
	return err;
}

int call_tree_place(struct call_tree *tree)
{
	int err = 0;

	table_for_each(struct call_node, node, &tree->nodes)
		err = err ?: link_node(tree, node);
	table_for_each(struct call_node, node, &tree->nodes)
		err = err ?: place_with_callers(tree, node);
	return err;
}

void call_tree_free(struct call_tree *tree)
{
	table_free(&tree->nodes);
}

struct sample_key call_node_on_line(const struct call_tree *tree, const struct call_node *node,
				    uint32_t line)
{
	struct stacks *stacks = &tree->input->recording->stacks;
	struct location wanted = node->location;
	const struct location *location;
	struct sample_key key = node->key;

	if (!line || !node->has_frame)
		return key;
	wanted.line = line;
	location = table_get(&stacks->locations, &wanted);
	key.stack = stacks_push_location(stacks, stacks_node(stacks, key.stack)->caller,
					 location ? table_index(&stacks->locations, location)
						  : STACK_FAILED);
	return key;
}

struct sample_key call_node_take_hits(const struct call_tree *tree, struct call_node *node,
				      uint64_t *hits)
{
	while (!node->hits_left_on_line && node->next_line) {
		const struct json *entry = node->next_line;
		int64_t count =
			json_int(json_get(entry, "ticks") ?: json_get(entry, "hitCount"), 0);

		node->line = input_uint32(json_get(entry, "line"));
		node->hits_left_on_line = MAX(count, 0);
		node->next_line = json_next(node->lines, entry);
	}
	if (!node->hits_left_on_line)
		return node->key;
	*hits = MIN(*hits, node->hits_left_on_line);
	node->hits_left_on_line -= *hits;
	return call_node_on_line(tree, node, node->line);
}
