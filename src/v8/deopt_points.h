/*
 * Wherever optimised code can deoptimise, V8 must know exactly which frames to rebuild. Its own
 * stack traces come from these points, while a position table is only a hint for profilers.
 */
#pragma once

#include "v8/code.h"
#include "v8/translation.h"

#define MAX_DEOPT_POINTS 8192
#define REMEMBERED_LITERALS 64

struct v8_deopt_points {
	/* Set by the caller. The code's function must be known. */
	struct v8_heap *heap;
	const struct v8_tables *tables;
	struct v8_code *code;
	v8_function_finder *find; /* its functions must have their bytecode positions */
	void *context;

	uint32_t count;
	struct v8_bytes entries, translations;
	uint64_t literals;
	struct v8_function *functions[REMEMBERED_LITERALS];
};

/* For the Code `object`. Close it whatever the result. */
bool v8_deopt_points_open(struct v8_deopt_points *points, uint64_t object);
void v8_deopt_points_close(struct v8_deopt_points *points);

/* In TurboFan's code a call's return address, or negative. In Maglev's, the point's exit. */
int32_t v8_deopt_point_pc(const struct v8_deopt_points *points, uint32_t index);
/* Adds to the code's inlined calls as needed. */
bool v8_deopt_point_position(struct v8_deopt_points *points, uint32_t index,
			     struct v8_position *position);

/* TurboFan gives some calls the position of unrelated code, even in another function. */
void v8_correct_call_positions(struct v8_deopt_points *points);
/*
 * When code is discarded while it waits for a call, V8 points the return address at that call's
 * exit. This gives such addresses the call's position.
 */
void v8_place_lazy_exits(struct v8_deopt_points *points, uint64_t object);
