/*
 * The end of a dns.lookup(), which is how Node resolves a host before it connects:
 *
 *   LOOKUP_HOOK: uv__getaddrinfo_done(work, status)
 *
 * It runs on the loop's thread, just before the callback that connects. So it can name the peer of
 * any protocol, and of a connection that fails before a byte is sent.
 */
#pragma once

#include "net/node_streams.bpf.h"
#include "net/peer.bpf.h"

/* The end of libuv's uv_getaddrinfo_t, from its struct uv__work on. It is part of the ABI. */
struct lookup_request {
	uint64_t work[5], callback, hints;
	uint64_t host, service, answers;
	int error;
};

/* In struct addrinfo. */
#define ANSWER_ADDRESS_OFFSET 24
#define ANSWER_NEXT_OFFSET 40

GLOBAL_FUNCTION int on_lookup(struct call *call, struct socket_thread *thread, uint64_t work)
{
	struct lookup_request request;
	struct peer peer = {};

	if (!call || !thread || bpf_probe_read_user(&request, sizeof(request), (void *)work) ||
	    bpf_probe_read_user_str(blank_name(call), PEER_NAME_SIZE, (void *)request.host) <= 1)
		return 0;
	name_peer(call, &peer, false);
	if (request.error)
		return count_failure(call->key.pid, &peer, -request.error, 1);
	thread->looked_up = peer.name;
	__builtin_memset(thread->addresses, 0, sizeof(thread->addresses));
	KEEP_ROLLED
	for (int i = 0; i < LOOKUP_ADDRESSES && request.answers; i++) {
		read_socket_address(&peer, user_word(request.answers + ANSWER_ADDRESS_OFFSET));
		thread->addresses[i] = address_hash(&peer);
		request.answers = user_word(request.answers + ANSWER_NEXT_OFFSET);
	}
	return 0;
}
