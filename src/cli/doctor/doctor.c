/* `nodeprof doctor`: what works here, what does not, and the remedy. */
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "cli/live.h"
#include "report/words.h"
#include "session/families.h"
#include "target/launch.h"

#define JSON_VERSION 1
#define COMMAND_START_SECONDS 1

struct doctor_settings {
	struct recorder_options recorder;
	bool json;
};

static const char *const verdict_names[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_PARTLY] = "partly",
	[VERDICT_FAILED] = "failed",
	[VERDICT_UNTRIED] = "untried",
};

static const struct cli_option doctor_options[] = {
	{ "json", 0, NULL, "as JSON, to attach to a bug report", option_flag,
	  offsetof(struct doctor_settings, json) },
	{ NULL },
};

static const struct option_group groups[] = {
	{ "Target", target_options, offsetof(struct doctor_settings, recorder), print_target_help },
	{ "Output", doctor_options },
	{ NULL },
};

static void set_defaults(void *settings)
{
	recorder_default_options(&((struct doctor_settings *)settings)->recorder);
}

/* The hooks that the event's families would choose from. */
static struct words possible_hooks(const char *event)
{
	struct words words = { "" };
	uint32_t bit = 0;

	for (enum event_id id = 0; id < EVENT_COUNT; id++)
		bit |= strcmp(event_types[id].name, event) == 0 ? EVENT_BIT(id) : 0;
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		const struct family *family = all_families[id];

		if (family->hooks && family->events != ALL_EVENTS && (family->events & bit))
			words = words_of("%s%s%s", words.text, *words.text ? "; " : "",
					 family->hooks);
	}
	return words;
}

static size_t count_verdicts(const struct examination *examination, enum verdict verdict,
			     bool only_essential)
{
	const struct checks *all[] = { &examination->host, &examination->target,
				       &examination->events };
	size_t count = 0;

	array_for_each(checks, all)
		vec_for_each(check, &(*checks)->list)
			count += check->verdict == verdict &&
				 (check->is_essential || !only_essential);
	return count;
}

static void print_checks(const struct checks *checks)
{
	vec_for_each(check, &checks->list) {
		struct words hooks = { "" };

		vec_for_each(hook, &check->hooks)
			hooks = words_of("%s%s%s%s", hooks.text, *hooks.text ? ", " : "",
					 hook->name, hook->is_up ? "" : " (down)");
		printf("  %-8s %-*s%s\n",
		       check->verdict == VERDICT_FAILED ? "FAILED" : verdict_names[check->verdict],
		       *hooks.text ? 13 : 0, check->name, hooks.text);
		vec_for_each(message, &check->messages) {
			fputs("             ", stdout);
			text_write_escaped(stdout, *message, "");
			putchar('\n');
		}
	}
}

static void print_text(const struct examination *examination, const struct utsname *kernel)
{
	size_t failed = count_verdicts(examination, VERDICT_FAILED, false);
	size_t partly = count_verdicts(examination, VERDICT_PARTLY, false);

	printf("Host: Linux %s on %s, nodeprof %s\n", kernel->release, kernel->machine,
	       NODEPROF_VERSION);
	print_checks(&examination->host);
	if (examination->target.list.count) {
		fputs("\nTarget", stdout);
		vec_for_each(process, &examination->processes)
			printf("%s %s", process == examination->processes.items ? ":" : ",",
			       process_words(process).text);
		putchar('\n');
		print_checks(&examination->target);
	}
	puts(examination->processes.count
		     ? "\nEvents, and the hooks that each attached"
		     : "\nEvents: whether the kernel accepts each one's programs. -p PID tries its hooks too.");
	print_checks(&examination->events);
	if (failed || partly)
		printf("\n%zu failed and %zu only partly work. The remedies are above.\n", failed,
		       partly);
	else
		puts("\nEverything that was tried works.");
}

static void write_checks(struct json_writer *json, const char *key, const struct checks *checks)
{
	json_begin_array(json, key);
	vec_for_each(check, &checks->list) {
		struct words possible = possible_hooks(check->name);

		json_begin_object(json, NULL);
		json_write_string(json, "name", check->name);
		json_write_string(json, "status", verdict_names[check->verdict]);
		json_begin_array(json, "messages");
		vec_for_each(message, &check->messages)
			json_write_string(json, NULL, *message);
		json_end_array(json);
		if (*possible.text)
			json_write_string(json, "possible_hooks", possible.text);
		json_begin_object(json, "hooks");
		vec_for_each(hook, &check->hooks)
			json_write_bool(json, hook->name, hook->is_up);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(const struct examination *examination, const struct utsname *kernel)
{
	struct json_writer json = { .out = stdout };

	json_begin_object(&json, NULL);
	json_write_uint(&json, "version", JSON_VERSION);
	json_write_bool(&json, "ok", !count_verdicts(examination, VERDICT_FAILED, true));
	json_write_string(&json, "nodeprof", NODEPROF_VERSION);
	json_write_string(&json, "libbpf", libbpf_version_string());
	json_write_string(&json, "kernel", kernel->release);
	json_write_string(&json, "architecture", kernel->machine);
	json_write_int(&json, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	json_begin_array(&json, "processes");
	vec_for_each(process, &examination->processes) {
		json_begin_object(&json, NULL);
		json_write_uint(&json, "pid", process->pid);
		json_write_string(&json, "service", process->service);
		json_write_string(&json, "node", process->version);
		json_end_object(&json);
	}
	json_end_array(&json);
	write_checks(&json, "requirements", &examination->host);
	write_checks(&json, "target", &examination->target);
	write_checks(&json, "events", &examination->events);
	json_end_object(&json);
	putchar('\n');
}

/* Each event is attached on its own, so a command is started once and then stands in as a PID. */
static int start_command(struct target_choice *targets, struct error *error)
{
	int err = launch_command(targets->command, NULL, &targets->pids[0], error);

	if (err)
		return err;
	targets->command = NULL;
	targets->pid_count = 1;
	targets->children = true;
	sleep(COMMAND_START_SECONDS);
	return 0;
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct doctor_settings *settings = argument;
	struct target_choice *targets = &settings->recorder.targets;
	struct examination examination;
	struct utsname kernel = { 0 };
	int err;

	if (live_choose_targets(targets, operands, error))
		return EXIT_USAGE;
	if (operands->command && start_command(targets, error))
		return EXIT_FAILURE;
	uname(&kernel);
	err = examine(&settings->recorder, &examination) ? fail_no_memory(error) : 0;
	if (operands->command) {
		kill(targets->pids[0], SIGTERM);
		launch_wait(targets->pids[0]);
	}
	if (!err)
		(settings->json ? print_json : print_text)(&examination, &kernel);
	err = err || count_verdicts(&examination, VERDICT_FAILED, true);
	examination_free(&examination);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.usage = "[TARGET] [--json]",
	.summary = "what works here, what does not, and the remedy",
	.details =
		"Loads each event's programs and, with a target, attaches them for a moment. A command\n"
		"after -- is ended afterwards. The exit status is 1 if a requirement, the target or one\n"
		"of the default events failed.",
	.groups = groups,
	.settings_size = sizeof(struct doctor_settings),
	.set_defaults = set_defaults,
	.run = run,
};
