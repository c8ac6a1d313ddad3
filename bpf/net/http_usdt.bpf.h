/*
 * Node's own probes for served requests, where a build has them. They fire after the socket has
 * shown the same request, so they work on the same exchange and nothing counts twice: the probe
 * marks the start of its handler, and the socket gives its route, arrival, status and end.
 * A request that the socket could not show is made by the probe.
 */
#pragma once

#include "lib/usdt.bpf.h"
#include "net/hook_call.bpf.h"
#include "net/proto/http1.bpf.h"

enum {
	REQUEST_METHOD = 4,
	REQUEST_URL = 5,
	REQUEST_FD = 6,
	RESPONSE_FD = 3
};

/* The probe is called from JavaScript, some way below where the handler is called from. */
#define PROBE_DEPTH 4096

static __always_inline void add_probed_request(struct hook_call *hit, struct connection *connection)
{
	struct exchange *exchange = &connection->newest;
	uint64_t name[METHOD_SIZE / 8] = {};

	start_clock(&hit->call, connection, 0);
	bpf_probe_read_user_str(name, sizeof(name), (void *)hit->arguments[REQUEST_METHOD]);
	exchange->route = (uint8_t)http_method_of(name[0], name[1]);
	read_url(hit, hit->arguments[REQUEST_URL], exchange->route);
	exchange->is_held = hit->url.is_held;
	route_request(&hit->call, exchange, &hit->url_text.path);
	connection->protocol = PROTOCOL_HTTP1;
	add_exchange(&hit->call, connection);
}

GLOBAL_FUNCTION int on_probed_request(struct hook_call *hit, struct connection *connection)
{
	const struct exchange *exchange;

	if (!hit || !connection || !connection->transport.is_server)
		return 0;
	if (connection->announced - connection->http1.ended > pending(connection))
		connection->announced = connection->http1.ended;
	if (connection->announced == connection->http1.begun)
		add_probed_request(hit, connection);
	if (connection->announced == connection->http1.ended)
		exchange = &connection->oldest;
	else
		exchange = stored_exchange(&hit->call, connection->announced);
	connection->announced++;
	hit->call.route = exchange ? exchange->route : 0;
	hit->sp += PROBE_DEPTH;
	return 0;
}

/* It may fire before the last bytes are sent, or after. It ends only what nothing else can. */
GLOBAL_FUNCTION int on_probed_response(struct call *call, struct connection *connection)
{
	if (!call || !connection || !connection->transport.is_tls ||
	    connection->tls.shows_plaintext || !pending(connection))
		return 0;
	if (connection->oldest.has_new_route)
		settle_route(call, &connection->oldest);
	count_answered(call, connection, &connection->oldest);
	remove_oldest(call, connection);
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
static __always_inline int probe_descriptor(struct pt_regs *ctx, struct hook_call *hit,
					    enum http_hook hook)
{
	bpf_loop(REQUEST_FD - RESPONSE_FD + 1, read_argument,
		 &(struct probe_hit){ ctx, hit->arguments }, 0);
	return hook == USDT_HOOK_REQUEST ? hit->arguments[REQUEST_FD] : hit->arguments[RESPONSE_FD];
}
