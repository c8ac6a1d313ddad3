#include "cli/heap_targets.h"

#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "session/wrong_target.h"
#include "target/service_name.h"

static void close_target(struct heap_target *opened)
{
	v8_process_close(&opened->process);
	target_close(opened->process.target);
	free(opened->service);
}

static int add_target(pid_t pid, const char *service, bool is_named, heap_targets *targets,
		      struct error *error)
{
	struct heap_target opened = {};
	struct target *target;
	int err = target_open(pid, &target, error);

	if (err)
		return err;
	opened.process.target = target;
	err = target_may_be_node(target) ? v8_process_open(target, &opened.process, error)
					 : -ENOEXEC;
	if (is_named && err == -ENOEXEC)
		refuse_as_not_node(pid, error);
	else if (is_named && !err)
		err = refuse_if_launcher(target, error);
	if (!err) {
		opened.service = service ? strdup(service) : service_name_find(target);
		if (!opened.service || !vec_push(targets, opened))
			err = fail_no_memory(error);
	}
	if (err)
		close_target(&opened);
	return err;
}

static int add_scope(const struct target_choice *choice, const char *service, heap_targets *targets,
		     struct error *error)
{
	size_t forbidden = 0;
	pid_list pids = {};
	int err = proc_list_processes(&pids);

	if (err)
		error_describe(error, "cannot list the processes: %s.", strerror(-err));
	vec_for_each(pid, &pids) {
		int result = err || !scope_contains(choice, *pid)
				     ? 0
				     : add_target(*pid, service, false, targets, error);

		forbidden += result == -EACCES || result == -EPERM;
		if (result == -ENOTSUP)
			log_warning("%s", error->message);
		else if (is_shortage(result))
			err = result;
	}
	vec_free(&pids);
	if (forbidden)
		log_warning("%zu of the processes could not be looked at. That takes root.",
			    forbidden);
	if (!err && !targets->count)
		return fail(
			error, -ESRCH,
			"found no Node.js process there. 'nodeprof list' shows those that are running.");
	return err;
}

static int add_chosen(const struct target_choice *choice, const char *service,
		      heap_targets *targets, struct error *error)
{
	int err = 0;

	if (!choice->pid_count || choice->children)
		return add_scope(choice, service, targets, error);
	for (size_t i = 0; i < choice->pid_count && !err; i++)
		err = add_target(choice->pids[i], service, true, targets, error);
	return err;
}

int heap_targets_open(struct recorder_options *options, const struct operands *operands,
		      heap_targets *targets, struct error *error)
{
	if (live_choose_targets(&options->targets, operands, error))
		return EXIT_USAGE;
	if (options->targets.command || !live_has_targets(&options->targets))
		return fail(
			error, EXIT_USAGE,
			"which running process? Give -p PID, --unit NAME, --cgroup PATH or --all. 'nodeprof list' shows the Node.js processes that are running.");
	if (add_chosen(&options->targets, options->service, targets, error)) {
		heap_targets_close(targets);
		return EXIT_FAILURE;
	}
	/* It may tell of a process in the scope that was not Node. */
	error->message[0] = '\0';
	return 0;
}

void heap_targets_close(heap_targets *targets)
{
	vec_for_each(opened, targets)
		close_target(opened);
	vec_free(targets);
}

struct process heap_target_process(const struct heap_target *target)
{
	return (struct process){ target->process.target->id.pid, target->service,
				 target->process.version };
}

void heap_targets_begin_report(bool is_json)
{
	static bool has_printed;

	if (has_printed && !is_json)
		putchar('\n');
	has_printed = true;
}

int heap_targets_end_report(struct error *error)
{
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		return fail(error, -errno, "cannot write the report: %s.", strerror(errno));
	return 0;
}
