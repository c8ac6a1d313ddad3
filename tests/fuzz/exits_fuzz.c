/* The input as a function's code. */
#include <stdlib.h>

#include "sym/exits.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct function_code *code)
{
	struct exits exits;
	uint64_t entry;

	stub_pointer_in_code(code);
	if (!entry_find_in_code(code, &entry) && entry >= code->size)
		abort();
	if (exits_find_in_code(code, &exits) && exits.count)
		abort();
	for (size_t i = 0; i < exits.count; i++)
		if (exits.all[i].address >= code->size)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check(&(struct function_code){ CODE_X86_64, data, size });
	check(&(struct function_code){ CODE_ARM64, data, size });
	return 0;
}
