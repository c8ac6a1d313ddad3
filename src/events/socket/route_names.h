/* The texts of the templates that BPF knows by id, for one process. */
#pragma once

#include "events/socket/route_folds.h"
#include "events/socket/route_patterns.h"

struct route_names {
	const struct route_patterns *patterns;
	struct route_folds *folds; /* its service's */
	struct table templates;
	uint32_t asked_for; /* those among them whose first request is in flight */
};

void route_names_init(struct route_names *names, const struct route_patterns *patterns,
		      struct route_folds *folds);
void route_names_free(struct route_names *names);

/* Learns the name of a template that BPF found. `size` is that of the whole record. */
int route_names_learn(struct route_names *names, const struct route_record *record, size_t size);
/* NULL where it is unknown. It holds as long as `names`. */
const char *route_names_find(struct route_names *names, uint64_t template);
void route_names_note_answer(struct route_names *names, uint64_t template, unsigned status);
