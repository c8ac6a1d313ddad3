/* `nodeprof dump`: what runs and what waits, right now. */
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/heap_targets.h"
#include "cli/live.h"
#include "report/dump_report.h"
#include "session/dump.h"

struct dump_settings {
	struct recorder_options recorder;
	bool json;
};

static const struct cli_option dump_options[] = {
	{ "json", 0, NULL, "everything, as one JSON object a process", option_flag,
	  offsetof(struct dump_settings, json) },
	{ NULL },
};

static const struct option_group groups[] = {
	{ "Target", target_options, offsetof(struct dump_settings, recorder) },
	{ "Output", dump_options },
	{ NULL },
};

static int dump_target(const struct dump_settings *settings, struct heap_target *target,
		       struct error *error)
{
	struct process process = heap_target_process(target);
	struct dump dump;
	int err;

	dump_init(&dump);
	err = dump_take(&target->process, &dump, error);
	if (!err) {
		heap_targets_begin_report(settings->json);
		(settings->json ? dump_report_write_json : dump_report_print)(stdout, &process,
									      &dump);
		err = heap_targets_end_report(error);
	}
	vec_for_each(thread, &dump.threads)
		if (!err && thread->failure.message[0])
			err = fail(error, -EIO, "of %s in %u, could not read %s.", thread->thread,
				   process.pid, thread->failure.message);
	dump_free(&dump);
	return err;
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct dump_settings *settings = argument;
	heap_targets targets = {};
	int status = heap_targets_open(&settings->recorder, operands, &targets, error);

	if (status)
		return status;
	vec_for_each(target, &targets) {
		struct error failure;

		if (dump_target(settings, target, &failure)) {
			log_info("%s", failure.message);
			status = EXIT_FAILURE;
		}
	}
	heap_targets_close(&targets);
	return status;
}

const struct command dump_command = {
	.name = "dump",
	.usage = "TARGET [--json]",
	.summary = "show what runs and what waits, right now",
	.details =
		"Shows what each thread is doing, the open handles, and the async functions that are\n"
		"waiting, by stack and route, however long ago they got stuck. The process is not paused.",
	.groups = groups,
	.settings_size = sizeof(struct dump_settings),
	.run = run,
};
