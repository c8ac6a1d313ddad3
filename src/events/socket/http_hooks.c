/*
 * Which hooks in user space a process gets for HTTP.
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
	[TLS_HOOK_PARSE] = { "uprobe:llhttp_execute", "llhttp_execute" },
	[TLS_HOOK_WRITE] = { "uprobe:TLSWrap::DoWrite",
		"_ZN4node6crypto7TLSWrap7DoWriteEPNS_9WriteWrapEP8uv_buf_tmP11uv_stream_s" },
	[HTTP2_HOOK_HEADER] = { "uprobe:Http2Session",
		SESSION "16OnHeaderCallback" FRAME "P13nghttp2_rcbufS8_hPv" },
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
	return (struct hook){ socket_hook_program(tracee), event, places[which].label, which };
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
static const struct chosen_event *
tls_event(const struct tracee *tracee, const struct socket_totals *totals, enum socket_role role)
{
	const struct hooked *state = tracee->states[FAMILY_TLS];
	bool may_use_tls = state->is_eager && totals->plain_hits[role] < PLAIN_HITS_TOLERATED;

	if (!totals->uses_tls[role] && !may_use_tls)
		return NULL;
	return session_event(tracee->session,
			     role == ROLE_SERVER ? EVENT_HTTP_SERVER : EVENT_HTTP_CLIENT);
}

static void choose_tls_hooks(struct tracee *tracee, const struct socket_totals *totals)
{
	struct hooked *state = tracee->states[FAMILY_TLS];
	const struct chosen_event *events[HTTP_HOOK_COUNT] = {};

	events[TLS_HOOK_READ] = tls_event(tracee, totals, ROLE_CLIENT);
	events[TLS_HOOK_PARSE] = tls_event(tracee, totals, ROLE_SERVER);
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
}

static void choose_http2_hooks(struct tracee *tracee, const struct socket_totals *totals)
{
	const struct session *session = tracee->session;
	const struct chosen_event *server = session_event(session, EVENT_HTTP_SERVER);
	const struct chosen_event *either = server ?: session_event(session, EVENT_HTTP_CLIENT);
	const struct chosen_event *events[HTTP_HOOK_COUNT] = {
		[HTTP2_HOOK_HEADER] = either,
		[HTTP2_HOOK_RECEIVED] = either,
		[HTTP2_HOOK_SENT] = either,
		[HTTP2_HOOK_DATA] = server,
	};
	struct hooked *state = tracee->states[FAMILY_HTTP2];

	if (!state->is_hooked[HTTP2_HOOK_SENT] && (totals->may_use_http2 || state->is_eager))
		add_hooks(tracee, state, events, "HTTP/2");
}

static void choose_hooks_now(struct tracee *tracee, enum family_id family)
{
	struct socket_totals totals;

	if (socket_read_totals(tracee, &totals))
		return;
	if (family == FAMILY_TLS)
		choose_tls_hooks(tracee, &totals);
	else
		choose_http2_hooks(tracee, &totals);
}

static void decide_eagerness(struct tracee *tracee, enum family_id family)
{
	struct hooked *state = tracee->states[family];

	state->is_eager = tracee->session->tracees.count <= FEW_PROCESSES;
}

static int attach_tls(struct tracee *tracee, struct error *error)
{
	(void)error;
	decide_eagerness(tracee, FAMILY_TLS);
	choose_hooks_now(tracee, FAMILY_TLS);
	return 0;
}

static int attach_http2(struct tracee *tracee, struct error *error)
{
	(void)error;
	decide_eagerness(tracee, FAMILY_HTTP2);
	choose_hooks_now(tracee, FAMILY_HTTP2);
	return 0;
}

static void on_news(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)size;
	choose_hooks_now(tracee, record->family);
}

/* The news may have met a full ring. */
static void flush_tls(struct tracee *tracee, uint64_t now)
{
	const struct socket_tracee *sockets = tracee->states[FAMILY_SOCKET];

	(void)now;
	choose_tls_hooks(tracee, &sockets->flushed);
}

static void flush_http2(struct tracee *tracee, uint64_t now)
{
	const struct socket_tracee *sockets = tracee->states[FAMILY_SOCKET];

	(void)now;
	choose_http2_hooks(tracee, &sockets->flushed);
}

const struct family tls_family = {
	.id = FAMILY_TLS,
	.name = "tls",
	.events = HTTP_EVENTS,
	.requires = FAMILY_BIT(FAMILY_SOCKET),
	.hooks =
		"uprobes on TLSWrap::DoWrite, llhttp_execute and EmitToJSStreamListener::OnStreamRead",
	.tracee_state_size = sizeof(struct hooked),
	.attach = attach_tls,
	.on_record = on_news,
	.on_flush = flush_tls,
};

const struct family http2_family = {
	.id = FAMILY_HTTP2,
	.name = "http2",
	.events = HTTP_EVENTS,
	.requires = FAMILY_BIT(FAMILY_SOCKET),
	.hooks = "uprobes on the callbacks of Http2Session",
	.tracee_state_size = sizeof(struct hooked),
	.attach = attach_http2,
	.on_record = on_news,
	.on_flush = flush_http2,
};
