#include "format/spelling.h"

#include <string.h>

#include "base/macros.h"

static const char *const kind_names[] = {
	[FRAME_NATIVE] = "native", [FRAME_JS] = "js",	      [FRAME_KERNEL] = "kernel",
	[FRAME_WASM] = "wasm",	   [FRAME_REGEXP] = "regexp", [FRAME_UNNAMED] = "unnamed",
	[FRAME_MARKER] = "marker",
};

static const char *const unit_names[] = {
	[UNIT_SAMPLES] = "samples",
	[UNIT_COUNT] = "count",
	[UNIT_MICROSECONDS] = "microseconds",
	[UNIT_BYTES] = "bytes",
};

const char *frame_kind_name(enum frame_kind kind)
{
	return kind_names[kind];
}

const char *weight_unit_name(enum weight_unit unit)
{
	return unit_names[unit];
}

static size_t index_of(const char *name, const char *const *names, size_t count, size_t otherwise)
{
	for (size_t index = 0; name && index < count; index++)
		if (strcmp(name, names[index]) == 0)
			return index;
	return otherwise;
}

enum frame_kind frame_kind_named(const char *name, enum frame_kind otherwise)
{
	return index_of(name, kind_names, ARRAY_SIZE(kind_names), otherwise);
}

enum weight_unit weight_unit_named(const char *name, enum weight_unit otherwise)
{
	return index_of(name, unit_names, ARRAY_SIZE(unit_names), otherwise);
}

enum tier tier_named(const char *name)
{
	for (enum tier tier = 0; name && tier < TIER_COUNT; tier++)
		if (strcmp(name, tier_name(tier)) == 0)
			return tier;
	return TIER_UNKNOWN;
}
