/* The options that say which processes to watch, and for what. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "cli/live.h"
#include "events/socket/routes.h"
#include "target/service_name.h"

#define MAX_FREQUENCY 10000
#define MIN_STALL MILLISECOND

static int add_pid(struct target_choice *targets, pid_t pid, struct error *error)
{
	for (size_t i = 0; i < targets->pid_count; i++)
		if (targets->pids[i] == pid)
			return 0;
	if (targets->pid_count == MAX_TARGETS)
		return fail(error, -E2BIG, "too many processes: the limit is %d.", MAX_TARGETS);
	targets->pids[targets->pid_count++] = pid;
	return 0;
}

/* Spaces and newlines separate too, so that -p "$(pidof node)" works. */
static int parse_pids(void *field, const char *text, struct error *error)
{
	static const char separators[] = ", \t\r\n";
	int err = 0;

	text += strspn(text, separators);
	do {
		size_t length = strcspn(text, separators);
		char word[32];
		uint64_t pid;

		text_copy(word, MIN(length + 1, sizeof(word)), text);
		if (!text_to_u64(word, 1, INT32_MAX, &pid))
			return fail(
				error, -EINVAL,
				"'%s' is not a process id. 'nodeprof list' shows the Node.js processes that are running.",
				word);
		err = add_pid(field, pid, error);
		text += length + strspn(text + length, separators);
	} while (*text && !err);
	return err;
}

static int parse_name(void *field, const char *text, struct error *error)
{
	if (strlen(text) >= MAX_SERVICE_NAME)
		return fail(error, -E2BIG, "the name is longer than the limit of %d bytes.",
			    MAX_SERVICE_NAME - 1);
	return option_text(field, text, error);
}

static int parse_events(void *field, const char *text, struct error *error)
{
	return event_set_parse(field, text, error);
}

static int parse_frequency(void *field, const char *text, struct error *error)
{
	uint64_t frequency;

	if (!text_to_u64(text, 1, MAX_FREQUENCY, &frequency))
		return fail(error, -EINVAL,
			    "'%s' is not a rate. Give samples per second, from 1 to %d.", text,
			    MAX_FREQUENCY);
	*(uint32_t *)field = frequency;
	return 0;
}

static int parse_stall(void *field, const char *text, struct error *error)
{
	int err = option_threshold(field, text, error);

	if (!err && *(uint64_t *)field < MIN_STALL)
		return fail(error, -EINVAL,
			    "'%s' would make a stall of ordinary work. Give 1ms or more.", text);
	return err;
}

static int parse_symbols(void *field, const char *text, struct error *error)
{
	static const char *const names[] = {
		[SYMBOLS_AUTO] = "auto", [SYMBOLS_HEAP] = "heap", [SYMBOLS_PERF_MAP] = "perf-map"
	};

	array_for_each(name, names) {
		if (strcasecmp(text, *name) == 0) {
			*(enum symbol_source *)field = name - names;
			return 0;
		}
	}
	return fail(error, -EINVAL, "'%s' is not a source of names. Choose auto, heap or perf-map.",
		    text);
}

static int parse_route(void *field, const char *text, struct error *error)
{
	struct session_options *probe = field;
	int err = route_pattern_check(text, error);

	if (err)
		return err;
	if (probe->route_pattern_count == MAX_ROUTE_PATTERNS)
		return fail(error, -E2BIG, "too many patterns: the limit is %d.",
			    MAX_ROUTE_PATTERNS);
	probe->route_patterns[probe->route_pattern_count++] = text;
	return 0;
}

static int parse_held(void *field, const char *text, struct error *error)
{
	struct session_options *options = field;
	int err = parse_route(options, text, error);

	/* The first pattern that matches counts, and --route may have given this one already. */
	for (size_t i = 0; !err && i < options->route_pattern_count; i++)
		options->is_held_route[i] |= strcmp(options->route_patterns[i], text) == 0;
	return err;
}

static int parse_percent(void *field, const char *text, struct error *error)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return fail(error, -EINVAL,
			    "'%s' is not a percentage. Give a number up to 100, or 0 for no limit.",
			    text);
	*(double *)field = percent;
	return 0;
}

#define AT(member) offsetof(struct recorder_options, member)

/* clang-format off */
const struct cli_option target_options[] = {
	{ "pid", 'p', "PID[,PID...]", "these running processes", parse_pids, AT(targets) },
	{ "children", 0, NULL, "with -p: their descendants too, present and future",
	  option_flag, AT(targets.children) },
	{ "unit", 0, "NAME", "the Node.js processes of a systemd unit",
	  option_text, AT(targets.unit) },
	{ "cgroup", 0, "PATH", "those of a cgroup, such as a container's",
	  option_text, AT(targets.cgroup) },
	{ "all", 0, NULL, "every Node.js process", option_flag, AT(targets.all) },
	{ "name", 0, "NAME", "the service label (the unit, package or script)",
	  parse_name, AT(service) },
	{ NULL },
};

const struct cli_option event_options[] = {
	{ "events", 'e', "EVENTS", "a,b replaces the events marked * below; +a adds",
	  parse_events, AT(session.events) },
	{ "frequency", 'F', "HZ", "CPU samples per second (99)",
	  parse_frequency, AT(session.frequency) },
	{ "stall", 0, "DURATION", "how long a busy event loop is a stall (50ms)",
	  parse_stall, AT(session.stall_ns) },
	{ "route", 0, "PATTERN", "count paths like /files/:name as one; repeatable",
	  parse_route, AT(session) },
	{ "held", 0, "PATTERN", "a route that waits on purpose, as long polls do; repeatable",
	  parse_held, AT(session) },
	{ "no-async", 0, NULL, "do not follow awaits to their callers and request",
	  option_flag, AT(session.omits_awaits) },
	{ "symbols", 0, "SOURCE", "JavaScript names from: auto, heap or perf-map",
	  parse_symbols, AT(session.symbols) },
	{ "source-maps", 0, "DIR", "where to find source maps that were not deployed",
	  option_text, AT(session.source_map_directory) },
	{ "max-overhead", 0, "PERCENT", "measure less, to cost at most this share of CPU",
	  parse_percent, AT(session.max_overhead) },
	{ NULL },
};
/* clang-format on */

void print_target_help(FILE *out)
{
	options_print_row(out, "-- COMMAND [ARG]...", "run a command, as the user who ran sudo");
}

void print_event_help(FILE *out)
{
	fputs("\nEvents:\n", out);
	array_for_each(type, event_types) {
		char term[64];

		snprintf(term, sizeof(term), "%s%s%s%s", type->name, type->argument ? ":" : "",
			 type->argument ?: "", type->by_default ? " *" : "");
		options_print_row(out, term, type->summary);
	}
}

static int count_ways(const struct target_choice *targets)
{
	return (targets->pid_count > 0) + !!targets->unit + !!targets->cgroup + targets->all +
	       !!targets->command;
}

bool live_has_targets(const struct target_choice *targets)
{
	return count_ways(targets) > 0;
}

int live_choose_targets(struct target_choice *targets, const struct operands *operands,
			struct error *error)
{
	targets->command = operands->command;
	if (operands->count)
		return fail(
			error, -EINVAL,
			"what is '%s' for? Join several PIDs with commas, and put -- before a command to run.",
			operands->words[0]);
	if (targets->command && !targets->command[0])
		return fail(error, -EINVAL,
			    "no command follows --. Write, for example, -- node app.js.");
	if (count_ways(targets) > 1)
		return fail(
			error, -EINVAL,
			"choose the target in one way: -p, --unit, --cgroup, --all or -- COMMAND.");
	if (targets->children && !count_ways(targets))
		return fail(error, -EINVAL, "whose children? Add -p PID.");
	return 0;
}

int live_require_targets(struct target_choice *targets, const struct operands *operands,
			 struct error *error)
{
	int err = live_choose_targets(targets, operands, error);

	if (!err && !live_has_targets(targets))
		return fail(
			error, -EINVAL,
			"which process? Give -p PID, --unit NAME, --cgroup PATH, --all or -- COMMAND. 'nodeprof list' shows the Node.js processes that are running.");
	return err;
}
