/* A flame graph. Pointing at a box shows its numbers, and a click zooms to it. */
#pragma once

#include "format/format.h"
#include "report/diff/diff.h"

int svg_write(FILE *out, const struct recording *recording, const struct write_options *options,
	      struct error *error);

/* Red where it grew, blue where it shrank. Returns 0 or -ENOMEM. */
int svg_write_diff(FILE *out, const struct diff *diff);
/* The same as an element of HTML, without the script. */
int svg_write_diff_in_page(FILE *out, const struct diff *diff);

/* At most `limit` characters, as the content of an XML or HTML element. */
void svg_write_text(FILE *out, const char *text, size_t limit);
