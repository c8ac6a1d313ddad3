/* Lets a service's processes share their routes, and hand them on across a restart. */
#pragma once

#include "events/socket/route_folds.h"

struct route_service {
	struct route_service *next;
	struct route_folds folds;
	uint32_t processes;
	uint64_t left_at; /* by the last of them; monotonic */
	char name[];
};

/* `services` is the head of a list, at first NULL. Returns NULL when memory ran out. */
struct route_service *route_services_join(struct route_service **services, const char *name);
void route_services_leave(struct route_service *service);
void route_services_free(struct route_service **services);
