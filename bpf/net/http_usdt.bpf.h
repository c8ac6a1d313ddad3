/*
 * Node's own probes for served requests, where a build has them. They fire after the socket has
 * shown the same request, so they work on the same exchange and nothing counts twice: the probe
 * names it and marks the start of its handler, and the socket gives its arrival, status and end.
 * A request that the socket could not show is made by the probe.
 */
#pragma once

#include "net/exchange.bpf.h"
#include "lib/usdt.bpf.h"

enum {
	REQUEST_METHOD = 4,
	REQUEST_URL = 5,
	REQUEST_FD = 6,
	RESPONSE_FD = 3
};

/* The probe is called from JavaScript, some way below where the handler is called from. */
#define PROBE_DEPTH 4096

/* Its id; 0 for a URL that only the socket's parser can take apart. */
static __always_inline uint64_t probed_route(struct call *call)
{
	const uint64_t *arguments = call->scratch->arguments;
	struct route_path *path = &call->scratch->path;
	uint64_t name[METHOD_SIZE / 8] = {};

	bpf_probe_read_user_str(name, sizeof(name), (void *)arguments[REQUEST_METHOD]);
	take_path(call->scratch, arguments[REQUEST_URL], ROUTE_PATH_SIZE);
	if (path->text[0] != '/')
		return 0;
	find_template(&call->scratch->routes, path, call->thread.pid);
	return call->scratch->routes.search.prefix | (uint8_t)http_method_of(name[0], name[1]);
}

GLOBAL_FUNCTION int on_probed_request(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	struct thread_state *state = thread_state();
	uint64_t route = probed_route(call);
	struct exchange *exchange = &connection->oldest;

	if (!state || !connection->is_server)
		return 0;
	if (connection->announced - connection->ended > pending(connection))
		connection->announced = connection->ended;
	if (connection->announced == connection->begun) {
		start_clock(connection, call->scratch);
		connection->newest.route = route ?: TEMPLATE_OTHER;
		connection->is_http = true;
		connection->is_opaque = false;
		add_exchange(call);
	}
	if (connection->announced != connection->ended)
		exchange = bpf_map_lookup_elem(
			&exchanges,
			&(struct exchange_key){ call->scratch->key, connection->announced });
	connection->announced++;
	if (!exchange)
		return 0;
	exchange->route = route ?: exchange->route;
	enter_route(state, exchange->route, scratch->sp + PROBE_DEPTH);
	return 0;
}

/* It may fire before the last bytes are sent, or after. It ends only what nothing else can. */
GLOBAL_FUNCTION int on_probed_response(CALL_PARTS)
{
	CALL_FROM_PARTS(call);

	if (connection->is_tls && !connection->shows_plaintext && pending(connection))
		finish_oldest(call, scratch->now);
	return 0;
}

struct probe_hit {
	struct pt_regs *ctx;
	uint64_t *arguments;
};

static long read_argument(uint32_t index, struct probe_hit *hit)
{
	usdt_read(hit->ctx, RESPONSE_FD + index, &hit->arguments[bounded(RESPONSE_FD + index, 8)]);
	return 0;
}

/* Reads the probe's arguments, and returns the descriptor among them. */
static __always_inline int probe_descriptor(struct pt_regs *ctx, struct socket_thread *scratch,
					    enum http_hook hook)
{
	bpf_loop(REQUEST_FD - RESPONSE_FD + 1, read_argument,
		 &(struct probe_hit){ ctx, scratch->arguments }, 0);
	return hook == USDT_HOOK_REQUEST ? scratch->arguments[REQUEST_FD]
					 : scratch->arguments[RESPONSE_FD];
}
