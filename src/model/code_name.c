#include "model/code_name.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/url.h"

static bool take_prefix(const char **text, const char *prefix)
{
	if (!text_starts_with(*text, prefix))
		return false;
	*text += strlen(prefix);
	return true;
}

static enum tier take_tier(const char **text)
{
	/* "o" marks on-stack replacement, and "'" code that is specialised to one closure. */
	static const struct {
		const char *mark;
		enum tier tier;
	} marks[] = {
		{ "~", TIER_INTERPRETER }, { "^", TIER_SPARKPLUG }, { "+", TIER_MAGLEV },
		{ "o+", TIER_MAGLEV },	   { "*", TIER_TURBOFAN },  { "o*", TIER_TURBOFAN },
	};

	array_for_each(mark, marks) {
		if (take_prefix(text, mark->mark)) {
			take_prefix(text, "'");
			return mark->tier;
		}
	}
	return TIER_UNKNOWN;
}

/* Cuts ":NUMBER" off the end, and returns the number, or 0. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	uint64_t number;

	if (!colon || !text_to_u64(colon + 1, 0, UINT32_MAX, &number))
		return 0;
	*colon = '\0';
	return number;
}

/* Both the function and its file may hold spaces, so go by how a file's name starts. */
static char *space_before_file(char *text)
{
	for (char *space = strrchr(text, ' '); space; space = memrchr(text, ' ', space - text))
		if (space[1] == '/' || text_starts_with(space, " file://") ||
		    text_starts_with(space, " node:"))
			return space;
	return strrchr(text, ' ');
}

/* WebAssembly is "NAME-INDEX-COMPILER". */
static bool cut_wasm_suffix(char *text)
{
	char *dash;

	if (!text_ends_with(text, "-liftoff") && !text_ends_with(text, "-turbofan"))
		return false;
	*strrchr(text, '-') = '\0';
	dash = strrchr(text, '-');
	if (dash && isdigit((unsigned char)dash[1]))
		*dash = '\0';
	return true;
}

/* "NAME FILE:LINE", with ":COLUMN" in newer versions. */
static void parse_function(char *text, struct frame *frame)
{
	uint32_t last = cut_number(text), before_last = last ? cut_number(text) : 0;
	char *space = last ? space_before_file(text) : NULL;

	frame->kind = !last && cut_wasm_suffix(text) ? FRAME_WASM : FRAME_JS;
	frame->function_line = before_last ?: last;
	frame->function_column = before_last ? last : 0;
	if (space) {
		*space = '\0';
		url_to_path(space + 1);
		frame->file = space + 1;
	}
	if (!text[0])
		frame->name = NAME_ANONYMOUS;
}

void code_name_parse(const char *name, struct frame *frame, char storage[MAX_CODE_NAME])
{
	static const char *const function_tags[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:",
	};
	const char *before = "", *after = "";

	*frame = (struct frame){ .name = storage, .kind = FRAME_NATIVE };
	array_for_each(tag, function_tags) {
		if (take_prefix(&name, *tag)) {
			frame->tier = take_tier(&name);
			text_copy(storage, MAX_CODE_NAME, name);
			parse_function(storage, frame);
			return;
		}
	}

	/* Builtins get the names that they have in the symbol table. */
	if (take_prefix(&name, "Builtin:")) {
		before = "Builtins_";
	} else if (take_prefix(&name, "BytecodeHandler:")) {
		before = "Builtins_";
		after = "Handler";
	} else if (take_prefix(&name, "RegExp:")) {
		before = after = "/";
		frame->kind = FRAME_REGEXP;
	}
	snprintf(storage, MAX_CODE_NAME, "%s%s%s", before, name, after);
}
