/*
 * Names for what BPF took from V8's frames, read from the heap of the running process.
 *
 * The process does not wait, so everything may have moved or died since the sample. A function is
 * believed because its identity is what BPF saw; code, because it belongs to that function or,
 * where there is none, has the bytes that BPF saw. What cannot be confirmed gets no name.
 */
#pragma once

#include "v8/bytecode.h"
#include "v8/cache.h"

/* One raw frame. */
struct v8_sample {
	uint32_t tid;
	uint64_t time;
	uint64_t pc;
	bool is_return_address;
	struct v8_frame frame;
};

/* What the live process has shown the layout to be good for. */
enum v8_ability {
	V8_NAMES_NOTHING,
	V8_NAMES_FUNCTIONS, /* without tiers, inlined frames or the lines of compiled code */
	V8_NAMES_EVERYTHING,
};

struct v8_namer;

/* NULL when memory ran out. */
struct v8_namer *v8_namer_new(struct memory *memory, const struct v8_layout *layout,
			      const struct v8_tables *tables, struct v8_map_source maps);
void v8_namer_free(struct v8_namer *namer);

enum v8_ability v8_namer_ability(const struct v8_namer *namer);
size_t v8_namer_cache_size(const struct v8_namer *namer);

/*
 * For a pc in generated code. Returns how many frames that makes, innermost first: 0 where it
 * cannot say. `limit` is at least 2. The texts hold until the next call of either function.
 */
size_t v8_name_generated(struct v8_namer *namer, const struct v8_sample *sample,
			 struct frame *frames, size_t limit);
/* The function of a JavaScript frame whose pc is in a builtin, which `may_be_interpreter`. */
bool v8_name_function(struct v8_namer *namer, const struct v8_sample *sample,
		      bool may_be_interpreter, struct frame *frame);

struct v8_deopt {
	struct frame function; /* the one that was optimised; unnamed where unknown */
	struct frame place;    /* it, or one inlined into it; line 0 where unknown */
	int reason;	       /* negative where unknown */
};

/* For a sample whose pc is the return address of a deoptimisation exit. */
void v8_name_deopt(struct v8_namer *namer, const struct v8_sample *sample, struct v8_deopt *deopt);
