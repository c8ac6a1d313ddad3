/* What the socket family counted in BPF, as metrics and trace lines. */
#include <stdio.h>
#include <string.h>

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

static const char *held_label(union outcome outcome)
{
	return outcome.is_held ? "true" : "";
}

const char *socket_error_name(uint32_t error)
{
	if (error == ERROR_LOOKUP_NO_NAME || error == ERROR_LOOKUP_NO_DATA)
		return "ENOTFOUND";
	if (error == ERROR_LOOKUP_AGAIN)
		return "EAI_AGAIN";
	return strerrorname_np((int)error) ?: "EAI_FAIL";
}

/* The histograms are the whole service's, so only this tells a cluster's workers apart. */
static void count_answers(struct tracee *tracee, union outcome outcome, uint64_t count)
{
	static const char *const classes[] = { OVERFLOW_LABEL, "1xx", "2xx", "3xx", "4xx", "5xx" };
	size_t class = outcome.status / 100;

	if (!outcome.is_held)
		tracee_add(tracee,
			   SERIES(METRIC_HTTP_ANSWERED, tracee->service, tracee->pid_label,
				  classes[class < ARRAY_SIZE(classes) ? class : 0]),
			   (double)count);
}

/* Where arrivals are not known, as on a Unix socket, there is no series. */
static void add_queue_time(struct tracee *tracee, const struct series_name *name, uint64_t ns)
{
	if (ns)
		tracee_add(tracee, name, to_seconds(ns));
}

static void report_by_route(struct tracee *tracee, const struct tally_key *key,
			    const struct tally *tally, const char *status)
{
	struct socket_tracee *state = sockets_of(tracee);
	const char *method = http_method_name(key->labels[0] & ROUTE_METHOD_MASK);
	const char *service = tracee->service, *template;
	union outcome outcome = { key->labels[2] };

	if (key->type == TALLY_SERVED) {
		route_names_note_answer(&state->routes, key->labels[0] & ~ROUTE_METHOD_MASK,
					outcome.status);
		count_answers(tracee, outcome, tally->count);
	}
	template = template_of(tracee, key->labels[0]);
	if (key->type == TALLY_SERVED)
		tracee_observe(tracee,
			       SERIES(METRIC_HTTP_SERVER_DURATION, service, method, template,
				      status, scheme_of(outcome), held_label(outcome)),
			       key, tally);
	else if (key->type == TALLY_ROUTE_QUEUED)
		add_queue_time(tracee, SERIES(METRIC_ROUTE_QUEUE, service, method, template),
			       outcome.is_held ? 0 : tally->sum);
	else if (key->type == TALLY_UNANSWERED)
		tracee_add(tracee,
			   SERIES(METRIC_HTTP_UNANSWERED, service, method, template,
				  held_label(outcome)),
			   (double)tally->count);
	else if (key->type == TALLY_WAITING)
		in_flight_add_waiting(&state->waiting, method, template, tally);
	else
		tracee_add(tracee, SERIES(METRIC_DELAYED_MESSAGES, service, template),
			   (double)tally->count);
}

static void report_by_peer(struct tracee *tracee, const struct tally_key *key,
			   const struct tally *tally, const char *status)
{
	struct peers *peers = &sockets_of(tracee)->peers;
	union outcome outcome = { key->labels[2] };
	struct peer_label peer =
		peers_name(peers, &(struct peer){ { key->labels[0], key->labels[1] },
						  outcome.is_named ? key->labels[0] : 0,
						  outcome.port });
	const char *service = tracee->service;

	if (!peers_admit(peers, &peer))
		tracee_count_drops(tracee, "peer_overflow", tally->count);
	if (key->type == TALLY_REQUESTED)
		tracee_observe(tracee,
			       SERIES(METRIC_HTTP_CLIENT_DURATION, service,
				      http_method_name(outcome.method), status, peer.address,
				      peer.port, held_label(outcome)),
			       key, tally);
	else if (key->type == TALLY_FAILED)
		tracee_add(tracee,
			   SERIES(METRIC_CLIENT_FAILURES, service, peer.address, peer.port,
				  socket_error_name(outcome.status)),
			   (double)tally->count);
	else
		tracee_observe(tracee,
			       SERIES(METRIC_PEER_WAIT, service, peer.address, peer.port,
				      held_label(outcome)),
			       key, tally);
}

static void report_grpc(struct tracee *tracee, const struct tally_key *key,
			const struct tally *tally)
{
	const char *method = grpc_method_name(&sockets_of(tracee)->grpc_methods, key->labels[0]);

	if (!method)
		tracee_count_drops(tracee, "grpc_method_unnamed", tally->count);
	tracee_observe(tracee,
		       SERIES(key->type == TALLY_GRPC_SERVED ? METRIC_RPC_SERVER_DURATION
							     : METRIC_RPC_CLIENT_DURATION,
			      tracee->service, "grpc", method ?: OVERFLOW_LABEL,
			      grpc_status_name(key->labels[0]),
			      held_label((union outcome){ key->labels[2] })),
		       key, tally);
}

void socket_report_tally(struct tracee *tracee, const struct tally_key *key,
			 const struct tally *tally)
{
	union outcome outcome = { key->labels[2] };
	char status[8] = "";

	if (outcome.status)
		snprintf(status, sizeof(status), "%u", outcome.status);
	if (key->type == TALLY_QUEUED)
		tracee_observe(tracee, SERIES(METRIC_HTTP_QUEUE, tracee->service), key, tally);
	else if (key->type == TALLY_GRPC_SERVED || key->type == TALLY_GRPC_MADE)
		report_grpc(tracee, key, tally);
	else if (key->type < TALLY_REQUESTED)
		report_by_route(tracee, key, tally, status);
	else
		report_by_peer(tracee, key, tally, status);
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
	if (sockets_of(tracee)->process->had_census)
		tracee_set(tracee,
			   SERIES(METRIC_SERVER_CONNECTIONS, tracee->service, tracee->pid_label),
			   totals->open[ROLE_SERVER]);
}

static void report_requests(struct tracee *tracee, enum socket_role role,
			    const struct socket_totals *totals)
{
	const struct chosen_event *event = session_event(
		tracee->session, role == ROLE_SERVER ? EVENT_HTTP_SERVER : EVENT_HTTP_CLIENT);
	struct socket_totals *reported = &sockets_of(tracee)->reported;
	uint64_t before = reported->requests[role];
	uint64_t unread = totals->unread_responses[role] - reported->unread_responses[role];
	uint8_t weight = sockets_of(tracee)->process->thinning.weight;
	double *unmeasured;

	if (!event)
		return;
	add_growth(tracee,
		   role == ROLE_SERVER ? METRIC_HTTP_SERVER_REQUESTS : METRIC_HTTP_CLIENT_REQUESTS,
		   NULL, totals->requests[role], &reported->requests[role]);
	reported->unread_responses[role] += unread;
	unmeasured = &tracee->unmeasured[event->config.slot];
	if (weight == 1 && !unread)
		*unmeasured = 0;
	else if (reported->requests[role] > before)
		*unmeasured = MIN((double)unread / (double)(reported->requests[role] - before),
				  1 - 1.0 / MAX(weight, 2));
}

void socket_report_totals(struct tracee *tracee)
{
	struct socket_tracee *state = sockets_of(tracee);
	struct socket_totals totals = state->process->totals;

	report_requests(tracee, ROLE_SERVER, &totals);
	report_requests(tracee, ROLE_CLIENT, &totals);
	if (session_event(tracee->session, EVENT_HTTP_SERVER))
		in_flight_publish(tracee, &state->process->in_flight, &state->waiting);
	if (session_event(tracee->session, EVENT_NET))
		report_net(tracee, &totals, &state->reported);
}

void socket_report_request(struct tracee *tracee, const struct request_line *request)
{
	struct field fields[MAX_EVENT_FIELDS], *next = fields;
	struct peer_label peer = peers_name(&sockets_of(tracee)->peers, &request->peer);

	*next++ = TEXT_FIELD("method", http_method_name(request->outcome.method));
	if (request->is_server)
		*next++ = TEXT_FIELD("route", template_of(tracee, request->route));
	if (request->outcome.status)
		*next++ = INTEGER_FIELD("status", request->outcome.status);
	if (request->is_grpc) {
		const char *method =
			grpc_method_name(&sockets_of(tracee)->grpc_methods, request->grpc_result);

		*next++ = TEXT_FIELD("rpc_method", method ?: OVERFLOW_LABEL);
		*next++ = TEXT_FIELD("rpc_status", grpc_status_name(request->grpc_result));
	}
	*next++ = TEXT_FIELD("scheme", scheme_of(request->outcome));
	if (request->has_arrival)
		*next++ = DURATION_FIELD("queue_seconds", request->queue_ns);
	if (!request->is_server) {
		*next++ = TEXT_FIELD("server_address", peer.address);
		if (request->peer.port)
			*next++ = INTEGER_FIELD("server_port", request->peer.port);
	}
	if (request->is_aborted)
		*next++ = BOOLEAN_FIELD("aborted", true);
	if (request->error && !request->is_server)
		*next++ = TEXT_FIELD("error", socket_error_name(request->error));
	if (request->outcome.is_held)
		*next++ = BOOLEAN_FIELD("held", true);
	tracee_add_line(tracee, &request->line, fields, next - fields);
}

void socket_report_connection(struct tracee *tracee, const struct connection_line *connection)
{
	struct peer address = { { connection->peer.address[0], connection->peer.address[1] },
				.port = connection->peer.port };
	struct peer_label peer = peers_name(&sockets_of(tracee)->peers, &address);
	const struct field fields[] = {
		TEXT_FIELD("role", role_names[connection->is_server]),
		TEXT_FIELD("peer_address", peer.address),
		INTEGER_FIELD("peer_port", connection->peer.port),
		INTEGER_FIELD("sent_bytes", connection->bytes[DIRECTION_SENT]),
		INTEGER_FIELD("received_bytes", connection->bytes[DIRECTION_RECEIVED]),
		BOOLEAN_FIELD("began_before_attach", true),
	};

	tracee_add_line(tracee, &connection->line, fields,
			ARRAY_SIZE(fields) - !connection->began_before_attach);
}
