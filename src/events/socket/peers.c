/* Naming the other end of a connection. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "events/socket/socket_family.h"

struct peer_key {
	uint64_t address[2], port;
};

struct socket_path {
	uint64_t hash;
	char text[SOCKET_PATH_SIZE];
};

void socket_peers_init(struct socket_tracee *state)
{
	state->peers = SET_OF(struct peer_key);
	state->socket_paths = TABLE_OF(struct socket_path, hash);
}

void socket_peers_free(struct socket_tracee *state)
{
	table_free(&state->peers);
	table_free(&state->socket_paths);
}

void socket_learn_path(struct tracee *tracee, const struct socket_path_record *record)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	struct socket_path *path;

	if (state->socket_paths.count == MAX_PEERS)
		return;
	path = table_get(&state->socket_paths, &record->hash);
	if (!path)
		return;
	memcpy(path->text, record->path, sizeof(path->text) - 1);
	if (!path->text[0])
		path->text[0] = '@';
}

void socket_name_peer(const struct tracee *tracee, const struct peer *peer, struct peer_name *name)
{
	const struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	const struct socket_path *path;
	struct in6_addr address;

	*name = (struct peer_name){};
	if (!peer->port) {
		path = state ? table_find(&state->socket_paths, &peer->address[0]) : NULL;
		text_copy(name->address, sizeof(name->address), path ? path->text : OVERFLOW_LABEL);
		return;
	}
	memcpy(&address, peer->address, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr[12], name->address, sizeof(name->address));
	else
		inet_ntop(AF_INET6, &address, name->address, sizeof(name->address));
	snprintf(name->port, sizeof(name->port), "%u", peer->port);
}

void socket_label_peer(struct tracee *tracee, const struct peer *peer, uint64_t count,
		       struct peer_name *name)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	struct peer_key key = { { peer->address[0], peer->address[1] }, peer->port };

	if (!state || table_find(&state->peers, &key) ||
	    (state->peers.count < MAX_PEERS && table_get(&state->peers, &key))) {
		socket_name_peer(tracee, peer, name);
		return;
	}
	*name = (struct peer_name){ OVERFLOW_LABEL, OVERFLOW_LABEL };
	tracee_count_drops(tracee, "peer_overflow", count);
}
