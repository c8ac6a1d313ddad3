/* The family of http.server, http.client and net, as system calls show them. */
#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "events/socket/http_hooks.h"
#include "events/socket/routes.h"
#include "events/socket/socket_family.h"
#include "socket.skel.h"

#define SYSCALL_HOOK "syscalls"
#define SWEEP_BATCH 512

#define SLOTS_SIZE (SOCKET_SLOTS * sizeof(struct socket_process))
#define SERIES_SIZE (DIRECT_SERIES * sizeof(struct direct_series))

_Static_assert(SOCKET_SLOTS > MAX_TARGETS, "every process needs a slot");

struct socket_state {
	struct socket_bpf *skeleton;
	struct socket_process *slots;
	struct direct_series *series;
	uint32_t last_slot;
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

static bool allows_quick_path(const struct session *session, const struct socket_config *config)
{
	for (size_t i = 0; i < session->options.route_pattern_count; i++)
		if (route_pattern_tells_ids_apart(session->options.route_patterns[i]))
			return false;
	return config->server.enabled && !config->server.lines && !config->server.stacks &&
	       !config->net.lines;
}

static struct socket_config config_of(const struct session *session)
{
	struct pattern_set held = {};
	struct timespec jiffy = {};

	for (size_t i = 0; i < session->options.route_pattern_count; i++)
		held.words[i / 64] |= (uint64_t)session->options.is_held_route[i] << i % 64;
	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	return (struct socket_config){
		.server = session_event_config(session, EVENT_HTTP_SERVER),
		.client = session_event_config(session, EVENT_HTTP_CLIENT),
		.net = session_event_config(session, EVENT_NET),
		.db = session_event_config(session, EVENT_DB),
		.stall_ns = session_event(session, EVENT_STALL) ? session->options.stall_ns : 0,
		.jiffy_ns = jiffy.tv_nsec,
		.route_seed = route_seed(),
		.has_route_patterns = session->options.route_pattern_count,
		.held_patterns = held,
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
	config.has_quick_path = allows_quick_path(session, &config);
	bpf->rodata->config = config;
	if (!config.server.stacks && !config.client.stacks && !config.net.stacks)
		bpf_map__set_max_entries(bpf->maps.callers, 1);
	if (!config.db.enabled) {
		bpf_map__set_max_entries(bpf->maps.db_talks, 1);
		bpf_map__set_max_entries(bpf->maps.pipelined_calls, 1);
		bpf_map__set_max_entries(bpf->maps.prepared, 1);
		bpf_map__set_max_entries(bpf->maps.known_statements, 1);
	}
	bpf_map__set_max_entries(bpf->maps.route_patterns, MAX(state->patterns.entries.count, 1));
	bpf_program__set_autoload(bpf->progs.on_segment, config.server.enabled);
	bpf_program__set_autoload(bpf->progs.on_reset, config.server.enabled);
	bpf_program__set_autoload(bpf->progs.count_in_flight, config.server.enabled);
	bpf_program__set_autoload(bpf->progs.take_census, config.net.enabled);
	bpf_program__set_autoattach(bpf->progs.take_census, false);
	bpf_program__set_autoattach(bpf->progs.enrol_thread, false);
	*skeleton = bpf->skeleton;
	return 0;
}

static void *map_array(const struct bpf_map *map, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int start_socket_family(struct session *session, struct error *error)
{
	struct socket_state *state = session->states[FAMILY_SOCKET];
	int fd = bpf_map__fd(state->skeleton->maps.route_patterns);

	table_for_each(struct pattern_entry, entry, &state->patterns.entries) {
		if (bpf_map_update_elem(fd, &entry->key, &entry->set, BPF_ANY))
			return fail(error, -errno, "cannot store the route patterns: %m");
	}
	state->slots = map_array(state->skeleton->maps.socket_slots, SLOTS_SIZE);
	state->series = map_array(state->skeleton->maps.direct_series, SERIES_SIZE);
	if (!state->slots || !state->series)
		return fail(error, -errno, "cannot map BPF memory: %m");
	return 0;
}

static void close_socket_family(struct session *session)
{
	struct socket_state *state = session->states[FAMILY_SOCKET];

	if (state->slots)
		munmap(state->slots, SLOTS_SIZE);
	if (state->series)
		munmap(state->series, SERIES_SIZE);
	socket_bpf__destroy(state->skeleton);
	route_patterns_free(&state->patterns);
	route_services_free(&state->services);
}

static bool has_served(const struct tracee *tracee)
{
	return sockets_of(tracee) && sockets_of(tracee)->process->totals.requests[ROLE_SERVER];
}

/* In turn, so that what is left of an earlier process's is long gone. */
static struct socket_process *take_slot(struct socket_state *state, uint32_t pid)
{
	do
		state->last_slot = state->last_slot % (SOCKET_SLOTS - 1) + 1;
	while (state->slots[state->last_slot].pid);
	state->slots[state->last_slot] = (struct socket_process){ pid, .thinning.weight = 1 };
	state->skeleton->bss->new_slot = state->last_slot;
	return &state->slots[state->last_slot];
}

/* Reading the iterator is what runs it. It writes nothing. */
static int iterate(const struct tracee *tracee, const struct bpf_program *program)
{
	union bpf_iter_link_info process = { .task.pid = tracee->pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &process,
		    .iter_info_len = sizeof(process));
	int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);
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
	static const enum event_id events[] = { EVENT_HTTP_SERVER, EVENT_HTTP_CLIENT, EVENT_NET,
						EVENT_DB };
	struct socket_state *shared = tracee->session->states[FAMILY_SOCKET];
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	int result;

	state->process = take_slot(shared, tracee->pid);
	state->service = route_services_join(&shared->services, tracee->service);
	if (!state->service)
		return fail_no_memory(error);
	tracee->name_route = routes_name;
	tracee->has_served = has_served;
	route_names_init(&state->routes, &shared->patterns, &state->service->folds);
	peers_init(&state->peers);
	grpc_methods_init(&state->grpc_methods);
	result = iterate(tracee, shared->skeleton->progs.enrol_thread);
	if (result)
		return fail(error, result, "cannot follow the threads of %u: %s.", tracee->pid,
			    strerror(-result));
	array_for_each(id, events) {
		const struct chosen_event *event = session_event(tracee->session, *id);

		if (event)
			tracee_set_hook_up(tracee, event, SYSCALL_HOOK, true);
	}
	result = session_event(tracee->session, EVENT_NET)
			 ? iterate(tracee, shared->skeleton->progs.take_census)
			 : 0;
	if (result)
		tracee_note(tracee, "Open connections are not shown: listing them failed (%s).",
			    strerror(-result));
	http_hook_probes(tracee, 0);
	http_hook_callers(tracee);
	return 0;
}

static void begin_socket_family(struct tracee *tracee)
{
	sockets_of(tracee)->process->is_counting = true;
}

/* Counts the requests in flight of the processes that may have any. */
static void count_in_flight(struct session *session)
{
	const struct socket_state *shared = session->states[FAMILY_SOCKET];
	bool is_needed = false, has_hashed = false;
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &has_hashed,
		    .ctx_size_in = sizeof(has_hashed));

	for_each_tracee(entry, session) {
		struct socket_tracee *state = sockets_of(entry->tracee);
		struct socket_process *process = state ? state->process : NULL;

		if (!process)
			continue;
		is_needed |= process->in_flight.count || process->in_flight.held ||
			     process->totals.requests[ROLE_SERVER] != state->requests_at_count;
		has_hashed |= process->hashed_connections && process->totals.requests[ROLE_SERVER];
		state->requests_at_count = process->totals.requests[ROLE_SERVER];
		process->in_flight = (struct in_flight){ 0 };
		/* A process that has ended is let go of after the next flush. */
		process->has_ended = entry->tracee->has_ended && !process->is_counting;
	}
	if (is_needed &&
	    bpf_prog_test_run_opts(bpf_program__fd(shared->skeleton->progs.count_in_flight),
				   &options))
		for_each_tracee(entry, session)
			tracee_count_drops(entry->tracee, "http_in_flight_unknown", 1);
}

static void take_histograms(struct session *session)
{
	const struct socket_state *shared = session->states[FAMILY_SOCKET];

	for (struct direct_series *series = shared->series; series < shared->series + DIRECT_SERIES;
	     series++) {
		struct tracee *tracee = series->route ? tracee_find(session, series->pid) : NULL;

		if (tracee && sockets_of(tracee))
			direct_series_take(series, &sockets_of(tracee)->taken);
	}
	for_each_tracee(entry, session) {
		struct socket_tracee *state = sockets_of(entry->tracee);

		if (state)
			live_histogram_take(&state->process->queue_times,
					    (struct tally_key){ .type = TALLY_QUEUED },
					    &state->taken);
	}
}

static void before_drain(struct session *session)
{
	take_histograms(session);
	count_in_flight(session);
}

static void stop_socket_family(struct tracee *tracee)
{
	sockets_of(tracee)->process->is_counting = false;
}

static void thin_out(struct tracee *tracee, uint32_t weight)
{
	sockets_of(tracee)->process->thinning.weight = weight;
	if (weight > 1)
		tracee_warn(
			tracee,
			"to stay under --max-overhead %g%%, only 1 in %u of the quick HTTP/1 responses is read while the load lasts. Requests are still counted exactly, and the histograms are weighted.",
			tracee->session->options.max_overhead, weight);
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
static void forget_process(const struct tracee *tracee, struct socket_process *process)
{
	const struct socket_bpf *bpf = skeleton_of(tracee);
	const struct socket_state *shared = tracee->session->states[FAMILY_SOCKET];
	const struct socket_totals *totals = &process->totals;
	uint32_t slot = process - shared->slots;
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &slot, .ctx_size_in = sizeof(slot));

	process->is_counting = false;
	process->pid = 0;
	if (process->has_connections)
		bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.release_connections), &options);
	if (process->hashed_connections)
		sweep(bpf->maps.connections, tracee->pid);
	for (size_t i = 0; i < DIRECT_SERIES && totals->requests[ROLE_SERVER]; i++)
		if (shared->series[i].pid == tracee->pid)
			direct_series_free(&shared->series[i]);
	if (totals->requests[ROLE_SERVER] || totals->requests[ROLE_CLIENT]) {
		sweep(bpf->maps.exchanges, tracee->pid);
		sweep(bpf->maps.grpc_calls, tracee->pid);
	}
	if (process->db.has_connections) {
		sweep(bpf->maps.db_talks, tracee->pid);
		sweep(bpf->maps.pipelined_calls, tracee->pid);
		sweep(bpf->maps.known_statements, tracee->pid);
	}
	if (totals->open[ROLE_SERVER] || totals->open[ROLE_CLIENT])
		sweep(bpf->maps.open_sockets, tracee->pid);
	if (!bpf_map_delete_elem(bpf_map__fd(bpf->maps.route_nodes),
				 &(struct route_node_key){ tracee->pid })) {
		sweep(bpf->maps.route_nodes, tracee->pid);
		sweep(bpf->maps.new_routes, tracee->pid);
	}
}

static void detach_socket_family(struct tracee *tracee)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];

	forget_process(tracee, state->process);
	route_names_free(&state->routes);
	if (state->service)
		route_services_leave(state->service);
	peers_free(&state->peers);
	table_free(&state->grpc_methods);
	vec_free(&state->taken);
}

static void on_socket_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct socket_tracee *state = tracee->states[FAMILY_SOCKET];
	const void *body = record;

	if (record->type == RECORD_ROUTE && route_names_learn(&state->routes, body, size))
		tracee_count_drops(tracee, socket_family.drop_reasons[DROP_ROUTE_OVERFLOW], 1);
	else if (record->type == RECORD_PEER_NAME && size >= sizeof(struct peer_name_record))
		peers_learn(&state->peers, body);
	else if (record->type == RECORD_GRPC_METHOD && size >= sizeof(struct grpc_method_record))
		grpc_methods_learn(&state->grpc_methods, body);
	else if (record->type == RECORD_REQUEST_LINE && size >= sizeof(struct request_line))
		socket_report_request(tracee, body);
	else if (record->type == RECORD_CONNECTION_LINE && size >= sizeof(struct connection_line))
		socket_report_connection(tracee, body);
}

static void flush_socket_family(struct tracee *tracee, uint64_t now)
{
	bucket_list *taken = &sockets_of(tracee)->taken;

	(void)now;
	vec_for_each(bucket, taken)
		socket_report_tally(tracee, &bucket->key, &bucket->tally);
	vec_free(taken);
	routes_fold(tracee);
	socket_report_totals(tracee);
}

const struct family socket_family = {
	.id = FAMILY_SOCKET,
	.name = "socket",
	.events = EVENT_BIT(EVENT_HTTP_SERVER) | EVENT_BIT(EVENT_HTTP_CLIENT) | EVENT_BIT(EVENT_NET),
	.assists = EVENT_BIT(EVENT_DB),
	.hooks = "system calls, with USDT node:http__server__request where the binary has it",
	.drop_reasons = {
		[DROP_CONNECTIONS_FULL] = "connections_full",
		[DROP_NO_ARRIVAL] = "http_arrival_unknown",
		[DROP_REQUEST_NOT_SEEN] = "http_request_not_seen",
		[DROP_FRAMING_LOST] = "http_framing_lost",
		[DROP_EXCHANGES_FULL] = "http_requests_full",
		[DROP_ROUTE_OVERFLOW] = "http_route_overflow",
		[DROP_WITHOUT_SOCKET] = "http_without_socket",
		[DROP_ROUTE_NOT_FOUND] = "http_route_not_found",
		[DROP_NOT_UNDERSTOOD] = "http_not_understood",
		[DROP_HEADERS_UNREADABLE] = "http2_headers_unreadable",
		[DROP_THREAD_UNSEEN] = "socket_no_memory",
	},
	.state_size = sizeof(struct socket_state),
	.tracee_state_size = sizeof(struct socket_tracee),
	.open = open_socket_family,
	.start = start_socket_family,
	.close = close_socket_family,
	.attach = attach_socket_family,
	.begin = begin_socket_family,
	.stop = stop_socket_family,
	.detach = detach_socket_family,
	.on_record = on_socket_record,
	.on_tally = socket_report_tally,
	.on_new_modules = http_hook_probes,
	.before_drain = before_drain,
	.on_flush = flush_socket_family,
	.thin_out = thin_out,
};
