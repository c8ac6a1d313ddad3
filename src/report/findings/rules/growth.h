/* Tells a leak from a heap that is warming up, has levelled off, or is only filling with garbage.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reading {
	uint64_t time;
	double bytes;
};

/* In the order of time. Each value holds until the next. */
struct curve {
	const struct reading *readings;
	size_t count;
};

struct growth_evidence {
	struct curve alive;	    /* what the latest major collection or census found */
	struct curve size;	    /* with garbage */
	struct curve steadier_size; /* the same without young objects; may be empty */
	uint64_t end;
};

struct growth {
	struct reading first, last; /* of what was alive */
	size_t collections;
	double rate; /* bytes a second */
};

/* Returns 1 with `growth` where it grows steadily and still does at the end, else 0, or -ENOMEM. */
int growth_find(const struct growth_evidence *evidence, struct growth *growth);
