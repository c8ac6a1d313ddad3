/* Naming the other ends of one process's connections. */
#pragma once

#include "base/table.h"
#include "socket.h"

/* Further peers of one process are named OVERFLOW_LABEL in metrics. */
#define MAX_PEERS 1000

struct peers {
	struct table names;    /* that BPF knows by their hash */
	struct table labelled; /* hashes of those that have a series */
};

struct peer_label {
	char address[PEER_NAME_SIZE]; /* a host, an IP address or a Unix socket's path */
	char port[8];		      /* "" where there is none */
};

void peers_init(struct peers *peers);
void peers_free(struct peers *peers);
void peers_learn(struct peers *peers, const struct peer_name_record *record);
struct peer_label peers_name(const struct peers *peers, const struct peer *peer);
/* False, with `label` changed to OVERFLOW_LABEL, for a new one past MAX_PEERS. */
bool peers_admit(struct peers *peers, struct peer_label *label);
