#include "events/stall/common_caller.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"

#define MAX_CALLERS 4096 /* of one stall */
/* Callers that hold this much of what the heaviest does are as good, and the deepest says most. */
#define AS_GOOD 0.8

uint64_t hash_function(const struct frame *frame)
{
	const char *file = frame->file ?: "";
	uint64_t parts[] = { hash_bytes(frame->name, strlen(frame->name)),
			     hash_bytes(file, strlen(file)), frame->function_line };

	return hash_bytes(parts, sizeof(parts)) | 1;
}

/* How much of `file` names its package, as in "/app/node_modules/@a/b"; 0 outside any. */
static size_t package_length(const char *file)
{
	static const char folder[] = "node_modules/";
	const char *name = NULL;

	for (const char *found = file; (found = strstr(found, folder)); found = name)
		name = found + strlen(folder);
	if (!name)
		return 0;
	if (*name == '@' && strchr(name, '/'))
		name = strchr(name, '/') + 1;
	return strchrnul(name, '/') - file;
}

static bool is_same_package(const char *file, const char *other)
{
	size_t length = package_length(file);

	return length && length == package_length(other) && memcmp(file, other, length) == 0;
}

struct walk {
	struct table *callers;
	const struct stacks *stacks;
	uint64_t stack_id, ns, serial;
	uint32_t depth;
	const char *file; /* of the frame just outside */
	uint64_t entry;
	bool had_room;
};

/* From the outermost frame inwards. Stacks are at most a few hundred frames deep. */
static void count_frames(struct walk *walk, uint32_t stack, uint32_t inner_frames)
{
	struct caller *caller;
	struct frame frame;
	uint64_t function;

	if (stack == STACK_EMPTY)
		return;
	count_frames(walk, stacks_node(walk->stacks, stack)->caller, inner_frames + 1);
	frame = stacks_frame(walk->stacks, stack);
	if (frame.kind != FRAME_JS || !frame.file || !*frame.file ||
	    text_starts_with(frame.file, "node:"))
		return;
	function = hash_function(&frame);
	if (!is_same_package(frame.file, walk->file))
		walk->entry = function;
	walk->file = frame.file;
	walk->depth++;

	caller = walk->callers->count < MAX_CALLERS ? table_get(walk->callers, &function)
						    : table_find(walk->callers, &function);
	walk->had_room &= caller != NULL;
	if (!caller || caller->seen_in == walk->serial)
		return;
	caller->seen_in = walk->serial;
	caller->ns += walk->ns;
	caller->depth_ns += walk->ns * walk->depth;
	caller->stack_id = walk->stack_id;
	caller->inner_frames = inner_frames;
	caller->entry = walk->entry;
}

bool callers_count(struct callers *callers, const struct stacks *stacks, uint32_t stack,
		   uint64_t stack_id, uint64_t ns)
{
	struct walk walk = { &callers->all,	     stacks,	 stack_id,	  ns,
			     ++callers->stack_count, .file = "", .had_room = true };

	callers->total_ns += ns;
	if (stack != STACK_FAILED)
		count_frames(&walk, stack, 0);
	return walk.had_room;
}

static double mean_depth(const struct caller *caller)
{
	return (double)caller->depth_ns / (double)MAX(caller->ns, 1);
}

const struct caller *callers_find_common(const struct callers *callers)
{
	const struct caller *deepest = NULL, *entry;
	double least_ns = (double)callers->total_ns / 2;

	table_for_each(const struct caller, caller, &callers->all)
		least_ns = MAX(least_ns, AS_GOOD * (double)caller->ns);
	table_for_each(const struct caller, caller, &callers->all)
		if ((double)caller->ns >= least_ns &&
		    (!deepest || mean_depth(caller) > mean_depth(deepest)))
			deepest = caller;
	if (!deepest)
		return NULL;
	/* Which of a library's inner functions wins is chance, and means nothing to its user. */
	entry = table_find(&callers->all, &deepest->entry);
	return entry && (double)entry->ns >= least_ns ? entry : deepest;
}
