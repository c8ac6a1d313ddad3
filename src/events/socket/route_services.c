#include "events/socket/route_services.h"

#include <string.h>

#include "base/clock.h"

/* As long as /metrics shows a service that has no process. */
#define KEPT_FOR (600 * SECOND)

static void remove_first(struct route_service **services)
{
	struct route_service *service = *services;

	*services = service->next;
	route_folds_free(&service->folds);
	free(service);
}

static bool is_over(const struct route_service *service, uint64_t now)
{
	return !service->processes &&
	       (!service->folds.routes.count || now - service->left_at > KEPT_FOR);
}

struct route_service *route_services_join(struct route_service **services, const char *name)
{
	size_t size = strlen(name) + 1;
	uint64_t now = clock_monotonic();

	while (*services) {
		if (is_over(*services, now))
			remove_first(services);
		else if (strcmp((*services)->name, name) != 0)
			services = &(*services)->next;
		else
			break;
	}
	if (!*services) {
		*services = calloc(1, sizeof(**services) + size);
		if (!*services)
			return NULL;
		route_folds_init(&(*services)->folds);
		memcpy((*services)->name, name, size);
	}
	(*services)->processes++;
	return *services;
}

void route_services_leave(struct route_service *service)
{
	service->processes--;
	service->left_at = clock_monotonic();
}

void route_services_free(struct route_service **services)
{
	while (*services)
		remove_first(services);
}
