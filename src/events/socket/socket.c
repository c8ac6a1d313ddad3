/* The family of http.server, http.client and net, as system calls show them. */
#include <bpf/bpf.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "events/socket/http_hooks.h"
#include "events/socket/routes.h"
#include "events/socket/socket_family.h"
#include "socket.skel.h"

#define SYSCALL_HOOK "syscalls"
#define SWEEP_BATCH 512

_Static_assert(FAMILY_STALL < FAMILY_SOCKET, "hook_call_returns() must know whether stall started");
_Static_assert(MAX_SOCKET_PROCESSES >= MAX_TARGETS, "every process needs its totals");

struct socket_state {
	struct socket_bpf *skeleton;
	struct route_patterns patterns;
	struct route_service *services;
};

static struct socket_bpf *skeleton_of(const struct tracee *tracee)
{
	const struct socket_state *state = tracee->session->states[FAMILY_SOCKET];

	return state->skeleton;
}

struct bpf_program *socket_hook_program(const struct tracee *tracee)
{
	return skeleton_of(tracee)->progs.on_http_hook;
}

static struct socket_config config_of(const struct session *session)
{
	struct timespec jiffy = {};

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	return (struct socket_config){
		.server = session_event_config(session, EVENT_HTTP_SERVER),
		.client = session_event_config(session, EVENT_HTTP_CLIENT),
		.net = session_event_config(session, EVENT_NET),
		.stall_ns = session_event(session, EVENT_STALL) ? session->options.stall_ns : 0,
		.jiffy_ns = jiffy.tv_nsec,
		.route_seed = route_seed(),
		.has_route_patterns = session->options.route_pattern_count,
	};
}

static int open_socket_family(struct session *session, struct bpf_object_skeleton **skeleton,
			      struct error *error)
{
	struct socket_state *state = session->states[FAMILY_SOCKET];
	struct socket_bpf *bpf = state->skeleton =
		socket_bpf__open_opts(session_open_options(session));
	struct socket_config config = config_of(session);

	if (!bpf || route_patterns_compile(&state->patterns, session->options.route_patterns,
					   session->options.route_pattern_count))
		return fail_no_memory(error);
	bpf->rodata->config = config;
	if (!config.server.stacks && !config.client.stacks && !config.net.stacks)
		bpf_map__set_max_entries(bpf->maps.callers, 1);
	bpf_map__set_max_entries(bpf->maps.route_patterns, MAX(state->patterns.entries.count, 1));
	bpf_program__set_autoload(bpf->progs.on_http_hook, config.server.enabled ||
								   config.client.enabled ||
								   config.net.stacks);
	bpf_program__set_autoload(bpf->progs.take_census, config.net.enabled);
	bpf_program__set_autoattach(bpf->progs.take_census, false);
	bpf_program__set_autoattach(bpf->progs.on_socket_call, false);
	*skeleton = bpf->skeleton;
	return 0;
}

/* Behind the stall recorder's program, if that is on the tracepoint already. */
static int hook_call_returns(const struct session *session, struct socket_bpf *bpf)
{
	const struct bpf_map *next = session_map(session, "next_on_return");
	int program = bpf_program__fd(bpf->progs.on_socket_call);

	if (next && !bpf_map_update_elem(bpf_map__fd(next), &(uint32_t){ 0 }, &program, BPF_ANY))
		return 0;
	bpf->links.on_socket_call = bpf_program__attach(bpf->progs.on_socket_call);
	return bpf->links.on_socket_call ? 0 : -errno;
}

static int start_socket_family(struct session *session, struct error *error)
{
	struct socket_state *state = session->states[FAMILY_SOCKET];
	int fd = bpf_map__fd(state->skeleton->maps.route_patterns);

	table_for_each(struct pattern_entry, entry, &state->patterns.entries) {
		if (bpf_map_update_elem(fd, &entry->key, &entry->set, BPF_ANY))
			return fail(error, -errno, "cannot store the route patterns: %m");
	}
	if (hook_call_returns(session, state->skeleton))
		return fail(error, -errno, "cannot attach to the tracepoint sys_exit: %m");
	return 0;
}

static void close_socket_family(struct session *session)
{
	struct socket_state *state = session->states[FAMILY_SOCKET];

	socket_bpf__destroy(state->skeleton);
	route_patterns_free(&state->patterns);
	route_services_free(&state->services);
}

int socket_read_totals(const struct tracee *tracee, struct socket_totals *totals)
{
	return bpf_map_lookup_elem(bpf_map__fd(skeleton_of(tracee)->maps.socket_totals),
				   &tracee->pid, totals);
}

static bool has_served(const struct tracee *tracee)
{
	struct socket_totals totals;

	return !socket_read_totals(tracee, &totals) && totals.requests[ROLE_SERVER];
}

/* Reading the iterator is what runs it. It writes nothing. */
static int take_census(const struct tracee *tracee)
{
	union bpf_iter_link_info process = { .task.pid = tracee->pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &process,
		    .iter_info_len = sizeof(process));
	int link = bpf_link_create(bpf_program__fd(skeleton_of(tracee)->progs.take_census), 0,
				   BPF_TRACE_ITER, &options);
	int iterator = link < 0 ? link : bpf_iter_create(link);
	int result = MIN(iterator, 0);
	char byte;

	while (!result && read(iterator, &byte, 1) < 0)
		result = errno == EAGAIN || errno == EINTR ? 0 : -errno;
	file_close(&iterator);
	file_close(&link);
	return result;
}

static int attach_socket_family(struct tracee *tracee, struct error *error)
{
	static const enum event_id events[] = { EVENT_HTTP_SERVER, EVENT_HTTP_CLIENT, EVENT_NET };
	struct socket_state *shared = tracee->session->states[FAMILY_SOCKET];
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	int result;

	state->service = route_services_join(&shared->services, tracee->service);
	if (!state->service)
		return fail_no_memory(error);
	tracee->name_route = routes_name;
	tracee->has_served = has_served;
	route_names_init(&state->routes, &shared->patterns, &state->service->folds);
	socket_peers_init(state);
	if (bpf_map_update_elem(bpf_map__fd(shared->skeleton->maps.socket_totals), &tracee->pid,
				&(struct socket_totals){}, BPF_ANY))
		return fail(error, -errno, "cannot count the sockets of %u: %m", tracee->pid);
	array_for_each(id, events) {
		const struct chosen_event *event = session_event(tracee->session, *id);

		if (event)
			tracee_set_hook_up(tracee, event, SYSCALL_HOOK, true);
	}
	result = session_event(tracee->session, EVENT_NET) ? take_census(tracee) : 0;
	if (result)
		tracee_note(tracee, "Open connections are not shown: listing them failed (%s).",
			    strerror(-result));
	http_hook_probes(tracee, 0);
	http_hook_callers(tracee);
	return 0;
}

/* Deletes the entries whose keys start with `pid`. */
static void sweep(const struct bpf_map *map, uint32_t pid)
{
	size_t key_size = bpf_map__key_size(map);
	char *keys = calloc(SWEEP_BATCH, key_size + bpf_map__value_size(map));
	uint32_t position, *from = NULL;
	int fd = bpf_map__fd(map), result = 0;

	for (; keys && !result; from = &position) {
		uint32_t count = SWEEP_BATCH;

		result = bpf_map_lookup_batch(fd, from, &position, keys,
					      keys + SWEEP_BATCH * key_size, &count, NULL);
		for (size_t i = 0; i < count && (!result || result == -ENOENT); i++) {
			if (!memcmp(keys + i * key_size, &pid, sizeof(pid)))
				bpf_map_delete_elem(fd, keys + i * key_size);
		}
	}
	free(keys);
}

/* Most short-lived processes leave nothing, and then no map is walked. */
static void forget_process(const struct tracee *tracee)
{
	const struct socket_bpf *bpf = skeleton_of(tracee);
	struct route_node_key root = { tracee->pid };
	struct socket_totals totals;

	if (socket_read_totals(tracee, &totals))
		return;
	bpf_map_delete_elem(bpf_map__fd(bpf->maps.socket_totals), &tracee->pid);
	if (totals.has_connections)
		sweep(bpf->maps.connections, tracee->pid);
	if (totals.requests[ROLE_SERVER] || totals.requests[ROLE_CLIENT])
		sweep(bpf->maps.exchanges, tracee->pid);
	if (totals.open[ROLE_SERVER] || totals.open[ROLE_CLIENT])
		sweep(bpf->maps.open_sockets, tracee->pid);
	if (!bpf_map_delete_elem(bpf_map__fd(bpf->maps.route_nodes), &root))
		sweep(bpf->maps.route_nodes, tracee->pid);
}

static void detach_socket_family(struct tracee *tracee)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];

	forget_process(tracee);
	route_names_free(&state->routes);
	if (state->service)
		route_services_leave(state->service);
	socket_peers_free(state);
}

static void on_socket_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	const void *body = record;

	if (record->type == RECORD_ROUTE && route_names_learn(&state->routes, body, size))
		tracee_count_drops(tracee, socket_family.drop_reasons[DROP_ROUTE_OVERFLOW], 1);
	else if (record->type == RECORD_SOCKET_PATH && size >= sizeof(struct socket_path_record))
		socket_learn_path(tracee, body);
	else if (record->type == RECORD_REQUEST_LINE && size >= sizeof(struct request_line))
		socket_report_request(tracee, body);
	else if (record->type == RECORD_CONNECTION_LINE && size >= sizeof(struct connection_line))
		socket_report_connection(tracee, body);
}

static void flush_socket_family(struct tracee *tracee, uint64_t now)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];

	(void)now;
	routes_fold(tracee);
	if (!socket_read_totals(tracee, &state->flushed))
		socket_report_totals(tracee, &state->flushed);
}

const struct family socket_family = {
	.id = FAMILY_SOCKET,
	.name = "socket",
	.events = EVENT_BIT(EVENT_HTTP_SERVER) | EVENT_BIT(EVENT_HTTP_CLIENT) | EVENT_BIT(EVENT_NET),
	.hooks = "system calls, with USDT node:http__server__request where the binary has it",
	.drop_reasons = {
		[DROP_CONNECTIONS_FULL] = "connections_full",
		[DROP_NO_ARRIVAL] = "http_arrival_unknown",
		[DROP_REQUEST_NOT_SEEN] = "http_request_not_seen",
		[DROP_FRAMING_LOST] = "http_framing_lost",
		[DROP_EXCHANGES_FULL] = "http_requests_full",
		[DROP_ROUTE_OVERFLOW] = "http_route_overflow",
		[DROP_WITHOUT_SOCKET] = "http_without_socket",
	},
	.state_size = sizeof(struct socket_state),
	.tracee_state_size = sizeof(struct socket_tracee),
	.open = open_socket_family,
	.start = start_socket_family,
	.close = close_socket_family,
	.attach = attach_socket_family,
	.detach = detach_socket_family,
	.on_record = on_socket_record,
	.on_tally = socket_report_tally,
	.on_new_modules = http_hook_probes,
	.on_flush = flush_socket_family,
};
