/* What the parts of the socket family share. */
#pragma once

#include "events/socket/grpc_methods.h"
#include "events/socket/in_flight.h"
#include "events/socket/live_histograms.h"
#include "events/socket/peers.h"
#include "events/socket/route_names.h"
#include "events/socket/route_services.h"
#include "family/family.h"
#include "socket.h"

struct socket_tracee {
	struct socket_process *process; /* its slot, which BPF writes to */
	struct route_service *service;
	struct route_names routes;
	struct peers peers;
	struct table grpc_methods;
	struct waiting_routes waiting;
	bucket_list taken; /* before the ring, which names their routes, was last read */
	struct socket_totals reported;
	uint64_t requests_at_count; /* served, when those in flight were last counted */
};

static inline struct socket_tracee *sockets_of(const struct tracee *tracee)
{
	return tracee->states[FAMILY_SOCKET];
}

/* Takes an enum http_hook as its cookie. */
struct bpf_program *socket_hook_program(const struct tracee *tracee);

/* As Node puts it in `error.code`. */
const char *socket_error_name(uint32_t error);

/* From what BPF counted to metrics and trace lines. */
void socket_report_tally(struct tracee *tracee, const struct tally_key *key,
			 const struct tally *tally);
void socket_report_totals(struct tracee *tracee);
void socket_report_request(struct tracee *tracee, const struct request_line *request);
void socket_report_connection(struct tracee *tracee, const struct connection_line *connection);
