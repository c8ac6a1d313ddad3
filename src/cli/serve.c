/* `nodeprof serve`: its options, from the configuration file and then from the command line. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/outputs.h"
#include "service/config.h"
#include "service/http/listener.h"
#include "service/pods.h"
#include "service/supervisor.h"
#include "session/requirements.h"

#define DEFAULT_MAX_OVERHEAD 2
#define DEFAULT_HISTORY_BYTES (1024 * MIB)
#define DEFAULT_HISTORY_AGE (SECOND * 60 * 60 * 24 * 7)
#define MIN_HISTORY_BYTES (64 * KIB)

static int parse_listen(void *field, const char *text, struct error *error)
{
	return listener_check(text, error) ?: option_text(field, text, error);
}

static int parse_size(void *field, const char *text, struct error *error)
{
	static const char *const units[][3] = { { "K", "KB", "KiB" },
						{ "M", "MB", "MiB" },
						{ "G", "GB", "GiB" },
						{ "T", "TB", "TiB" } };
	char *unit;
	double amount = strtod(text, &unit);

	unit += strspn(unit, " ");
	array_for_each(spellings, units) {
		amount *= KIB;
		array_for_each(spelling, *spellings) {
			if (strcasecmp(unit, *spelling) == 0 && amount >= MIN_HISTORY_BYTES &&
			    amount < (double)INT64_MAX) {
				*(uint64_t *)field = amount;
				return 0;
			}
		}
	}
	return fail(
		error, -EINVAL,
		"'%s' is not a size from 64K up. Give a number and one of K, M, G or T, as in 500M.",
		text);
}

static int parse_age(void *field, const char *text, struct error *error)
{
	return option_threshold(field, text, error) ?: option_duration(field, text, error);
}

#define AT(member) offsetof(struct service_settings, member)

/* clang-format off */
static const struct cli_option serve_options[] = {
	{ "listen", 0, "ADDR", "HOST:PORT or unix:PATH (" DEFAULT_LISTEN_ADDRESS ")",
	  parse_listen, AT(listen) },
	{ "config", 0, "FILE", "options as INI (" DEFAULT_CONFIG_FILE ")",
	  option_text, AT(config_file) },
	{ "state-dir", 0, "DIR", "where history is kept (" DEFAULT_STATE_DIRECTORY ")",
	  option_text, AT(state_directory) },
	{ "history-size", 0, "SIZE", "how much of it to keep (1G)", parse_size, AT(history.bytes) },
	{ "history-age", 0, "DURATION", "and for how long (7d)", parse_age, AT(history.age_ns) },
	{ "token-file", 0, "FILE", "the secret for stacks; made if absent (DIR/token)",
	  option_text, AT(token_file) },
	{ "metrics-auth", 0, NULL, "/metrics needs the token too", option_flag, AT(metrics_auth) },
	{ "metric-prefix", 0, "PREFIX", "goes before every metric's name",
	  option_metric_prefix, AT(metric_prefix) },
	{ "pod-logs", 0, "DIR", "label series by pod, from /var/log/containers",
	  option_text, AT(pod_logs) },
	{ "user", 0, "NAME", "the account that parses and serves (" DEFAULT_USER ")",
	  option_text, AT(user) },
	{ NULL },
};
/* clang-format on */

static const struct option_group groups[] = {
	LIVE_OPTION_GROUPS(AT(recorder)),
	{ "Service", serve_options },
	{ NULL },
};

static void set_defaults(void *argument)
{
	struct service_settings *settings = argument;

	recorder_default_options(&settings->recorder);
	settings->recorder.session.max_overhead = DEFAULT_MAX_OVERHEAD;
	settings->history = (struct history_limits){ DEFAULT_HISTORY_BYTES, DEFAULT_HISTORY_AGE };
}

static int set_option(const struct cli_option *option, void *field, const char *value,
		      struct error *error)
{
	if (option->argument ? option->parse(field, value, error)
			     : config_parse_flag(value, field, error))
		return fail(error, -EINVAL, "%s: %s", option->name, error->message);
	return 0;
}

static int set_from_file(void *settings, const char *key, const char *value, struct error *error)
{
	for (const struct option_group *group = groups; group->options; group++)
		for (const struct cli_option *option = group->options; option->name; option++)
			if (strcmp(key, option->name) == 0 && strcmp(key, "config") != 0)
				return set_option(option,
						  (char *)settings + group->offset + option->offset,
						  value, error);
	return fail(
		error, -EINVAL,
		"there is no setting '%s'. Settings are named as the options in 'nodeprof serve --help'.",
		key);
}

/* `named` is NULL for the default file, which need not exist. */
static int apply_file(const char *named, struct configuration *configuration, struct error *error)
{
	struct config_parser parser = { named ?: DEFAULT_CONFIG_FILE, &configuration->texts,
					set_from_file, &configuration->settings };
	size_t size;
	int err = file_read_path(parser.path, MAX_CONFIG_BYTES, &configuration->file_text, &size);

	if (err == -ENOENT && !named)
		return 0;
	if (err == -EFBIG)
		return fail(error, err, "%s is over the limit of %lu KB. Is it the right file?",
			    parser.path, MAX_CONFIG_BYTES / KIB);
	if (err)
		return fail(error, err, "cannot read %s: %s. Name another with --config.",
			    parser.path, strerror(-err));
	return config_parse(&parser, configuration->file_text, size, error);
}

static void finish_options(struct recorder_options *options, bool names_pods)
{
	struct event_set *set = &options->session.events;

	options->targets.all |= !live_has_targets(&options->targets);
	options->name_service = names_pods ? pods_name_process : NULL;
	options->session.expects_many = true;
	options->session.reports_exits = true;
	options->session.repeats_stalls = true;
	options->session.loses_privilege = true;
	if (!options->session.omits_awaits)
		event_set_imply_awaits(set);
	/* An event that is not on by default is chosen for its stacks. */
	for (size_t slot = 0; slot < set->count; slot++) {
		enum event_id id = set->events[slot].id;

		set->events[slot].config.stacks =
			slot == 0 || id == EVENT_CPU || id == EVENT_STALL ||
			event_types[id].needs_stacks || !event_types[id].by_default;
	}
}

struct command_line_given {
	const struct service_settings *alone; /* as they would be without a file */
	char **arguments;
};

static int load(void *context, struct configuration **loaded, struct error *error)
{
	const struct command_line_given *given = context;
	struct service_settings *settings;
	struct operands operands;
	int err;

	*loaded = configuration_new();
	if (!*loaded)
		return fail_no_memory(error);
	settings = &(*loaded)->settings;
	set_defaults(settings);
	err = apply_file(given->alone->config_file, *loaded, error);
	if (err)
		return err;

	/* The command line's targets and events replace the file's. */
	if (live_has_targets(&given->alone->recorder.targets))
		settings->recorder.targets = (struct target_choice){ 0 };
	settings->recorder.session.events.is_default = true;
	err = options_parse(groups, given->arguments, settings, &operands, error);
	if (!err && live_choose_targets(&settings->recorder.targets, &operands, error))
		err = fail(error, -EINVAL, "%s: %s",
			   given->alone->config_file ?: DEFAULT_CONFIG_FILE, error->message);
	operands_free(&operands);
	finish_options(&settings->recorder, settings->pod_logs);
	return err;
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct service_settings *alone = argument;
	struct command_line_given given = { alone, operands->arguments };
	struct configuration *configuration = NULL;
	int status;

	if (live_choose_targets(&alone->recorder.targets, operands, error) ||
	    load(&given, &configuration, error))
		status = EXIT_USAGE;
	else if (requirements_check(error))
		status = EXIT_FAILURE;
	else
		return supervisor_run(configuration, load, &given, error);
	configuration_free(configuration);
	return status;
}

const struct command serve_command = {
	.name = "serve",
	.usage = "[TARGET] [--listen ADDR] [--config FILE] [--state-dir DIR] [--token-file FILE]",
	.summary = "keep watching: metrics, history and a live page",
	.details =
		"Watches every Node.js process, or TARGET, until it is stopped. It serves /metrics, /healthz,\n"
		"/debug/pprof/profile and a live page, and keeps a history for 'nodeprof report --last 10m'.\n"
		"SIGHUP reads the configuration file again. --max-overhead is 2 unless it is given.",
	.groups = groups,
	.settings_size = sizeof(struct service_settings),
	.set_defaults = set_defaults,
	.run = run,
};
