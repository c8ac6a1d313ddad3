/* The other end of an outgoing connection: its name, and the calls to it that fail. */
#pragma once

#include <bpf/bpf_endian.h>

#include "net/call.bpf.h"

#define MAPPED_IPV4 0xffff0000

static __always_inline void set_ipv4(struct peer *peer, uint32_t address)
{
	peer->address[0] = 0;
	peer->address[1] = (uint64_t)address << 32 | MAPPED_IPV4;
}

static __always_inline bool is_ipv4(const struct peer *peer)
{
	return !peer->address[0] && (uint32_t)peer->address[1] == MAPPED_IPV4;
}

static __always_inline uint64_t address_hash(const struct peer *peer)
{
	return route_mix(route_mix(1, peer->address[0]), peer->address[1]);
}

/* From a struct sockaddr_in or sockaddr_in6 of the target. False for any other. */
GLOBAL_FUNCTION int read_socket_address(struct peer *peer, uint64_t address)
{
	struct {
		uint16_t family, port;
		uint32_t ipv4;
	} head;

	if (!peer || bpf_probe_read_user(&head, sizeof(head), (void *)address))
		return false;
	peer->port = bpf_ntohs(head.port);
	if (head.family == AF_INET6)
		return !bpf_probe_read_user(peer->address, sizeof(peer->address),
					    (void *)address + sizeof(head));
	set_ipv4(peer, head.ipv4);
	return head.family == AF_INET;
}

/* Where the text of the next name goes. It is all zeroes. */
static __always_inline char *blank_name(struct call *call)
{
	__builtin_memset(call->record.name.text, 0, PEER_NAME_SIZE);
	return call->record.name.text;
}

/* Gives `peer` the name that was written there. User space hears of it if it is a change. */
GLOBAL_FUNCTION int name_peer(struct call *call, struct peer *peer, int is_path)
{
	struct peer_name_record *record;
	uint64_t hash = config.route_seed;

	if (!call || !peer)
		return 0;
	record = &call->record.name;
	KEEP_ROLLED
	for (int i = 0; i < PEER_NAME_SIZE && WORD_AT(record->text + i); i += 8)
		hash = route_mix(hash, WORD_AT(record->text + i));
	if (hash == peer->name)
		return 0;
	record->record = record_for(call, FAMILY_SOCKET, RECORD_PEER_NAME, call->now);
	record->hash = hash;
	record->is_path = is_path;
	if (report(call, record, sizeof(*record)))
		peer->name = hash;
	return 0;
}

/* By the Host of a request. A Unix socket keeps its path, which says more. */
GLOBAL_FUNCTION int name_by_host(struct call *call, struct connection *connection)
{
	if (!call || !connection || connection->transport.kind != SOCKET_TCP ||
	    !connection->text.path.length)
		return 0;
	copy_bytes(blank_name(call), connection->text.path.text,
		   bounded(connection->text.path.length, PEER_NAME_SIZE));
	return name_peer(call, &connection->peer, false);
}

GLOBAL_FUNCTION int count_failure(uint32_t pid, const struct peer *peer, uint32_t error,
				  uint32_t count)
{
	struct tally_key key;

	if (!peer || !(config.client.enabled || config.net.enabled))
		return 0;
	key = by_peer(pid, TALLY_FAILED, peer, (union outcome){ .status = error });
	count_as(&key, count, 0);
	return 0;
}

/*
 * Node tries a host's addresses in turn, and that is no failure if one answers. So one that did not
 * is counted only when the thread goes on to anything but the next try.
 */
static __always_inline void count_failed_connect(struct socket_thread *thread)
{
	if (thread->error)
		count_failure(thread->pid, &thread->failed, thread->error, 1);
	thread->error = 0;
}

static __always_inline void note_failed_connect(struct socket_thread *thread,
						const struct peer *peer, uint32_t error)
{
	count_failed_connect(thread);
	thread->failed = *peer;
	thread->error = error;
}

/* Whether the host that the thread has just resolved has this address. */
static __always_inline bool was_looked_up(const struct socket_thread *thread, uint64_t hash)
{
	bool found = false;

	for (int i = 0; i < LOOKUP_ADDRESSES; i++)
		found |= thread->addresses[i] == hash;
	return found;
}

/* For a connect() to `peer`, which has no name yet. */
GLOBAL_FUNCTION int note_try(struct socket_thread *thread, struct peer *peer)
{
	const struct peer *failed;
	bool has_address;

	if (!thread || !peer)
		return 0;
	failed = &thread->failed;
	has_address = was_looked_up(thread, address_hash(peer));
	if (thread->error && failed->port == peer->port &&
	    address_hash(failed) != address_hash(peer) &&
	    (is_ipv4(failed) != is_ipv4(peer) || (failed->name && has_address))) {
		peer->name = failed->name;
		thread->error = 0;
	} else if (has_address) {
		peer->name = thread->looked_up;
	}
	count_failed_connect(thread);
	return 0;
}
