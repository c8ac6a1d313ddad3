/* The names of the routes that BPF knows by id. An id covers the method and the path. */
#pragma once

#include "events/socket/route_patterns.h"
#include "family/family.h"

struct route {
	const char *method, *template; /* "GET", "/users/:id" */
};

/* False for id 0 and an unknown id. The texts hold as long as the process is attached. */
bool routes_find(struct tracee *tracee, uint64_t id, struct route *route);
/* The same as one text, for tracee.name_route. */
bool routes_name(struct tracee *tracee, uint64_t id, char *name, size_t size);

/* Folds the routes that have proved to be variables, in the series so far too. */
void routes_fold(struct tracee *tracee);
