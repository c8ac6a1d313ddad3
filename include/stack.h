/* A stack as BPF captured it. It is sent once, when its id is new. */
#pragma once

#include "core.h"
#include "v8.h"

#define MAX_USER_FRAMES 512
#define MAX_KERNEL_FRAMES 64

struct raw_frame {
	uint64_t pc;
	struct v8_frame v8;
};

enum stack_flags {
	STACK_TRUNCATED = 1 << 0, /* its outer frames are missing */
};

/* Both lists are innermost first. Only `user_count` frames are sent. */
struct stack_record {
	struct record record;
	uint64_t id;
	uint64_t route; /* of the request that awaits this work, or 0 */
	uint16_t flags, kernel_count, user_count;
	/* The last `awaiter_count` of `user` belong just outside its first `resumed_count`. */
	uint16_t awaiter_count, resumed_count;
	char comm[16];
	uint64_t kernel[MAX_KERNEL_FRAMES];
	struct raw_frame user[MAX_USER_FRAMES];
};

/* An address names a function only until V8 moves or frees it, so ids expire: every 268 ms. */
#define STACK_ID_LIFETIME_SHIFT 28

/* Two bits of an id are not hash. */
#define STACK_ID_VALID 1ULL
#define STACK_ID_HAS_JS 2ULL

/* Whether any frame of the stack runs V8's generated code or builtins. */
static inline bool stack_has_js(uint64_t id)
{
	return id & STACK_ID_HAS_JS;
}
