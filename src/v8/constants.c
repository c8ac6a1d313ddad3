#include "v8/constants.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define PREFIX "v8dbg_"

struct reading {
	struct binary *binary;
	v8_constants *constants;
};

static int add_constant(const struct symbol *symbol, void *context)
{
	struct reading *reading = context;
	struct v8_constant constant = {};

	if (!text_starts_with(symbol->name, PREFIX))
		return 0;
	if (reading->constants->count >= MAX_V8_CONSTANTS)
		return -E2BIG;
	text_copy(constant.name, sizeof(constant.name), symbol->name + strlen(PREFIX));
	/* One that is zero lies in .bss, which the file does not hold. */
	if (binary_read(reading->binary, symbol->address, &constant.value, sizeof(constant.value)))
		constant.value = 0;
	return vec_push(reading->constants, constant) ? 0 : -ENOMEM;
}

int v8_constants_read(struct binary *binary, v8_constants *constants)
{
	return binary_for_each_symbol(binary, SYMBOLS_EXPORTED, add_constant,
				      &(struct reading){ binary, constants });
}

bool v8_constants_find(const v8_constants *constants, const char *name, int32_t *value)
{
	size_t length = strlen(name) + !text_ends_with(name, "__");

	vec_for_each(constant, constants) {
		if (strncmp(constant->name, name, length) == 0) {
			*value = constant->value;
			return true;
		}
	}
	return false;
}
