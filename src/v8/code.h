/* A piece of generated machine code, and what it was compiled from. */
#pragma once

#include "v8/function.h"

/* How far before a pc its code may start. */
#define MAX_CODE_SIZE (2 * MIB)
#define MAX_INLININGS 4096
#define V8_FINGERPRINT_WORDS 3

struct v8_inlining {
	struct v8_position call;      /* in the function that it was inlined into */
	struct v8_function *function; /* NULL where that could not be read */
};

struct v8_code {
	uint64_t start;
	uint32_t size;	      /* never 0 */
	enum frame_kind kind; /* FRAME_NATIVE for V8's own stubs */
	enum tier tier;

	/* Words that change when the code is freed or moved, and where they are. */
	uint64_t header, fingerprint[V8_FINGERPRINT_WORDS];
	uint64_t checked_at;

	/* JavaScript. */
	struct v8_function *function;
	v8_positions positions;
	VEC(struct v8_inlining) inlinings;

	/* Regular expressions and WebAssembly. */
	char *name, *file;
	uint64_t owner; /* the object in the frame that it was read for */

	bool has_run;	    /* a frame of its function was sampled in it */
	bool is_incomplete; /* worth reading again */
	bool is_used;
};

/* NULL unless the range is a possible one. */
struct v8_code *v8_code_new(struct v8_heap *heap, uint64_t header, uint64_t start, uint32_t size);
void v8_code_free(struct v8_code *code);
size_t v8_code_size(const struct v8_code *code);

/* The code in V8's heap that holds `address`, with only its range and tier, and its Code object. */
struct v8_code *v8_code_find(struct v8_heap *heap, uint64_t address, uint64_t *object);
/* Whether it is known to be gone. Memory that cannot be read any more proves nothing. */
bool v8_code_has_changed(struct v8_heap *heap, const struct v8_code *code);

/* Gives the function for a SharedFunctionInfo, or NULL. */
typedef struct v8_function *v8_function_finder(uint64_t shared, void *context);

/* Fills in the function, positions and inlined calls of Maglev's or TurboFan's code. */
bool v8_code_read_optimized(struct v8_heap *heap, struct v8_code *code, uint64_t object,
			    v8_function_finder *find, void *context);
/* Names it, if `data` is the regular expression that was compiled to `object`. */
bool v8_code_read_regexp(struct v8_heap *heap, struct v8_code *code, uint64_t object,
			 uint64_t data);
