/* The `func:[FILE:]GLOB` event: any native function, timed by bpf/func.bpf.c. */
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "events/calls/calls.h"
#include "hooks/hooks.h"
#include "sym/call_ends.h"
#include "sym/function_search.h"

#include "func.skel.h"

/* For one pattern in one process. */
#define MAX_FUNCTIONS 100
_Static_assert(MAX_FUNCTIONS <= 1 << FUNC_INDEX_BITS, "a cookie holds a function's index");
_Static_assert((MAX_FUNCTIONS * MAX_SLOTS) <= 1 << FUNC_NAME_BITS, "a cookie holds a name's");

#define NO_RETURN "func_no_return"

struct func_state {
	struct func_bpf *bpf;
};

struct timed_function {
	const struct module *module;
	uint64_t address;
};

struct func_tracee {
	struct strings names;
	struct table timed;			    /* of struct timed_function */
	size_t counts[MAX_SLOTS], tried[MAX_SLOTS]; /* of functions */
	size_t seen_modules;
	uint32_t waiting_slots; /* a bit for each whose functions may yet be loaded */
};

static struct func_bpf *bpf_of(const struct session *session)
{
	return ((struct func_state *)session->states[FAMILY_FUNC])->bpf;
}

static int open_func(struct session *session, struct bpf_object_skeleton **skeleton,
		     struct error *error)
{
	struct func_bpf *bpf = func_bpf__open_opts(session_open_options(session));

	if (!bpf)
		return fail_no_memory(error);
	((struct func_state *)session->states[FAMILY_FUNC])->bpf = bpf;
	bpf->rodata->takes_stacks =
		calls_configure(session, EVENT_BIT(EVENT_FUNC), bpf->rodata->call_events);
	*skeleton = bpf->skeleton;
	return 0;
}

static void close_func(struct session *session)
{
	func_bpf__destroy(bpf_of(session));
}

/*
 * `entry` is NULL for any part but the function itself. It is hooked last, so that a call that is
 * seen to begin can be seen to end.
 */
static int hook_part(struct tracee *tracee, struct hook hook, const struct call_part *part,
		     const char *name, const uint64_t *entry, struct error *error)
{
	union func_cookie cookie = { hook.cookie }, at_entry = cookie;
	struct hook_site sites[1 + MAX_EXITS];
	size_t count = 0;

	for (size_t i = 0; i < part->end_count; i++) {
		cookie.end = part->ends[i].kind;
		if (entry && part->ends[i].address == *entry)
			at_entry.end = cookie.end;
		else
			sites[count++] = (struct hook_site){ part->ends[i].address, cookie.bits };
	}
	at_entry.is_entry = true;
	if (entry)
		sites[count++] = (struct hook_site){ *entry, at_entry.bits };
	hook.is_optional = part->is_callee;
	return count ? hook_sites(tracee, &hook, part->module, name, sites, count, error) : 0;
}

/* Only the function itself must succeed: calls that end in another part are counted as unseen. */
static int hook_parts(struct tracee *tracee, const struct hook *hook, const struct call_ends *ends,
		      const char *name, uint64_t entry, struct error *error)
{
	for (size_t i = 1; i < ends->parts.count; i++)
		hook_part(tracee, *hook, &ends->parts.items[i], name, NULL, NULL);
	return hook_part(tracee, *hook, ends->parts.items, name, &entry, error);
}

/* Returns whether any of its calls can be timed, or a negative errno. */
static int time_function(struct tracee *tracee, const struct chosen_event *event,
			 const struct function_match *match, struct error *error)
{
	struct func_tracee *state = tracee->states[FAMILY_FUNC];
	struct timed_function timed = { match->module, match->symbol.address };
	uint32_t name = strings_intern(&state->names, match->name);
	union func_cookie cookie = {
		.name = name,
		.function = state->tried[event->config.slot]++,
		.slot = event->config.slot,
		.is_part = strstr(match->symbol.name, ".part.") != NULL,
		.is_repeat = table_find(&state->timed, &timed) != NULL,
	};
	struct hook hook = { bpf_of(tracee->session)->progs.on_func, event,
			     chosen_event_argument(event) };
	struct call_ends ends;
	uint64_t entry;
	int err;

	if (name == STRING_FAILED)
		return fail_no_memory(error);
	err = hook_find_entry(tracee, match->module, &match->symbol, &entry, error);
	if (err)
		return err;
	if (call_ends_find(symbolizer_modules(tracee->symbolizer), &tracee->target->memory,
			   match->module, &match->symbol, entry, &ends))
		return fail_no_memory(error);
	cookie.is_endless = !ends.has_return;
	hook.cookie = cookie.bits;
	err = hook_parts(tracee, &hook, &ends, match->name, entry, error);
	call_ends_free(&ends);
	if (!err && !table_get(&state->timed, &timed))
		return fail_no_memory(error);
	return err ?: !cookie.is_endless;
}

static void warn_of_endless(struct tracee *tracee, const struct chosen_event *event,
			    const char *name, size_t others)
{
	char more[48] = "";

	if (others)
		snprintf(more, sizeof(more), " or %zu more of its functions", others);
	tracee_warn(
		tracee,
		"%s cannot time %.200s%s: no instruction is known to end a call. Such calls have stacks, and are counted as %s. To time them, trace a caller.",
		event->text, name, more, NO_RETURN);
}

/* One that cannot be hooked is left out with a warning, unless that leaves none. */
static int time_matches(struct tracee *tracee, const struct chosen_event *event,
			const struct function_matches *matches, struct error *error)
{
	struct func_tracee *state = tracee->states[FAMILY_FUNC];
	size_t *count = &state->counts[event->config.slot];
	size_t total = state->tried[event->config.slot] + matches->all.count;
	size_t failures = 0, endless = 0;
	const char *endless_name = NULL;
	int err = 0;

	if (total > MAX_FUNCTIONS)
		return fail(
			error, -E2BIG,
			"%s matches %zu functions, too many: the limit is %d. Narrow it, or put FILE: before it; `nodeprof list -p %u -e '%s'` shows them.",
			event->text, total, MAX_FUNCTIONS, tracee->pid, event->text);
	vec_for_each(match, &matches->all) {
		int result = time_function(tracee, event, match, error);

		if (result < 0) {
			err = result;
			failures++;
		} else if (!result) {
			endless_name = match->name;
			endless++;
		}
	}
	*count += matches->all.count - failures;
	if (!*count)
		return err;
	tracee_set_hook_up(tracee, event, chosen_event_argument(event), true);
	if (failures)
		tracee_warn(tracee, "%s leaves out %zu of its %zu functions. The last: %s",
			    event->text, failures, matches->all.count, error->message);
	if (endless)
		warn_of_endless(tracee, event, endless_name, endless - 1);
	return 0;
}

static int time_pattern(struct tracee *tracee, const struct chosen_event *event,
			size_t first_module, struct error *error)
{
	struct function_pattern pattern;
	struct function_matches matches;
	int err;

	function_pattern_parse(chosen_event_argument(event), &pattern);
	err = functions_search(symbolizer_modules(tracee->symbolizer), first_module, &pattern,
			       &matches);
	if (err)
		error_describe(error, "cannot read the symbols of process %u: %s.", tracee->pid,
			       strerror(-err));
	else
		err = time_matches(tracee, event, &matches, error);
	function_matches_free(&matches);
	return err;
}

static bool has_file(struct modules *modules, const struct function_pattern *pattern)
{
	for (size_t i = 0; i < modules_count(modules); i++)
		if (function_pattern_covers(pattern, modules_get(modules, i)))
			return true;
	return false;
}

/* A command that nodeprof started has yet to load its addons, and so may one of many processes. */
static bool may_load_later(const struct tracee *tracee)
{
	struct proc_stat stat;

	return tracee->session->options.expects_many ||
	       (!proc_stat_read((pid_t)tracee->pid, &stat) && stat.parent == getpid());
}

static bool names_script(const char *file)
{
	static const char *const extensions[] = { ".js", ".mjs", ".cjs", ".ts" };

	array_for_each(extension, extensions)
		if (text_ends_with(file, *extension))
			return true;
	return false;
}

static int handle_no_match(struct tracee *tracee, const struct chosen_event *event,
			   struct error *error)
{
	struct modules *modules = symbolizer_modules(tracee->symbolizer);
	struct func_tracee *state = tracee->states[FAMILY_FUNC];
	struct function_pattern pattern;
	char near[200];

	function_pattern_parse(chosen_event_argument(event), &pattern);
	if (!names_script(pattern.file) &&
	    (may_load_later(tracee) || !has_file(modules, &pattern))) {
		state->waiting_slots |= 1U << event->config.slot;
		tracee_set_hook_up(tracee, event, chosen_event_argument(event), false);
		tracee_warn(
			tracee,
			"%s matches nothing that is loaded yet; it is timed from when its library loads.",
			event->text);
		return 0;
	}
	functions_suggest(modules, &pattern, near, sizeof(near));
	return fail(
		error, -ENOENT,
		"no native function of process %u matches '%s'. %s%s%sIf it is a JavaScript function, it has no fixed address to hook: -e cpu shows its time, and usdt: times any span that it marks. `nodeprof list -p %u -e PATTERN` searches the native ones.",
		tracee->pid, chosen_event_argument(event), near[0] ? "Did you mean " : "", near,
		near[0] ? "? " : "", tracee->pid);
}

static int attach_func(struct tracee *tracee, struct error *error)
{
	struct func_tracee *state = tracee->states[FAMILY_FUNC];
	int err = 0;

	strings_init(&state->names);
	calls_take_new_modules(tracee, &state->seen_modules);
	state->timed = SET_OF(struct timed_function);
	for_each_event_of(EVENT_FUNC, event, tracee->session)
	{
		err = err ?: time_pattern(tracee, event, 0, error);
		if (!err && !state->counts[event->config.slot])
			err = handle_no_match(tracee, event, error);
	}
	for_each_event_of(EVENT_FUNC, event, tracee->session)
	{
		if (err) {
			hooks_detach_labelled(tracee, chosen_event_argument(event));
			tracee_set_hook_up(tracee, event, chosen_event_argument(event), false);
		}
	}
	return err;
}

static void on_new_modules(struct tracee *tracee, size_t first)
{
	struct func_tracee *state = tracee->states[FAMILY_FUNC];
	struct error why;

	first = calls_take_new_modules(tracee, &state->seen_modules);
	for_each_event_of(EVENT_FUNC, event, tracee->session)
	{
		if (hooks_are_over_budget(tracee, event))
			continue;
		if (time_pattern(tracee, event, first, &why))
			tracee_warn(tracee, "%s", why.message);
		if (state->counts[event->config.slot])
			state->waiting_slots &= ~(1U << event->config.slot);
	}
}

static void on_poll(struct tracee *tracee, uint64_t now)
{
	(void)now;
	if (((struct func_tracee *)tracee->states[FAMILY_FUNC])->waiting_slots)
		calls_look_for_modules(tracee);
}

static void stop_func(struct tracee *tracee)
{
	size_t unended = calls_forget(tracee, bpf_of(tracee->session)->maps.func_calls);

	if (unended)
		tracee_count_drops(tracee, NO_RETURN, unended);
}

static void detach_func(struct tracee *tracee)
{
	struct func_tracee *state = tracee->states[FAMILY_FUNC];

	calls_forget(tracee, bpf_of(tracee->session)->maps.func_calls);
	strings_free(&state->names);
	table_free(&state->timed);
}

static const char *name_of(const struct tracee *tracee, uint64_t id)
{
	const struct strings *names = &((struct func_tracee *)tracee->states[FAMILY_FUNC])->names;

	return id < strings_count(names) ? strings_text(names, id) : NAME_UNKNOWN;
}

static void on_line(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct call_line *line = (const struct call_line *)record;

	(void)size;
	tracee_add_line(tracee, &line->line, &TEXT_FIELD("name", name_of(tracee, line->name)), 1);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	calls_add_tally(tracee, key, tally, name_of(tracee, key->labels[1]), NULL);
}

const struct family func_family = {
	.id = FAMILY_FUNC,
	.name = "func",
	.events = EVENT_BIT(EVENT_FUNC),
	.hooks = "uprobes on a function's entry and on the instructions that end it",
	.drop_reasons = { [DROP_FUNC_UNTRACKED] = "func_untracked",
			  [DROP_FUNC_NO_RETURN] = NO_RETURN },
	.state_size = sizeof(struct func_state),
	.tracee_state_size = sizeof(struct func_tracee),
	.open = open_func,
	.close = close_func,
	.attach = attach_func,
	.stop = stop_func,
	.detach = detach_func,
	.on_record = on_line,
	.on_tally = on_tally,
	.on_new_modules = on_new_modules,
	.on_poll = on_poll,
};
