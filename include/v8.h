/* What BPF must know of V8's layout, and what it takes from a frame while that is still true. */
#pragma once

#include <stdint.h>

struct v8_bpf_layout {
	uint32_t function_shared; /* offset of a JSFunction's SharedFunctionInfo; 0: read nothing */
};

struct v8_frame {
	uint64_t shared; /* tagged SharedFunctionInfo; 0 unless it is a JavaScript frame */
	uint64_t detail;
};
