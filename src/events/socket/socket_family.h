/* What the parts of the socket family share. */
#pragma once

#include <netinet/in.h>

#include "events/socket/route_names.h"
#include "events/socket/route_services.h"
#include "family/family.h"
#include "socket.h"

/* Further peers of one process are named OVERFLOW_LABEL in metrics. */
#define MAX_PEERS 1000

struct socket_tracee {
	struct route_service *service;
	struct route_names routes;
	struct table peers, socket_paths;
	struct socket_totals reported;
	struct socket_totals flushed; /* read once a flush, for the families that come after too */
};

/* Takes an enum http_hook as its cookie. */
struct bpf_program *socket_hook_program(const struct tracee *tracee);
/* As they are now. */
int socket_read_totals(const struct tracee *tracee, struct socket_totals *totals);

struct peer_name {
	char address[2 * INET6_ADDRSTRLEN + 24]; /* or a Unix socket's path */
	char port[8];				 /* "" for a Unix socket */
};

void socket_peers_init(struct socket_tracee *state);
void socket_peers_free(struct socket_tracee *state);
void socket_learn_path(struct tracee *tracee, const struct socket_path_record *record);
void socket_name_peer(const struct tracee *tracee, const struct peer *peer, struct peer_name *name);
/* The same for the labels of `count` observations, within MAX_PEERS. */
void socket_label_peer(struct tracee *tracee, const struct peer *peer, uint64_t count,
		       struct peer_name *name);

/* From what BPF counted to metrics and trace lines. */
void socket_report_tally(struct tracee *tracee, const struct tally_key *key,
			 const struct tally *tally);
void socket_report_totals(struct tracee *tracee, const struct socket_totals *totals);
void socket_report_request(struct tracee *tracee, const struct request_line *request);
void socket_report_connection(struct tracee *tracee, const struct connection_line *connection);
