#include "events/socket/routes.h"

#include "http_method.h"
#include "events/socket/socket_family.h"

bool routes_find(struct tracee *tracee, uint64_t id, struct route *route)
{
	const struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	const char *template;

	if (!state || !id)
		return false;
	template = route_names_find(&state->routes, id & ~ROUTE_METHOD_MASK);
	if (!template)
		return false;
	*route = (struct route){ http_method_name(id & ROUTE_METHOD_MASK), template };
	return true;
}

bool routes_name(struct tracee *tracee, uint64_t id, char *name, size_t size)
{
	struct route route;

	if (!routes_find(tracee, id, &route))
		return false;
	snprintf(name, size, "%s %s", route.method, route.template);
	return true;
}
