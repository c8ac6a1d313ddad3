/* The requests that are being served right now. Looking once a second costs them nothing. */
#pragma once

#include "net/exchange.bpf.h"

/* Whether its descriptor is still open, as far as can be told from another process. */
static __always_inline bool is_open(const struct connection *connection)
{
	struct file *file = (void *)connection->life.file;

	return is_for_file(connection, file) &&
	       (uint64_t)sock_of(file) == connection->transport.sock;
}

/* `is_whole` where the client has sent all of it. */
GLOBAL_FUNCTION int count_one_in_flight(const struct connection *connection,
					const struct exchange *exchange, uint64_t now, int is_whole)
{
	struct socket_process *process = connection ? process_in(connection->slot) : NULL;
	struct tally_key key;
	uint64_t age;
	bool is_held;

	if (!process || !process->pid || !exchange || !exchange->start ||
	    !connection->transport.is_server)
		return 0;
	age = now > exchange->start ? now - exchange->start : 0;
	is_held = exchange->is_held ||
		  (exchange->is_grpc && age >= LONG_STREAM_NS && (exchange->status || !is_whole));
	if (process->has_ended) {
		if (!is_held || !exchange->status)
			count_unanswered(process->pid, exchange->route, is_held, exchange->weight);
		return 0;
	}
	if (age >= LONG_WAIT_NS && !is_open(connection))
		return 0;
	if (is_held) {
		process->in_flight.held += exchange->weight;
		return 0;
	}
	process->in_flight.count += exchange->weight;
	if (age > process->in_flight.oldest_ns)
		process->in_flight.oldest_ns = age;
	if (age >= LONG_WAIT_NS && is_whole && !exchange->status) {
		key = by_route(process->pid, TALLY_WAITING, exchange->route, (union outcome){});
		count_as(&key, 1, age);
	}
	return 0;
}

/* Walking a hash map is dear even if it is empty. */
bool has_stored_exchanges;

static long visit_connection(void *map, const void *key, const struct connection *connection,
			     const uint64_t *now)
{
	if (!connection->slot || !connection->transport.is_server)
		return 0;
	has_stored_exchanges |= pending(connection) > 1 || connection->protocol == PROTOCOL_HTTP2;
	if (pending(connection))
		count_one_in_flight(connection, &connection->oldest, *now,
				    pending(connection) > 1 || !connection->requests.has_body);
	if (connection->transport.is_tls)
		count_one_in_flight(connection, &connection->tls.unsent, *now, true);
	return 0;
}

static long visit_exchange(void *map, const struct exchange_key *key,
			   const struct exchange *exchange, const uint64_t *now)
{
	count_one_in_flight(connection_at(key->connection), exchange, *now, !exchange->has_more);
	return 0;
}

/* Run by user space, which first clears each process's struct in_flight. */
SEC("syscall")
int count_in_flight(const bool *has_hashed_connections)
{
	uint64_t now = bpf_ktime_get_ns();

	has_stored_exchanges = false;
	bpf_for_each_map_elem(&direct_connections, visit_connection, &now, 0);
	if (*has_hashed_connections)
		bpf_for_each_map_elem(&connections, visit_connection, &now, 0);
	if (has_stored_exchanges)
		bpf_for_each_map_elem(&exchanges, visit_exchange, &now, 0);
	return 0;
}

static long release_if_left(void *map, const uint32_t *index, struct connection *connection,
			    const uint32_t *slot)
{
	if (connection->claim && connection->slot == *slot)
		release_direct_place(connection);
	return 0;
}

/* Run by user space for the slot of a process that it has let go of. It sweeps the hash maps
 * itself. */
SEC("syscall")
int release_connections(const uint32_t *given)
{
	uint32_t slot = *given;

	bpf_for_each_map_elem(&direct_connections, release_if_left, &slot, 0);
	return 0;
}
