/* One frame of a stack, as sym names it and as a format shows it. The strings are borrowed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum frame_kind {
	FRAME_NATIVE, /* `file` is the executable or library; V8's builtins are native too */
	FRAME_JS,
	FRAME_KERNEL,
	FRAME_WASM,
	FRAME_REGEXP,
	FRAME_UNNAMED, /* [unknown] or [FILE+0xOFFSET] */
	FRAME_MARKER,  /* not code, such as [truncated] */
};

enum tier {
	TIER_UNKNOWN,
	TIER_INTERPRETER,
	TIER_SPARKPLUG,
	TIER_MAGLEV,
	TIER_TURBOFAN,
	TIER_COUNT,
};

#define NAME_ANONYMOUS "(anonymous)"
#define NAME_UNKNOWN "[unknown]"
#define NAME_TRUNCATED "[truncated]"

struct frame {
	const char *name;
	const char *file;	  /* NULL or "" where there is none */
	uint32_t function_line;	  /* of the definition, from 1; 0 where unknown */
	uint32_t function_column; /* likewise */
	uint32_t line;		  /* being executed; likewise */
	enum frame_kind kind;
	enum tier tier;
	bool inlined;  /* into its caller */
	bool awaiting; /* suspended at `line`, until the frame inside it is done */
};

/* "interpreter", "sparkplug"...; "" for TIER_UNKNOWN. */
const char *tier_name(enum tier tier);
