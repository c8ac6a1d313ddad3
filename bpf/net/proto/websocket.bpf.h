/* WebSockets are not followed. Their messages are counted only when they may be a stall's victims.
 */
#pragma once

#include "net/exchange.bpf.h"
#include "net/proto/websocket.h"

#define MAX_MESSAGES_IN_A_READ 4096

static long step_messages(uint32_t index, struct call_on_connection *on)
{
	struct connection *connection = on->connection;
	struct call *call = on->call;
	uint32_t offset = call->size - input_left(&call->input), count = 0;
	bool is_plain = !connection->transport.is_tls;
	/* No request follows an upgrade, so this one is free for use. */
	uint64_t *arrival = &connection->newest.start;
	struct tally_key key;

	/* Encrypted bytes, and ones that start no frame, are at least part of a message. */
	if (!is_plain || !websocket_step(&call->input, &count)) {
		if (index)
			return 1;
		count = 1;
		is_plain = false;
	}
	*arrival = connection->transport.arrival;
	if (connection->transport.may_be_pile)
		find_in_pile(connection, offset, arrival);
	if (count && may_have_waited_for_stall(call, *arrival, call->now)) {
		report_victims(call, VICTIM_MESSAGE, count, connection->oldest.route, *arrival,
			       call->now);
		key = by_route(call->key.pid, TALLY_DELAYED_MESSAGES, connection->oldest.route,
			       (union outcome){});
		count_as(&key, count, 0);
	}
	return !is_plain;
}

/* For bytes that a server has read. */
GLOBAL_FUNCTION int websocket_feed(struct call *call, struct connection *connection)
{
	if (!call || !connection || !config.stall_ns)
		return 0;
	if (connection->transport.may_be_pile ||
	    may_have_waited_for_stall(call, connection->transport.arrival, call->now))
		bpf_loop(MAX_MESSAGES_IN_A_READ, step_messages,
			 &(struct call_on_connection){ call, connection }, 0);
	return 0;
}
