/*
 * One stack of a Node process, with the memory that naming it reads. It is gzipped text:
 *
 *   nodeprof-v8-recording 1
 *   constant NAME VALUE          a v8dbg_* integer
 *   sizes HEX                    V8's table of bytecode sizes
 *   operands HEX                 and of the translation opcodes' operand counts
 *   platform ADDRESS             of Node's platform; only in recordings of a heap
 *   site PC FP GENERATED WORD*5  a frame, innermost first
 *   expect TEXT                  a frame as V8 itself reported it
 *   block ADDRESS HEX            V8_BLOCK_SIZE bytes
 */
#pragma once

#include "base/table.h"
#include "v8/namer.h"

#define RECORDING_DIRECTORY "tests/replay/recordings"
#define MAX_RECORDED_FRAMES 64

struct recorded_site {
	uint64_t pc, fp, slots[5];
	bool is_generated;
};

struct recorded_block {
	uint64_t address;
	uint8_t bytes[V8_BLOCK_SIZE];
};

struct v8_recording {
	struct memory memory;
	struct memory *live; /* while recording: where missing blocks come from */
	v8_constants constants;
	struct v8_tables tables;
	uint64_t platform;
	VEC(struct recorded_site) sites;
	VEC(char *) expected;
	struct table blocks;
	size_t reads;
};

void v8_recording_init(struct v8_recording *recording);
void v8_recording_free(struct v8_recording *recording);
bool v8_recording_load(struct v8_recording *recording, const char *path);
bool v8_recording_save(const struct v8_recording *recording, const char *path);

/* What BPF takes from that site, by BPF's own code. */
struct v8_sample v8_recording_sample(struct v8_recording *recording, const struct v8_layout *layout,
				     const struct recorded_site *recorded);
/* Its JavaScript and WebAssembly frames, and those that could not be named. */
size_t v8_recording_name(struct v8_namer *namer, const struct v8_sample *sample, bool is_generated,
			 struct frame frames[MAX_RECORDED_FRAMES]);
