/* Folded stacks, as flamegraph.pl and speedscope read them. */
#pragma once

#include "format/format.h"
#include "model/diff.h"

int folded_write(FILE *out, const struct recording *recording, const struct write_options *options,
		 struct error *error);
int folded_read(struct input *input);

/* Two weights a line, as flamegraph.pl takes them; the first is scaled to match. 0 or -ENOMEM. */
int folded_write_diff(FILE *out, const struct diff *diff);
