#include "base/vec.h"

#include "base/macros.h"

void *vec_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t wanted = MAX(needed, *capacity + *capacity / 2 + 8);
	void *grown = reallocarray(items, wanted, item_size);

	if (!grown)
		return items;
	*capacity = wanted;
	return grown;
}
