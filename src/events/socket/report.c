/* What the socket family counted in BPF, as metrics and trace lines. */
#include <stdio.h>

#include "http_method.h"
#include "events/socket/routes.h"
#include "events/socket/socket_family.h"

static const char *const role_names[ROLE_COUNT] = { "client", "server" };
static const char *const direction_names[DIRECTION_COUNT] = { "sent", "received" };

static const char *scheme_of(union outcome outcome)
{
	return outcome.is_tls ? "https" : "http";
}

static const char *template_of(struct tracee *tracee, uint64_t id)
{
	struct route route;

	return routes_find(tracee, id, &route) ? route.template : OVERFLOW_LABEL;
}

void socket_report_tally(struct tracee *tracee, const struct tally_key *key,
			 const struct tally *tally)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	union outcome outcome = { key->labels[2] };
	struct peer peer = { { key->labels[0], key->labels[1] }, outcome.port };
	const char *method = http_method_name(outcome.method), *service = tracee->service;
	struct series_name series = { METRIC_HTTP_QUEUE, service };
	struct peer_name name;
	char status[8] = "";

	if (key->type == TALLY_SERVED)
		route_names_note_answer(&state->routes, key->labels[0] & ~ROUTE_METHOD_MASK,
					outcome.status);
	if (outcome.status)
		snprintf(status, sizeof(status), "%u", outcome.status);
	if (key->type == TALLY_REQUESTED || key->type == TALLY_PEER_WAIT)
		socket_label_peer(tracee, &peer, tally->count, &name);

	if (key->type == TALLY_SERVED)
		series = *SERIES(METRIC_HTTP_SERVER_DURATION, service, method,
				 template_of(tracee, key->labels[0]), status, scheme_of(outcome));
	else if (key->type == TALLY_REQUESTED)
		series = *SERIES(METRIC_HTTP_CLIENT_DURATION, service, method, status, name.address,
				 name.port);
	else if (key->type == TALLY_PEER_WAIT)
		series = *SERIES(METRIC_PEER_WAIT, service, name.address, name.port);
	tracee_observe(tracee, &series, key, tally);
}

/* A counter never falls: a total that did is reported again once it has caught up. */
static void add_growth(struct tracee *tracee, enum metric_id metric, const char *label,
		       uint64_t total, uint64_t *reported)
{
	uint64_t growth = total > *reported ? total - *reported : 0;

	tracee_add(tracee, SERIES(metric, tracee->service, label), growth);
	*reported += growth;
}

static void report_net(struct tracee *tracee, const struct socket_totals *totals,
		       struct socket_totals *reported)
{
	for (int i = 0; i < DIRECTION_COUNT; i++) {
		add_growth(tracee, METRIC_NET_BYTES, direction_names[i], totals->net_bytes[i],
			   &reported->net_bytes[i]);
		add_growth(tracee, METRIC_PIPE_BYTES, direction_names[i], totals->pipe_bytes[i],
			   &reported->pipe_bytes[i]);
	}
	for (int i = 0; i < ROLE_COUNT; i++) {
		add_growth(tracee, METRIC_CONNECTIONS_OPENED, role_names[i], totals->opened[i],
			   &reported->opened[i]);
		add_growth(tracee, METRIC_CONNECTIONS_CLOSED, role_names[i], totals->closed[i],
			   &reported->closed[i]);
	}
	if (totals->had_census)
		tracee_set(tracee,
			   SERIES(METRIC_SERVER_CONNECTIONS, tracee->service, tracee->pid_label),
			   totals->open[ROLE_SERVER]);
}

void socket_report_totals(struct tracee *tracee, const struct socket_totals *totals)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	struct socket_totals *reported = &state->reported;

	if (session_event(tracee->session, EVENT_HTTP_SERVER))
		add_growth(tracee, METRIC_HTTP_SERVER_REQUESTS, NULL, totals->requests[ROLE_SERVER],
			   &reported->requests[ROLE_SERVER]);
	if (session_event(tracee->session, EVENT_HTTP_CLIENT))
		add_growth(tracee, METRIC_HTTP_CLIENT_REQUESTS, NULL, totals->requests[ROLE_CLIENT],
			   &reported->requests[ROLE_CLIENT]);
	if (session_event(tracee->session, EVENT_NET))
		report_net(tracee, totals, reported);
}

void socket_report_request(struct tracee *tracee, const struct request_line *request)
{
	struct field fields[MAX_EVENT_FIELDS], *next = fields;
	struct peer_name peer;

	*next++ = TEXT_FIELD("method", http_method_name(request->outcome.method));
	if (request->is_server)
		*next++ = TEXT_FIELD("route", template_of(tracee, request->route));
	if (request->outcome.status)
		*next++ = INTEGER_FIELD("status", request->outcome.status);
	*next++ = TEXT_FIELD("scheme", scheme_of(request->outcome));
	if (request->has_arrival)
		*next++ = DURATION_FIELD("queue_seconds", request->queue_ns);
	if (!request->is_server) {
		socket_name_peer(tracee, &request->peer, &peer);
		*next++ = TEXT_FIELD("server_address", peer.address);
		if (request->peer.port)
			*next++ = INTEGER_FIELD("server_port", request->peer.port);
	}
	if (request->is_aborted)
		*next++ = BOOLEAN_FIELD("aborted", true);
	tracee_add_line(tracee, &request->line, fields, next - fields);
}

void socket_report_connection(struct tracee *tracee, const struct connection_line *connection)
{
	struct peer_name peer;
	const struct field fields[] = {
		TEXT_FIELD("role", role_names[connection->is_server]),
		TEXT_FIELD("peer_address", peer.address),
		INTEGER_FIELD("peer_port", connection->peer.port),
		INTEGER_FIELD("sent_bytes", connection->bytes[DIRECTION_SENT]),
		INTEGER_FIELD("received_bytes", connection->bytes[DIRECTION_RECEIVED]),
		BOOLEAN_FIELD("began_before_attach", true),
	};

	socket_name_peer(tracee, &connection->peer, &peer);
	tracee_add_line(tracee, &connection->line, fields,
			ARRAY_SIZE(fields) - !connection->began_before_attach);
}
