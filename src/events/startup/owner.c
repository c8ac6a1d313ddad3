#include "events/startup/owner.h"

#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "model/startup_event.h"

#define PACKAGES "node_modules/"

/* What a walk from the innermost frame outwards has passed. Packages are given by a file's tail. */
struct walk {
	const char *called; /* the outermost package */
	const char *loaded; /* the outermost that is being compiled, or running its top level */
	const char *callee; /* the package of the latest JavaScript frame, or NULL */
	bool is_in_loader, has_unnamed, has_reached_application;
};

/* "@scope/name/lib/a.js", or NULL. pnpm's and nested packages have several node_modules. */
static const char *within_packages(const char *file)
{
	const char *tail = NULL;

	while ((file = strstr(file, PACKAGES)))
		tail = file += strlen(PACKAGES);
	return tail;
}

static bool is_nodes_own(const char *file)
{
	return !*file || text_starts_with(file, "node:") || text_starts_with(file, "internal/") ||
	       strcmp(file, "<eval>") == 0;
}

static bool is_loader(const char *file)
{
	return text_starts_with(file, "node:internal/modules/");
}

static bool compiles_module(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE &&
	       (strstr(frame->name, "ScriptCompiler::CompileFunction") ||
		strstr(frame->name, "ScriptCompiler::CompileModule"));
}

static void pass_file(struct walk *walk, const char *file)
{
	walk->callee = within_packages(file);
	walk->called = walk->callee ?: walk->called;
	walk->is_in_loader |= is_loader(file);
	walk->has_reached_application = !walk->callee && !is_nodes_own(file);
}

static struct owner package_at(const char *tail)
{
	struct owner owner = { PART_PACKAGE };
	size_t length = strcspn(tail, "/");

	if (*tail == '@' && tail[length])
		length += 1 + strcspn(tail + length + 1, "/");
	text_copy(owner.package, MIN(length + 1, sizeof(owner.package)), tail);
	return owner;
}

struct owner owner_of_stack(const struct stacks *stacks, uint32_t stack, const char *compiled)
{
	struct walk walk = { 0 };

	for (; stack != STACK_EMPTY && !walk.has_reached_application;
	     stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);
		const char *file = frame.file ?: "";

		walk.has_unnamed |= strcmp(frame.name, NAME_UNKNOWN) == 0 ||
				    strcmp(frame.name, NAME_TRUNCATED) == 0;
		if (compiles_module(&frame)) {
			pass_file(&walk, compiled);
			walk.loaded = walk.callee ?: walk.loaded;
		} else if (frame.kind == FRAME_JS) {
			if (is_loader(file) && text_ends_with(frame.name, "_compile"))
				walk.loaded = walk.callee ?: walk.loaded;
			pass_file(&walk, file);
		}
	}
	/* A package that wraps require(), as tracers do, is not charged for all that it loads. */
	if (walk.loaded || walk.called)
		return package_at(walk.loaded ?: walk.called);
	if (walk.is_in_loader)
		return (struct owner){ PART_LOADER };
	if (walk.has_reached_application)
		return (struct owner){ PART_APPLICATION };
	return (struct owner){ walk.has_unnamed ? PART_UNNAMED : PART_NODE };
}
