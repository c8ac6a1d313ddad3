/*
 * Node's own probes for served requests, where a build has them. They fire after the socket has
 * shown the same request, so they work on the same exchange and nothing counts twice: the probe
 * names it and marks the start of its handler, and the socket gives its arrival, status and end.
 * A request that the socket could not show is made by the probe.
 */
#pragma once

#include "exchange.bpf.h"
#include "usdt.bpf.h"

enum {
	REQUEST_METHOD = 4,
	REQUEST_URL = 5,
	REQUEST_FD = 6,
	RESPONSE_FD = 3
};

/* The probe is called from JavaScript, some way below where the handler is called from. */
#define PROBE_DEPTH 4096

static long find_path_end(uint32_t index, struct route_path **path)
{
	char byte = (*path)->text[bounded(index, ROUTE_PATH_SIZE)];

	if (byte && byte != '?' && byte != '#')
		return 0;
	(*path)->length = index;
	return 1;
}

/* Its id; 0 for a URL that only the socket's parser can take apart. */
static __always_inline uint64_t probed_route(struct call *call)
{
	const uint64_t *arguments = call->scratch->probe_arguments;
	struct route_path *path = &call->scratch->probed_path;
	uint64_t name[METHOD_SIZE / 8] = {};

	bpf_probe_read_user_str(name, sizeof(name), (void *)arguments[REQUEST_METHOD]);
	if (bpf_probe_read_user_str(path->text, sizeof(path->text),
				    (void *)arguments[REQUEST_URL]) < 0)
		return 0;
	path->length = ROUTE_PATH_SIZE;
	bpf_loop(ROUTE_PATH_SIZE, find_path_end, &path, 0);
	if (path->text[0] != '/')
		return 0;
	find_template(&call->scratch->routes, path, call->thread.pid);
	return call->scratch->routes.search.prefix | (uint8_t)http_method_of(name[0], name[1]);
}

__noinline int on_probed_request(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	struct thread_state *state = thread_state();
	uint64_t route = probed_route(call);
	struct exchange *exchange = &connection->oldest;

	if (!state)
		return 0;
	if (connection->announced - connection->ended > pending(connection))
		connection->announced = connection->ended;
	if (connection->announced == connection->begun) {
		start_clock(connection, call->scratch);
		connection->newest.route = route ?: TEMPLATE_OTHER;
		connection->is_http = true;
		connection->is_opaque = false;
		if (!add_exchange(PARTS_OF(call)))
			return 0;
	}
	if (connection->announced != connection->ended)
		exchange = bpf_map_lookup_elem(
			&pipelined,
			&(struct pipelined_key){ call->scratch->key, connection->announced });
	connection->announced++;
	if (!exchange)
		return 0;
	exchange->route = route ?: exchange->route;
	enter_route(state, exchange->route, scratch->sp + PROBE_DEPTH);
	return 0;
}

/* It may fire before the last bytes are sent, or after. It ends only what nothing else can. */
__noinline int on_probed_response(CALL_PARTS)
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

static __always_inline void on_server_probe(struct pt_regs *ctx, struct call *call, bool is_request)
{
	struct socket_thread *scratch;

	if (!begin_call(call, 0))
		return;
	scratch = call->scratch;
	scratch->sp = PT_REGS_SP(ctx);
	bpf_loop(REQUEST_FD - RESPONSE_FD + 1, read_argument,
		 &(struct probe_hit){ ctx, scratch->probe_arguments }, 0);
	scratch->key.fd = scratch->probe_arguments[is_request ? REQUEST_FD : RESPONSE_FD];
	call->connection = bpf_map_lookup_elem(&connections, &scratch->key);
	if (!is_request)
		on_probed_response(PARTS_OF(call));
	else if (call->connection && call->connection->is_server)
		on_probed_request(PARTS_OF(call));
	else
		count_drop(&call->thread, FAMILY_SOCKET, DROP_REQUEST_NOT_SEEN);
}
