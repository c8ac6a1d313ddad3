#include "sym/address_sort.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

int address_sort(uint64_t *items, size_t count)
{
	uint64_t *spare = calloc(count + 1, sizeof(*spare)), *from = items, *to = spare;

	if (!spare)
		return -ENOMEM;
	for (int shift = 32; shift < 64; shift += 8) {
		uint32_t starts[257] = { 0 };

		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)(from[i] >> shift) + 1]++;
		for (size_t digit = 1; digit < ARRAY_SIZE(starts); digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(uint8_t)(from[i] >> shift)]++] = from[i];
		to = from;
		from = to == spare ? items : spare;
	}
	free(spare);
	return 0;
}
