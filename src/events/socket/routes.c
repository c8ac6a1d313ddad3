#include "events/socket/routes.h"

#include "http_method.h"
#include "events/socket/socket_family.h"

bool routes_find(struct tracee *tracee, uint64_t id, struct route *route)
{
	struct socket_tracee *state = sockets_of(tracee);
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

void routes_fold(struct tracee *tracee)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	route_fold_list made = {};
	int err = route_folds_update(state->routes.folds, &made);

	if (made.count)
		err = metrics_fold_routes(&tracee->session->recording->metrics, tracee->service,
					  made.items, made.count)
			      ?: err;
	if (err)
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
	vec_free(&made);
}
