#include "events/socket/in_flight.h"

#include <string.h>

static struct waiting_route *route_for(struct waiting_routes *waiting, const char *method,
				       const char *template)
{
	for (size_t i = 0; i < waiting->count; i++) {
		struct waiting_route *route = &waiting->routes[i];

		if (strcmp(route->method, method) == 0 && strcmp(route->template, template) == 0)
			return route;
	}
	if (waiting->count >= MAX_WAITING_ROUTES &&
	    (strcmp(method, OVERFLOW_LABEL) != 0 || strcmp(template, OVERFLOW_LABEL) != 0))
		return NULL;
	waiting->routes[waiting->count] = (struct waiting_route){ method, template };
	return &waiting->routes[waiting->count++];
}

void in_flight_add_waiting(struct waiting_routes *waiting, const char *method, const char *template,
			   const struct tally *tally)
{
	struct waiting_route *route = route_for(waiting, method, template)
					      ?: route_for(waiting, OVERFLOW_LABEL, OVERFLOW_LABEL);

	route->requests += tally->count;
	route->longest_ns = MAX(route->longest_ns, tally->max);
}

void in_flight_publish(struct tracee *tracee, const struct in_flight *all,
		       struct waiting_routes *waiting)
{
	const char *service = tracee->service, *pid = tracee->pid_label;
	size_t kept = 0;

	tracee_set(tracee, SERIES(METRIC_HTTP_ACTIVE, service, pid), all->count);
	if (all->held || waiting->has_held)
		tracee_set(tracee, SERIES(METRIC_HTTP_ACTIVE, service, pid, "true"), all->held);
	waiting->has_held |= all->held;
	tracee->is_waiting |= all->count;
	tracee_set(tracee, SERIES(METRIC_HTTP_OLDEST, service, pid), to_seconds(all->oldest_ns));

	/* One that has none left is set to 0 once, or its last reading would stand. */
	for (size_t i = 0; i < waiting->count; i++) {
		struct waiting_route route = waiting->routes[i];

		tracee_set(tracee,
			   SERIES(METRIC_HTTP_WAITING, service, pid, route.method, route.template),
			   (double)route.requests);
		tracee_set(tracee,
			   SERIES(METRIC_HTTP_LONGEST_WAIT, service, pid, route.method,
				  route.template),
			   to_seconds(route.longest_ns));
		if (route.requests)
			waiting->routes[kept++] =
				(struct waiting_route){ route.method, route.template };
	}
	waiting->count = kept;
}
