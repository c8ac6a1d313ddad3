/* A .heapprofile, as `node --heap-prof` writes: the bytes still in use, by what allocated them. */
#include <math.h>

#include "format/v8_profile/readers.h"

/* As in pprof's heap profiles, so that the two can be merged and compared. */
#define HEAP_EVENT "inuse_space"

int heapprofile_read(struct input *input, const struct json *root)
{
	struct call_tree tree = CALL_TREE(input);
	int err = recording_add_profile(input->recording,
					&(struct profile){ HEAP_EVENT, UNIT_BYTES });

	err = err ?: call_tree_add_nested(&tree, json_get(root, "head"));
	err = err ?: call_tree_place(&tree);
	table_for_each(const struct call_node, node, &tree.nodes) {
		uint64_t bytes =
			to_uint64(round(json_double(json_get(node->object, "selfSize"), 0)));

		if (err >= 0 && bytes)
			err = input_add_sample(input, &node->key, bytes);
	}
	call_tree_free(&tree);
	return MIN(err, 0);
}
