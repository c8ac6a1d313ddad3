/* The executable parts of a target's address space. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/strings.h"
#include "base/vec.h"

struct mapping {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;	  /* 0 where there is no file */
	const char *path; /* without " (deleted)"; or "[vdso]"; or "" */
};

struct mappings {
	VEC(struct mapping) all; /* by address */
	struct strings paths;
};

/* From the text of /proc/PID/maps. Paths stay valid until mappings_free(). */
int mappings_parse(struct mappings *mappings, const char *text);
void mappings_init(struct mappings *mappings);
void mappings_free(struct mappings *mappings);

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
