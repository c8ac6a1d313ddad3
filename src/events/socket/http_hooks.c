/*
 * Which hooks in user space a process gets for HTTP, and for the names of its peers.
 *
 * Nothing shows that a process will use TLS or HTTP/2 before its first such connection, whose first
 * request follows within a millisecond or two. So while few processes are watched, each starts with
 * all of these hooks, and loses the two that also fire for plain connections after a few dozen such
 * hits. Any further process starts with none. In both cases the first bytes of a connection bring
 * in what it needs, and a request that is missed meanwhile is counted as a drop.
 */
#include "events/socket/http_hooks.h"

#include "events/socket/socket_family.h"
#include "hooks/hooks.h"

#define FEW_PROCESSES 8

#define HTTP_EVENTS (EVENT_BIT(EVENT_HTTP_SERVER) | EVENT_BIT(EVENT_HTTP_CLIENT))
#define SESSION "_ZN4node5http212Http2Session"
#define FRAME "EP15nghttp2_sessionPK13nghttp2_frame"

/* clang-format off */
static const struct {
	const char *label, *name;
} places[HTTP_HOOK_COUNT] = {
	[TLS_HOOK_READ] = { "uprobe:OnStreamRead",
		"_ZN4node22EmitToJSStreamListener12OnStreamReadElRK8uv_buf_t" },
	/* llhttp_execute only jumps to this, whose first instruction the kernel need not step over. */
	[TLS_HOOK_PARSE] = { "uprobe:llhttp_execute", "llhttp__internal_execute" },
	[TLS_HOOK_WRITE] = { "uprobe:TLSWrap::DoWrite",
		"_ZN4node6crypto7TLSWrap7DoWriteEPNS_9WriteWrapEP8uv_buf_tmP11uv_stream_s" },
	[HTTP2_HOOK_RECEIVED] = { "uprobe:Http2Session", SESSION "14OnFrameReceive" FRAME "Pv" },
	[HTTP2_HOOK_SENT] = { "uprobe:Http2Session", SESSION "11OnFrameSent" FRAME "Pv" },
	[HTTP2_HOOK_DATA] = { "uprobe:Http2Session",
		SESSION "19OnDataChunkReceivedEP15nghttp2_sessionhiPKhmPv" },
	[USDT_HOOK_REQUEST] = { "usdt", "http__server__request" },
	[USDT_HOOK_RESPONSE] = { "usdt", "http__server__response" },
	[CALLER_HOOK_REUSE] = { "uprobe:callers", "uv_ref" },
	[CALLER_HOOK_SOCKET] = { "uprobe:callers", "uv_tcp_init" },
	[CALLER_HOOK_CONNECT] = { "uprobe:callers", "uv_tcp_connect" },
	[CALLER_HOOK_STREAM] = { "uprobe:callers", "_ZN4node5http211Http2StreamC2EPNS0_12Http2Session"
		"EN2v85LocalINS4_6ObjectEEEi24nghttp2_headers_categoryi" },
	[CALLER_HOOK_RESPONSE] = { "uprobe:callers", "nghttp2_submit_response" },
	[LOOKUP_HOOK] = { "uprobe:getaddrinfo_done", "uv__getaddrinfo_done" },
};
/* clang-format on */

struct hooked {
	bool is_hooked[HTTP_HOOK_COUNT];
	bool has_failed;
	bool is_eager; /* it gets hooks before it shows a need for them */
};

static struct hook hook_of(const struct tracee *tracee, enum http_hook which,
			   const struct chosen_event *event)
{
	return (struct hook){ socket_hook_program(tracee), event, places[which].label, which,
			      .is_for_counting =
				      event && (!event->config.stacks || event->id == EVENT_DB) };
}

/* -ENOENT, and no message, where no module exports it. */
static int hook_exported(struct tracee *tracee, const struct hook *hook, const char *name,
			 struct error *error)
{
	struct symbol symbol;
	const struct module *module = modules_find_symbol(symbolizer_modules(tracee->symbolizer),
							  SYMBOLS_EXPORTED, name, &symbol);

	return module ? hook_function(tracee, hook, module, &symbol, error) : -ENOENT;
}

static int add_hook(struct tracee *tracee, enum http_hook which, const struct chosen_event *event,
		    struct error *error)
{
	struct hook hook = hook_of(tracee, which, event);
	int result = hook_exported(tracee, &hook, places[which].name, error);

	if (result == -ENOENT)
		result = hook_function_named(tracee, &hook, places[which].name, error);
	return MIN(result, 0);
}

void http_hook_probes(struct tracee *tracee, size_t first_module)
{
	const struct chosen_event *event = session_event(tracee->session, EVENT_HTTP_SERVER);
	struct error error;
	int count = event != NULL;

	for (int which = USDT_HOOK_REQUEST; count > 0 && which <= USDT_HOOK_RESPONSE; which++) {
		struct hook hook = hook_of(tracee, which, event);

		count = hook_usdt(tracee, &hook, "node", places[which].name, first_module, &error);
	}
	if (count < 0)
		tracee_note(tracee, "Requests are followed at the socket alone: %s", error.message);
}

static const struct chosen_event *with_stacks(const struct session *session, enum event_id id)
{
	const struct chosen_event *event = session_event(session, id);

	return event && event->config.stacks ? event : NULL;
}

void http_hook_callers(struct tracee *tracee)
{
	const struct chosen_event *server = with_stacks(tracee->session, EVENT_HTTP_SERVER);
	const struct chosen_event *client = with_stacks(tracee->session, EVENT_HTTP_CLIENT);
	const struct chosen_event *opener = client ?: with_stacks(tracee->session, EVENT_NET);
	const struct chosen_event *events[HTTP_HOOK_COUNT] = {
		[CALLER_HOOK_REUSE] = client,	 [CALLER_HOOK_SOCKET] = opener,
		[CALLER_HOOK_CONNECT] = opener,	 [CALLER_HOOK_STREAM] = client,
		[CALLER_HOOK_RESPONSE] = server,
	};
	struct hook response = hook_of(tracee, CALLER_HOOK_RESPONSE, server);
	struct error error;

	for (int which = 0; which < HTTP_HOOK_COUNT; which++) {
		if (events[which] && add_hook(tracee, which, events[which], &error))
			tracee_note(tracee, "Some stacks of %s lack their caller: %s",
				    events[which]->text, error.message);
	}
	/* Its successor, where there is one. */
	if (server)
		hook_exported(tracee, &response, "nghttp2_submit_response2", NULL);
}

/* Adds the hooks that have an event in `events`, and are not there yet. */
static void add_hooks(struct tracee *tracee, struct hooked *state,
		      const struct chosen_event *const events[HTTP_HOOK_COUNT],
		      const char *protocol)
{
	struct error error;

	for (int which = 0; which < HTTP_HOOK_COUNT && !state->has_failed; which++) {
		if (!events[which] || state->is_hooked[which])
			continue;
		state->has_failed = add_hook(tracee, which, events[which], &error);
		state->is_hooked[which] = !state->has_failed;
		if (state->has_failed)
			tracee_note(tracee, "%s is not measured: %s", protocol, error.message);
	}
}

/* The role's event, if its TLS hooks are needed now. */
static const struct chosen_event *tls_event(const struct tracee *tracee, enum socket_role role)
{
	const struct hooked *state = tracee->states[FAMILY_TLS];
	const struct socket_process *process = sockets_of(tracee)->process;
	bool may_use_tls = state->is_eager && process->plain_hits[role] < PLAIN_HITS_TOLERATED;

	if (!process->uses_tls[role] && !may_use_tls)
		return NULL;
	if (role == ROLE_SERVER)
		return session_event(tracee->session, EVENT_HTTP_SERVER);
	return session_event(tracee->session, EVENT_HTTP_CLIENT)
		       ?: session_event(tracee->session, EVENT_DB);
}

static void choose_tls_hooks(struct tracee *tracee)
{
	struct hooked *state = tracee->states[FAMILY_TLS];
	const struct chosen_event *events[HTTP_HOOK_COUNT] = {};

	events[TLS_HOOK_READ] = tls_event(tracee, ROLE_CLIENT);
	events[TLS_HOOK_PARSE] = tls_event(tracee, ROLE_SERVER);
	/* This one stays: it never fires without TLS, and it shows what the others have missed. */
	events[TLS_HOOK_WRITE] = events[TLS_HOOK_PARSE] ?: events[TLS_HOOK_READ];
	add_hooks(tracee, state, events, "HTTPS");

	for (int which = TLS_HOOK_READ; which <= TLS_HOOK_PARSE; which++) {
		if (state->is_hooked[which] && !events[which]) {
			hooks_detach_labelled(tracee, places[which].label);
			tracee_forget_hook(tracee, places[which].label);
			state->is_hooked[which] = false;
		}
	}
	sockets_of(tracee)->process->db.hears_tls = state->is_hooked[TLS_HOOK_READ];
}

static void choose_http2_hooks(struct tracee *tracee)
{
	const struct session *session = tracee->session;
	const struct chosen_event *server = session_event(session, EVENT_HTTP_SERVER);
	const struct chosen_event *either = server ?: session_event(session, EVENT_HTTP_CLIENT);
	const struct chosen_event *events[HTTP_HOOK_COUNT] = {
		[HTTP2_HOOK_RECEIVED] = either,
		[HTTP2_HOOK_SENT] = either,
		[HTTP2_HOOK_DATA] = server,
	};
	struct hooked *state = tracee->states[FAMILY_HTTP2];

	if (!state->is_hooked[HTTP2_HOOK_SENT] &&
	    (sockets_of(tracee)->process->may_use_http2 || state->is_eager))
		add_hooks(tracee, state, events, "HTTP/2");
}

/* A callback has no clones, so one look in the index finds it. Making that index can start early.
 */
static const struct module *find_lookup_end(const struct tracee *tracee, struct symbol *symbol)
{
	return modules_find_symbol(symbolizer_modules(tracee->symbolizer), SYMBOLS_ALL,
				   places[LOOKUP_HOOK].name, symbol);
}

static void prepare_lookup(struct tracee *tracee)
{
	if (tracee->session->tracees.count <= FEW_PROCESSES)
		find_lookup_end(tracee, &(struct symbol){ 0 });
}

/* Its hook is for names alone, so a Node that lacks it is still measured. */
static void choose_lookup_hook(struct tracee *tracee)
{
	const struct chosen_event *event = session_event(tracee->session, EVENT_HTTP_CLIENT)
						   ?: session_event(tracee->session, EVENT_NET) ?: session_event(tracee->session, EVENT_DB);
	struct hooked *state = tracee->states[FAMILY_LOOKUP];
	struct error error = { "its libuv is stripped. Install the debug symbols." };
	struct hook hook = hook_of(tracee, LOOKUP_HOOK, event);
	const struct module *module;
	struct symbol symbol;

	if (state->is_hooked[LOOKUP_HOOK] ||
	    !(state->is_eager || sockets_of(tracee)->process->may_look_up))
		return;
	state->is_hooked[LOOKUP_HOOK] = true;
	module = find_lookup_end(tracee, &symbol);
	if (module && !hook_function(tracee, &hook, module, &symbol, &error))
		return;
	tracee_forget_hook(tracee, places[LOOKUP_HOOK].label);
	tracee_note(
		tracee,
		"Hosts that cannot be resolved are not counted, and only HTTP names its peers: %s",
		error.message);
}

static void choose_hooks(struct tracee *tracee, enum family_id family)
{
	if (family == FAMILY_TLS)
		choose_tls_hooks(tracee);
	else if (family == FAMILY_HTTP2)
		choose_http2_hooks(tracee);
	else
		choose_lookup_hook(tracee);
}

static void on_news(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)size;
	choose_hooks(tracee, record->family);
}

/* Each flush looks again, since the news may have met a full ring. */
#define HOOK_FAMILY(ID, family_name, ...)                                                          \
	static int attach_##family_name(struct tracee *tracee, struct error *error)                \
	{                                                                                          \
		struct hooked *state = tracee->states[FAMILY_##ID];                                \
                                                                                                   \
		(void)error;                                                                       \
		state->is_eager = tracee->session->tracees.count <= FEW_PROCESSES;                 \
		choose_hooks(tracee, FAMILY_##ID);                                                 \
		return 0;                                                                          \
	}                                                                                          \
                                                                                                   \
	static void flush_##family_name(struct tracee *tracee, uint64_t now)                       \
	{                                                                                          \
		(void)now;                                                                         \
		choose_hooks(tracee, FAMILY_##ID);                                                 \
	}                                                                                          \
                                                                                                   \
	const struct family family_name##_family = { .id = FAMILY_##ID,                            \
						     .name = #family_name,                         \
						     .requires = FAMILY_BIT(FAMILY_SOCKET),        \
						     .tracee_state_size = sizeof(struct hooked),   \
						     .attach = attach_##family_name,               \
						     .on_record = on_news,                         \
						     .on_flush = flush_##family_name,              \
						     __VA_ARGS__ }

HOOK_FAMILY(
	TLS, tls, .events = HTTP_EVENTS, .assists = EVENT_BIT(EVENT_DB),
	.hooks =
		"uprobes on TLSWrap::DoWrite, llhttp_execute and EmitToJSStreamListener::OnStreamRead");
HOOK_FAMILY(HTTP2, http2, .events = HTTP_EVENTS,
	    .hooks = "uprobes on the callbacks of Http2Session");
HOOK_FAMILY(LOOKUP, lookup,
	    .assists = EVENT_BIT(EVENT_HTTP_CLIENT) | EVENT_BIT(EVENT_NET) | EVENT_BIT(EVENT_DB),
	    .prepare = prepare_lookup, .hooks = "a uprobe on uv__getaddrinfo_done");
