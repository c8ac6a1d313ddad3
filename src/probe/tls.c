/*
 * Which of the hooks in bpf/tls.bpf.h a process gets.
 *
 * The two that see bytes come in also fire for plain connections, so they stay only where TLS is
 * in use. But nothing shows that before the first handshake, and the first request follows it
 * within a millisecond or two. So a chosen process starts with them, and loses each after a few
 * dozen plain hits; when a whole host is watched, a process starts with none. In both cases a
 * handshake brings back what it needs, and a request missed meanwhile is counted as a drop.
 */
#include "probe/hooks.h"
#include "probe/socket_family.h"

struct tls_tracee {
	bool is_hooked[TLS_HOOK_COUNT];
	bool has_failed;
};

static const struct {
	const char *label, *symbol;
} places[TLS_HOOK_COUNT] = {
	[TLS_HOOK_READ] = { "uprobe:OnStreamRead",
			    "_ZN4node22EmitToJSStreamListener12OnStreamReadElRK8uv_buf_t" },
	[TLS_HOOK_PARSE] = { "uprobe:llhttp_execute", "llhttp_execute" },
	[TLS_HOOK_WRITE] = { "uprobe:TLSWrap::DoWrite",
			     "_ZN4node6crypto7TLSWrap7DoWriteEPNS_9WriteWrapEP8uv_buf_tmP11uv_stream_s" },
};

/* The role's event, if its hooks are needed now. */
static const struct chosen_event *
needed_for(const struct probe *probe, const struct socket_totals *totals, enum socket_role role)
{
	bool may_use_tls =
		!probe->options.expects_many && totals->plain_hits[role] < PLAIN_HITS_TOLERATED;

	if (!totals->uses_tls[role] && !may_use_tls)
		return NULL;
	return probe_event(probe, role == ROLE_SERVER ? EVENT_HTTP_SERVER : EVENT_HTTP_CLIENT);
}

static int add_hook(struct tracee *tracee, enum http_hook which, const struct chosen_event *event,
		    struct error *error)
{
	struct hook hook = { socket_hook_program(tracee), event, places[which].label, which };
	struct symbol symbol;
	const struct module *module =
		modules_find_symbol(symbolizer_modules(tracee->symbolizer), SYMBOLS_EXPORTED,
				    places[which].symbol, &symbol);

	if (module)
		return hook_function(tracee, &hook, module, &symbol, error);
	return MIN(hook_function_named(tracee, &hook, places[which].symbol, error), 0);
}

static void choose_hooks(struct tracee *tracee)
{
	struct tls_tracee *state = tracee->states[FAMILY_TLS];
	const struct chosen_event *events[TLS_HOOK_COUNT];
	struct socket_totals totals;
	struct error error;

	if (state->has_failed || !tracee->states[FAMILY_SOCKET] ||
	    socket_read_totals(tracee, &totals))
		return;
	events[TLS_HOOK_READ] = needed_for(tracee->probe, &totals, ROLE_CLIENT);
	events[TLS_HOOK_PARSE] = needed_for(tracee->probe, &totals, ROLE_SERVER);
	events[TLS_HOOK_WRITE] = events[TLS_HOOK_PARSE] ?: events[TLS_HOOK_READ];

	for (int which = 0; which < TLS_HOOK_COUNT; which++) {
		/* It never fires without TLS, and without it a request would get no response. */
		bool stays = events[which] || which == TLS_HOOK_WRITE;

		if (state->is_hooked[which] && !stays) {
			hooks_detach_labelled(tracee, places[which].label);
			state->is_hooked[which] = false;
		} else if (!state->is_hooked[which] && events[which]) {
			state->has_failed = add_hook(tracee, which, events[which], &error);
			state->is_hooked[which] = true;
		}
		if (state->has_failed) {
			tracee_note(tracee, "HTTPS is not measured: %s", error.message);
			return;
		}
	}
}

static int attach_tls_family(struct tracee *tracee, struct error *error)
{
	(void)error;
	choose_hooks(tracee);
	return 0;
}

static void on_tls_record(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)record;
	(void)size;
	choose_hooks(tracee);
}

/* The record may have met a full ring. */
static void flush_tls_family(struct tracee *tracee, uint64_t now)
{
	(void)now;
	choose_hooks(tracee);
}

const struct family tls_family = {
	.id = FAMILY_TLS,
	.name = "tls",
	.events = EVENT_BIT(EVENT_HTTP_SERVER) | EVENT_BIT(EVENT_HTTP_CLIENT),
	.hooks =
		"uprobes on TLSWrap::DoWrite, llhttp_execute and EmitToJSStreamListener::OnStreamRead",
	.tracee_state_size = sizeof(struct tls_tracee),
	.attach = attach_tls_family,
	.on_record = on_tls_record,
	.on_flush = flush_tls_family,
};
