#include "probe/routes.h"

#include <string.h>

#include "http_method.h"
#include "probe/socket_family.h"

bool routes_find(struct tracee *tracee, uint64_t id, struct route *route)
{
	const struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	const char *template;

	if (!state || !id)
		return false;
	template = route_tree_name(&state->routes, id & ~ROUTE_METHOD_MASK);
	if (!template)
		return false;
	*route = (struct route){ http_method_name(id & ROUTE_METHOD_MASK), template };
	return true;
}

uint64_t routes_add(struct tracee *tracee, const char *method, const char *target, size_t length)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	uint64_t name[METHOD_SIZE / 8] = {}, template;

	if (!state)
		return 0;
	memcpy(name, method, strnlen(method, sizeof(name)));
	template = route_tree_template(&state->routes, target, length);
	if (template == TEMPLATE_OTHER && length && target[0] == '/')
		tracee_count_drops(tracee, socket_family.drop_reasons[DROP_ROUTE_OVERFLOW], 1);
	return template | http_method_of(name[0], name[1]);
}
