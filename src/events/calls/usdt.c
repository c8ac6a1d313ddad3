/* The `usdt:` event: any probe with its arguments, or the time from one to another. */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "events/calls/calls.h"
#include "events/calls/usdt_request.h"
#include "hooks/hooks.h"

#include "usdt.skel.h"

#define MAX_NAME (3 * MAX_EVENT_TEXT + MAX_USDT_TEXT)

struct usdt_state {
	struct usdt_bpf *bpf;
	struct usdt_request requests[MAX_SLOTS];
};

struct usdt_tracee {
	uint32_t missing_starts, missing_ends; /* a bit for each slot */
	size_t seen_modules;
};

static int open_usdt(struct session *session, struct bpf_object_skeleton **skeleton,
		     struct error *error)
{
	struct usdt_state *state = session->states[FAMILY_USDT];

	state->bpf = usdt_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	for_each_event_of(EVENT_USDT, event, session)
	{
		struct usdt_request *request = &state->requests[event->config.slot];
		int err = usdt_request_parse(chosen_event_argument(event), request, error);

		if (err)
			return err;
		state->bpf->rodata->usdt_choices[event->config.slot] = request->choice;
	}
	state->bpf->rodata->takes_stacks =
		calls_configure(session, EVENT_BIT(EVENT_USDT), state->bpf->rodata->call_events);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static void close_usdt(struct session *session)
{
	usdt_bpf__destroy(((struct usdt_state *)session->states[FAMILY_USDT])->bpf);
}

static int hook_probe(struct tracee *tracee, const struct chosen_event *event, enum usdt_role role,
		      size_t first_module, struct error *error)
{
	const struct usdt_state *state = tracee->session->states[FAMILY_USDT];
	const struct usdt_request *request = &state->requests[event->config.slot];
	struct usdt_tracee *own = tracee->states[FAMILY_USDT];
	uint32_t *missing = role == USDT_END ? &own->missing_ends : &own->missing_starts;
	uint32_t bit = 1U << event->config.slot;
	const char *name = role == USDT_END ? request->end : request->start;
	union usdt_cookie cookie = { .slot = event->config.slot, .role = role };
	struct hook hook = { role == USDT_END ? state->bpf->progs.on_usdt_end
					      : state->bpf->progs.on_usdt_start,
			     event, name, cookie.bits };
	int count = hook_usdt(tracee, &hook, request->provider, name, first_module, error);

	if (count > 0) {
		*missing &= ~bit;
	} else if (!count && !first_module) {
		*missing |= bit;
		tracee_set_hook_up(tracee, event, name, false);
		tracee_warn(
			tracee,
			"there is no USDT probe %s:%s yet; it is traced from when the process makes it. `nodeprof list -p PID -e 'usdt:*'` shows those that it has.",
			request->provider, name);
	}
	return MIN(count, 0);
}

/* In the modules that are new to it. */
static int hook_probes(struct tracee *tracee, struct error *error)
{
	struct usdt_tracee *own = tracee->states[FAMILY_USDT];
	size_t first_module = calls_take_new_modules(tracee, &own->seen_modules);
	const struct usdt_state *state = tracee->session->states[FAMILY_USDT];
	int err = 0;

	for_each_event_of(EVENT_USDT, event, tracee->session)
	{
		bool is_pair = state->requests[event->config.slot].end[0];

		if (err || hooks_are_over_budget(tracee, event))
			continue;
		if (is_pair)
			err = hook_probe(tracee, event, USDT_END, first_module, error);
		if (!err)
			err = hook_probe(tracee, event, is_pair ? USDT_START : USDT_SINGLE,
					 first_module, error);
	}
	return err;
}

static void on_new_modules(struct tracee *tracee, size_t first)
{
	struct error why;

	(void)first;
	if (hook_probes(tracee, &why))
		tracee_warn(tracee, "%s", why.message);
}

static void on_poll(struct tracee *tracee, uint64_t now)
{
	const struct usdt_tracee *own = tracee->states[FAMILY_USDT];

	(void)now;
	if (own->missing_starts || own->missing_ends)
		calls_look_for_modules(tracee);
}

static void detach_usdt(struct tracee *tracee)
{
	calls_forget(tracee,
		     ((struct usdt_state *)tracee->session->states[FAMILY_USDT])->bpf->maps.spans);
}

/*
 * A probe does not say which arguments are strings, so one that points at printable text is taken
 * for that. It is cut at a "?", because a URL's query is never kept.
 */
static bool value_text(const struct usdt_value *value, char out[MAX_USDT_TEXT])
{
	size_t length = strnlen(value->text, MAX_USDT_TEXT - 1), at = 0;
	uint32_t character;

	text_copy(out, length + 1, value->text);
	for (size_t step; out[at] && out[at] != '?'; at += step) {
		step = utf8_decode(out + at, &character);
		/* The limit may have cut the last character in two. */
		if (!step && length == MAX_USDT_TEXT - 1 && length - at < 4)
			break;
		if (!step || (character < ' ' && !strchr("\t\n\r", (int)character)))
			return false;
	}
	out[at] = '\0';
	return length;
}

static void label_text(const struct usdt_state *state, uint64_t id, char out[MAX_USDT_TEXT])
{
	struct usdt_value value;

	if (bpf_map_lookup_elem(bpf_map__fd(state->bpf->maps.usdt_labels), &id, &value))
		text_copy(out, MAX_USDT_TEXT, OVERFLOW_LABEL);
	else if (!value.text[0])
		snprintf(out, MAX_USDT_TEXT, "%" PRId64, (int64_t)value.number);
	else if (!value_text(&value, out))
		text_escape(out, MAX_USDT_TEXT, value.text, "");
}

/* "app:start..end", and after a space its label. */
static void name_of(const struct tracee *tracee, uint64_t slot, uint64_t label, char out[MAX_NAME])
{
	const struct usdt_state *state = tracee->session->states[FAMILY_USDT];
	const struct usdt_request *request = &state->requests[slot % MAX_SLOTS];
	char text[MAX_USDT_TEXT] = "";

	if (label)
		label_text(state, label, text);
	snprintf(out, MAX_NAME, "%s:%s%s%s%s%s", request->provider, request->start,
		 request->end[0] ? ".." : "", request->end, label ? " " : "", text);
}

static void on_line(struct tracee *tracee, const struct record *record, size_t size)
{
	static const char *const names[MAX_USDT_ARGUMENTS] = {
		"arg1", "arg2", "arg3", "arg4",	 "arg5",  "arg6",
		"arg7", "arg8", "arg9", "arg10", "arg11", "arg12",
	};
	const struct usdt_line *line = (const struct usdt_line *)record;
	char name[MAX_NAME], texts[MAX_USDT_ARGUMENTS][MAX_USDT_TEXT];
	struct field fields[1 + MAX_USDT_ARGUMENTS] = { TEXT_FIELD("name", name) };
	size_t count = 1;

	(void)size;
	name_of(tracee, line->line.slot, 0, name);
	for (size_t i = 0; i < line->count && i < MAX_USDT_ARGUMENTS; i++) {
		const struct usdt_value *value = &line->arguments[i];

		if (line->unreadable & 1U << i) {
			fields[count++] = TEXT_FIELD(names[i], "[unreadable]");
		} else if (value_text(value, texts[i])) {
			fields[count++] = TEXT_FIELD(names[i], texts[i]);
		} else if (value->number > INT64_MAX && !(line->is_signed & 1U << i)) {
			snprintf(texts[i], sizeof(texts[i]), "%" PRIu64, value->number);
			fields[count++] = TEXT_FIELD(names[i], texts[i]);
		} else {
			fields[count++] = INTEGER_FIELD(names[i], value->number);
		}
	}
	tracee_add_line(tracee, &line->line, fields, count);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	char name[MAX_NAME];

	name_of(tracee, key->labels[0], key->labels[1], name);
	calls_add_tally(tracee, key, tally, name, NULL);
}

const struct family usdt_family = {
	.id = FAMILY_USDT,
	.name = "usdt",
	.events = EVENT_BIT(EVENT_USDT),
	.hooks = "uprobes on the sites of a USDT probe",
	.drop_reasons = { [DROP_USDT_UNTRACKED] = "usdt_untracked",
			  [DROP_USDT_NO_END] = "usdt_no_end",
			  [DROP_USDT_UNREADABLE] = "usdt_unreadable",
			  [DROP_USDT_LABELS_FULL] = "usdt_labels_full" },
	.state_size = sizeof(struct usdt_state),
	.tracee_state_size = sizeof(struct usdt_tracee),
	.open = open_usdt,
	.close = close_usdt,
	.attach = hook_probes,
	.detach = detach_usdt,
	.on_record = on_line,
	.on_tally = on_tally,
	.on_new_modules = on_new_modules,
	.on_poll = on_poll,
};
