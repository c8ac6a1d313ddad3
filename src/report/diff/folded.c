#include "report/diff/folded.h"

#include "format/folded/folded.h"

int folded_write_diff(FILE *out, const struct diff *diff)
{
	double scale = diff->scales[DIFF_BEFORE] / diff->scales[DIFF_AFTER];
	struct flame_tree tree;
	int err = flame_tree_build_against(&tree, diff->both, DIFF_AFTER, DIFF_BEFORE);

	if (!err)
		err = folded_write_tree(out, &tree, &scale);
	flame_tree_free(&tree);
	return err;
}
