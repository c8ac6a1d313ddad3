#include "format/frame_kinds.h"

#include <string.h>

#include "base/macros.h"

static const char *const kind_names[] = {
	[FRAME_NATIVE] = "native", [FRAME_JS] = "js",	      [FRAME_KERNEL] = "kernel",
	[FRAME_WASM] = "wasm",	   [FRAME_REGEXP] = "regexp", [FRAME_UNNAMED] = "unnamed",
	[FRAME_MARKER] = "marker",
};

const char *frame_kind_name(enum frame_kind kind)
{
	return kind_names[kind];
}

enum frame_kind frame_kind_named(const char *name, enum frame_kind otherwise)
{
	for (size_t kind = 0; name && kind < ARRAY_SIZE(kind_names); kind++)
		if (strcmp(name, kind_names[kind]) == 0)
			return kind;
	return otherwise;
}

enum tier tier_named(const char *name)
{
	for (enum tier tier = 0; name && tier < TIER_COUNT; tier++)
		if (strcmp(name, tier_name(tier)) == 0)
			return tier;
	return TIER_UNKNOWN;
}
