/* Folded stacks, as flamegraph.pl and speedscope read them. */
#pragma once

#include "format/format.h"

int folded_write(FILE *out, const struct recording *recording, const struct write_options *options,
		 struct error *error);
int folded_read(struct input *input);
