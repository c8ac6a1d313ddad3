/* Finds the routes of paths that did not come through BPF, with the same search that BPF runs. */
#pragma once

#include <stddef.h>

struct path_router;

/* The patterns are as for --route, and must outlive it. NULL when memory ran out. */
struct path_router *path_router_new(const char *const *patterns, size_t count);
void path_router_free(struct path_router *router);

/* The template of a request's URL, or NULL. It holds as long as the router. */
const char *path_router_route(struct path_router *router, const char *url);
/* `method` where it is one of HTTP's, else "_OTHER". */
const char *path_router_method(const char *method);
