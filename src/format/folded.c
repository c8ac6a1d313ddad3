#include "format/folded.h"

#include <inttypes.h>

#include "format/flame_tree.h"

static int write_lines(FILE *out, const struct flame_tree *tree, const struct diff *diff)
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
		if (diff)
			fprintf(out, "%.0f ",
				(double)box->baseline_self * diff->scales[DIFF_BEFORE] /
					diff->scales[DIFF_AFTER]);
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
		err = write_lines(out, &tree, NULL);
	flame_tree_free(&tree);
	return err ? fail_no_memory(error) : 0;
}

int folded_write_diff(FILE *out, const struct diff *diff)
{
	struct flame_tree tree;
	int err = flame_tree_build_against(&tree, diff->both, DIFF_AFTER, DIFF_BEFORE);

	if (!err)
		err = write_lines(out, &tree, diff);
	flame_tree_free(&tree);
	return err;
}
