#include "format/folded/folded.h"

#include <inttypes.h>

int folded_write_tree(FILE *out, const struct flame_tree *tree, const double *baseline_scale)
{
	const char **path = calloc(tree->depth + 1, sizeof(*path));

	if (!path)
		return -ENOMEM;
	for (uint32_t id = FLAME_ROOT; (id = flame_tree_next(tree, id));) {
		const struct flame_box *box = flame_box(tree, id);

		path[box->depth] = flame_label(tree, box);
		if (!box->self && !box->baseline_self)
			continue;
		for (uint32_t depth = 1; depth <= box->depth; depth++) {
			fputs_unlocked(path[depth], out);
			putc_unlocked(depth < box->depth ? ';' : ' ', out);
		}
		if (baseline_scale)
			fprintf(out, "%.0f ", box->baseline_self * *baseline_scale);
		fprintf(out, "%" PRIu64 "\n", box->self);
	}
	free(path);
	return 0;
}

int folded_write(FILE *out, const struct recording *recording, const struct write_options *options,
		 struct error *error)
{
	struct flame_tree tree;
	int err = flame_tree_build(&tree, recording, 0);

	(void)options;
	if (!err)
		err = folded_write_tree(out, &tree, NULL);
	flame_tree_free(&tree);
	return err ? fail_no_memory(error) : 0;
}
