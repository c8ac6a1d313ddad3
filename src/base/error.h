/*
 * Functions return 0 or a negative errno. One that can fail for a reason the user must hear also
 * takes a struct error, and says there what failed, why, and what to do next.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

struct error {
	char message[640];
};

/* `error` may be NULL, and its message may be one of the arguments. */
void error_describe(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether a negative errno says that descriptors or memory ran out, and nothing else was wrong. */
static inline bool is_shortage(int err)
{
	return err == -EMFILE || err == -ENFILE || err == -ENOMEM;
}

/* Describes a failure and evaluates to its negative errno: `return fail(error, -EINVAL, ...)`. */
#define fail(error, code, ...)                                                                     \
	({                                                                                         \
		int failure_code = (code);                                                         \
		error_describe(error, __VA_ARGS__);                                                \
		failure_code;                                                                      \
	})

#define fail_no_memory(error) fail(error, -ENOMEM, "out of memory. Free some and try again.")
