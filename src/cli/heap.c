/* `nodeprof heap`: what fills a heap and who holds it, or what grew. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/outfile.h"
#include "cli/command.h"
#include "cli/heap_targets.h"
#include "cli/live.h"
#include "report/heap/heap_report.h"
#include "session/heap_survey.h"

#define SNAPSHOT_EXTENSION ".heapsnapshot"
#define WAIT_STEP_MS 100

struct heap_settings {
	struct recorder_options recorder;
	uint64_t duration;
	bool json;
	const char *snapshot;
};

static volatile sig_atomic_t is_interrupted;

static int parse_snapshot(void *field, const char *text, struct error *error)
{
	const char *extension = strrchr(text, '.');

	if (!extension || strcasecmp(extension, SNAPSHOT_EXTENSION) != 0)
		return fail(error, -EINVAL,
			    "'%s' does not end in " SNAPSHOT_EXTENSION
			    ". For the report as data, use --json > FILE.",
			    text);
	return option_text(field, text, error);
}

#define AT(member) offsetof(struct heap_settings, member)

static const struct cli_option heap_options[] = {
	{ "duration", 'd', "DURATION", "count again after this long, and show what grew",
	  option_duration, AT(duration) },
	{ "json", 0, NULL, "every class, as one JSON object a process", option_flag, AT(json) },
	{ "output", 'o', "FILE.heapsnapshot", "also the graph for Chrome DevTools, without strings",
	  parse_snapshot, AT(snapshot) },
	{ NULL },
};

static const struct option_group groups[] = {
	{ "Target", target_options, AT(recorder) },
	{ "Census", heap_options },
	{ NULL },
};

static void on_signal(int number)
{
	(void)number;
	is_interrupted = true;
}

/* Without SA_RESTART, so that a census is given up and its unfinished file removed. */
static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* Ctrl-C ends the wait early, as it ends a recording. */
static void wait_until(uint64_t deadline, const struct target *target)
{
	for (uint64_t now; !is_interrupted && (now = clock_monotonic()) < deadline;)
		if (poll(&(struct pollfd){ target->pidfd, POLLIN }, 1,
			 MIN((deadline - now) / MILLISECOND + 1, WAIT_STEP_MS)) > 0)
			return;
}

static int print(const struct heap_settings *settings, const struct heap_target *target,
		 const struct process_census *before, const struct process_census *now,
		 struct error *error)
{
	struct heap_report report = { heap_target_process(target), before, now };

	heap_targets_begin_report(settings->json);
	if (settings->json ? heap_report_write_json(stdout, &report)
			   : heap_report_print(stdout, &report))
		return fail_no_memory(error);
	return heap_targets_end_report(error);
}

static int check_complete(const struct heap_settings *settings, const struct heap_target *target,
			  const struct process_census *census, struct error *error)
{
	pid_t pid = target->process.target->id.pid;

	vec_for_each(thread, &census->threads) {
		if (thread->failure.message[0])
			return fail(error, -EIO, "cannot count the heap of %s in %d: %s.",
				    thread->thread, pid, thread->failure.message);
		if (settings->snapshot && thread->census.method != CENSUS_MARKED)
			return fail(error, -EIO, "there is no snapshot of %s in %d.",
				    thread->thread, pid);
	}
	return 0;
}

static int finish(const struct heap_settings *settings, struct heap_target *target,
		  const struct process_census *before, struct error *error)
{
	struct process_census now = {};
	int err;

	if (before)
		wait_until(before->taken_at + settings->duration, target->process.target);
	err = heap_survey(&target->process, settings->snapshot, &now, error);
	/* What it held shortly before it died is what the user most wants to know. */
	if (err == -ESRCH && before && !print(settings, target, NULL, before, NULL))
		error_describe(error, "process %d has exited, so that is its first census alone.",
			       target->process.target->id.pid);
	err = err ?: print(settings, target, before, &now, error)
		  ?: check_complete(settings, target, &now, error);
	process_census_free(&now);
	return err;
}

/* One process's failure does not cost the others their census. */
static int survey_all(const struct heap_settings *settings, heap_targets *targets)
{
	struct process_census *firsts = calloc(targets->count, sizeof(*firsts));
	int status = EXIT_SUCCESS, err = 0;
	struct error error;

	if (!firsts) {
		log_info("out of memory");
		return EXIT_FAILURE;
	}
	for (size_t i = 0; settings->duration && i < targets->count && err != -EINTR; i++) {
		err = heap_survey(&targets->items[i].process, NULL, &firsts[i], &error);
		if (err) {
			log_info("%s", error.message);
			process_census_free(&firsts[i]);
			status = EXIT_FAILURE;
		}
	}
	if (firsts->threads.count && err != -EINTR)
		log_info("counted once; counting again after %s, or at Ctrl-C.",
			 duration_text(settings->duration).text);
	for (size_t i = 0; i < targets->count; i++) {
		if (err != -EINTR && (!settings->duration || firsts[i].threads.count) &&
		    (err = finish(settings, &targets->items[i],
				  settings->duration ? &firsts[i] : NULL, &error))) {
			log_info("%s", error.message);
			status = EXIT_FAILURE;
		}
		process_census_free(&firsts[i]);
	}
	free(firsts);
	return status;
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct heap_settings *settings = argument;
	heap_targets targets = {};
	int status;

	if (settings->snapshot && outfile_check(settings->snapshot, error))
		return EXIT_FAILURE;
	status = heap_targets_open(&settings->recorder, operands, &targets, error);
	if (status)
		return status;
	catch_signals();
	if (settings->snapshot && targets.count > 1)
		status = fail(
			error, EXIT_USAGE,
			"a snapshot is of one process, and that is %zu. Choose one with -p PID.",
			targets.count);
	else
		status = survey_all(settings, &targets);
	heap_targets_close(&targets);
	return status;
}

const struct command heap_command = {
	.name = "heap",
	.usage = "TARGET [-d DURATION] [--json] [-o FILE.heapsnapshot]",
	.summary = "show what fills the heap and who holds it, or what grew",
	.details =
		"Counts what is alive in each thread's heap, by class, and names the variable that holds\n"
		"it. The process is only read, and never paused. No string's value or key is shown.",
	.groups = groups,
	.settings_size = sizeof(struct heap_settings),
	.run = run,
};
