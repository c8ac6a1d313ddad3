#include "format/flame_tree.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

struct placed {
	struct {
		uint32_t base, stack;
	} key;
	uint32_t box;
};

struct builder {
	struct flame_tree *tree;
	const struct recording *recording;
	bool joins_inlined;
	uint32_t *labels;    /* by location; 0 until needed */
	struct table placed; /* of struct placed: where a stack ends, over a thread's box */
	VEC(uint32_t) path;
	VEC(char) escaped;
};

static PRINTF_LIKE(2, 3) uint32_t make_label(struct builder *builder, const char *format, ...)
{
	uint32_t label = STRING_FAILED;
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return STRING_FAILED;
	if (vec_reserve(&builder->escaped, 3 * (size_t)length + 1))
		label = strings_intern(
			&builder->tree->labels,
			text_escape(builder->escaped.items, builder->escaped.capacity, text, ";"));
	free(text);
	return label;
}

static uint32_t frame_label(struct builder *builder, const struct frame *frame)
{
	const char *suffix = frame->inlined && !builder->joins_inlined ? "_[i]" : "_[j]";
	uint32_t line = frame->awaiting ? frame->line : frame->function_line;
	const char *name = frame->name;

	if (frame->awaiting)
		suffix = "_[w]";
	if (!*name)
		name = frame->kind == FRAME_JS ? NAME_ANONYMOUS : NAME_UNKNOWN;
	if (frame->kind != FRAME_JS)
		return make_label(builder, "%s%s", name, frame->kind == FRAME_KERNEL ? "_[k]" : "");
	if (!line)
		return make_label(builder, "%s%s%s%s", name, *frame->file ? " " : "", frame->file,
				  suffix);
	return make_label(builder, "%s %s:%u%s", name, *frame->file ? frame->file : "<anonymous>",
			  line, suffix);
}

static uint32_t add_box(struct flame_tree *tree, uint32_t parent, uint32_t label, uint32_t location)
{
	struct flame_box wanted = { .key = { parent, label } }, *box;

	if (parent == FLAME_FAILED || label == STRING_FAILED)
		return FLAME_FAILED;
	box = table_get(&tree->boxes, &wanted.key);
	if (!box)
		return FLAME_FAILED;
	box->location = location;
	box->depth = flame_box(tree, parent)->depth + 1;
	tree->depth = MAX(tree->depth, box->depth);
	return table_index(&tree->boxes, box);
}

static uint32_t add_frame(struct builder *builder, uint32_t parent, uint32_t location)
{
	const struct stacks *stacks = &builder->recording->stacks;
	uint32_t id;

	if (!builder->labels[location]) {
		struct frame frame = stacks_location_frame(stacks, location);

		builder->labels[location] = frame_label(builder, &frame);
	}
	id = add_box(builder->tree, parent, builder->labels[location], location);
	if (id != FLAME_FAILED && stacks_location(stacks, location)->inlined)
		flame_box(builder->tree, id)->has_inlined = true;
	else if (id != FLAME_FAILED)
		flame_box(builder->tree, id)->has_called = true;
	return id;
}

static uint32_t add_heading(struct builder *builder, uint32_t parent, const char *text)
{
	return add_box(builder->tree, parent, make_label(builder, "%s", text), FLAME_FAILED);
}

static uint32_t add_base(struct builder *builder, const struct sample_key *key)
{
	const struct recording *recording = builder->recording;
	uint32_t box = FLAME_ROOT;

	if (recording->processes.count > 1 && key->pid) {
		const struct process *process = recording_find_process(recording, key->pid);
		const char *service = process && *process->service ? process->service : "node";

		box = add_box(builder->tree, box, make_label(builder, "%s-%u", service, key->pid),
			      FLAME_FAILED);
	}
	if (key->thread)
		box = add_heading(builder, box, recording_text(recording, key->thread));
	if (box == FLAME_ROOT && key->stack == STACK_EMPTY)
		box = add_heading(builder, box, NAME_UNKNOWN);
	return box;
}

/* Walks only the part of the stack that is new over this base. */
static uint32_t add_stack(struct builder *builder, uint32_t base, uint32_t stack)
{
	const struct stacks *stacks = &builder->recording->stacks;
	struct placed wanted = { .key = { base, stack } }, *placed = NULL;
	uint32_t box;

	builder->path.count = 0;
	while (wanted.key.stack && !(placed = table_find(&builder->placed, &wanted.key))) {
		if (!vec_push(&builder->path, wanted.key.stack))
			return FLAME_FAILED;
		wanted.key.stack = stacks_node(stacks, wanted.key.stack)->caller;
	}
	box = placed ? placed->box : base;
	while (builder->path.count && box != FLAME_FAILED) {
		wanted.key.stack = builder->path.items[--builder->path.count];
		box = add_frame(builder, box, stacks_node(stacks, wanted.key.stack)->location);
		placed = table_get(&builder->placed, &wanted.key);
		if (!placed)
			return FLAME_FAILED;
		placed->box = box;
	}
	return box;
}

static int add_samples(struct builder *builder, uint32_t profile, uint32_t baseline)
{
	table_for_each(const struct sample, sample, &builder->recording->samples) {
		uint32_t box;

		if ((sample->key.profile != profile && sample->key.profile != baseline) ||
		    !sample->weight)
			continue;
		box = add_stack(builder, add_base(builder, &sample->key), sample->key.stack);
		if (box == FLAME_FAILED)
			return -ENOMEM;
		if (sample->key.profile == profile)
			flame_box(builder->tree, box)->self += sample->weight;
		else
			flame_box(builder->tree, box)->baseline_self += sample->weight;
	}
	return 0;
}

static int compare_labels(const void *a, const void *b, void *labels)
{
	return strcmp(strings_text(labels, *(const uint32_t *)a),
		      strings_text(labels, *(const uint32_t *)b));
}

/* Only the labels are sorted, which are few: the boxes that share one are chained to it. */
static int link_siblings(struct flame_tree *tree)
{
	size_t count = strings_count(&tree->labels);
	uint32_t *order = calloc(2 * count, sizeof(*order)), *chains;

	if (!order)
		return -ENOMEM;
	chains = order + count;
	for (uint32_t id = 1; id < tree->boxes.count; id++) {
		struct flame_box *box = flame_box(tree, id);

		box->next_sibling = chains[box->key.label];
		chains[box->key.label] = id;
	}
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_labels, &tree->labels);
	while (count--) {
		for (uint32_t id = chains[order[count]], next; id; id = next) {
			struct flame_box *box = flame_box(tree, id);
			struct flame_box *parent = flame_box(tree, box->key.parent);

			next = box->next_sibling;
			box->next_sibling = parent->first_child;
			parent->first_child = id;
		}
	}
	free(order);
	return 0;
}

static void sum_totals(struct flame_tree *tree)
{
	for (uint32_t id = tree->boxes.count - 1; id > FLAME_ROOT; id--) {
		struct flame_box *box = flame_box(tree, id);

		box->total += box->self;
		flame_box(tree, box->key.parent)->total += box->total;
		box->baseline_total += box->baseline_self;
		flame_box(tree, box->key.parent)->baseline_total += box->baseline_total;
	}
}

static int build(struct flame_tree *tree, const struct recording *recording, uint32_t profile,
		 uint32_t baseline, bool joins_inlined)
{
	struct builder builder = {
		.tree = tree,
		.recording = recording,
		.joins_inlined = joins_inlined,
		.labels = calloc(recording->stacks.locations.count + 1, sizeof(*builder.labels)),
		.placed = TABLE_OF(struct placed, key),
	};
	struct flame_box root = { .key.parent = FLAME_FAILED };
	int err = -ENOMEM;

	*tree = (struct flame_tree){ .boxes = TABLE_OF(struct flame_box, key) };
	strings_init(&tree->labels);
	if (builder.labels && table_get(&tree->boxes, &root.key)) {
		flame_box(tree, FLAME_ROOT)->location = FLAME_FAILED;
		err = add_samples(&builder, profile, baseline);
	}
	free(builder.labels);
	table_free(&builder.placed);
	vec_free(&builder.path);
	vec_free(&builder.escaped);
	if (err)
		return err;
	sum_totals(tree);
	return link_siblings(tree);
}

int flame_tree_build(struct flame_tree *tree, const struct recording *recording, uint32_t profile)
{
	return build(tree, recording, profile, profile, false);
}

int flame_tree_build_against(struct flame_tree *tree, const struct recording *recording,
			     uint32_t profile, uint32_t baseline)
{
	return build(tree, recording, profile, baseline, false);
}

int flame_tree_build_by_function(struct flame_tree *tree, const struct recording *recording,
				 uint32_t profile, uint32_t baseline)
{
	return build(tree, recording, profile, baseline, true);
}

void flame_tree_free(struct flame_tree *tree)
{
	strings_free(&tree->labels);
	table_free(&tree->boxes);
}

uint32_t flame_tree_next(const struct flame_tree *tree, uint32_t id)
{
	if (flame_box(tree, id)->first_child)
		return flame_box(tree, id)->first_child;
	while (id != FLAME_ROOT && !flame_box(tree, id)->next_sibling)
		id = flame_box(tree, id)->key.parent;
	return flame_box(tree, id)->next_sibling;
}
