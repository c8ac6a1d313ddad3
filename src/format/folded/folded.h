/* Folded stacks, as flamegraph.pl and speedscope read them. */
#pragma once

#include "format/flame_tree.h"
#include "format/format.h"

int folded_write(FILE *out, const struct recording *recording, const struct write_options *options,
		 struct error *error);
int folded_read(struct input *input);

/* With `baseline_scale`, a line has its baseline's weight too, scaled by that. 0 or -ENOMEM. */
int folded_write_tree(FILE *out, const struct flame_tree *tree, const double *baseline_scale);
