/* `nodeprof list`: the Node processes here, or what one of them has to trace. */
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/list/events.h"
#include "cli/live.h"
#include "report/words.h"
#include "target/service_name.h"

/* CPU use is measured over at least this long. */
#define CPU_SPAN (200 * MILLISECOND)

struct list_settings {
	struct recorder_options recorder;
	const char *pattern;
};

struct node {
	struct target *target;
	struct symbolizer *symbolizer;
};

struct row {
	pid_t pid;
	char version[24], service[MAX_SERVICE_NAME];
	uint64_t cpu_ns, read_at;
};

typedef VEC(struct row) rows;

static const struct cli_option list_options[] = {
	{ "events", 'e', "PATTERN", "part of a name, or func:GLOB, usdt:GLOB or syscall:GLOB",
	  option_text, offsetof(struct list_settings, pattern) },
	{ NULL },
};

static const struct option_group groups[] = {
	{ "Target", target_options, offsetof(struct list_settings, recorder) },
	{ "What to list", list_options },
	{ NULL },
};

static void ignore_warning(void *context, const char *message)
{
	(void)context;
	(void)message;
}

static int node_open(pid_t pid, struct node *node, struct error *error)
{
	struct symbolizer_options options = { .warn = ignore_warning };
	int err = target_open(pid, &node->target, error);

	if (err)
		return err;
	if (target_may_be_node(node->target))
		err = symbolizer_open(node->target, &options, &node->symbolizer, error);
	else
		err = fail(error, -ENOEXEC,
			   "%d is not a Node.js process. 'nodeprof list' shows those that are.",
			   pid);
	if (err)
		target_close(node->target);
	return err;
}

static void node_close(struct node *node)
{
	symbolizer_close(node->symbolizer);
	target_close(node->target);
}

static int add_row(rows *found, const struct node *node)
{
	struct row row = { .pid = node->target->id.pid };
	const char *version = symbolizer_node_version(node->symbolizer);
	char *service = service_name_find(node->target);

	if (!service)
		return -ENOMEM;
	text_escape(row.version, sizeof(row.version), *version ? version : "?", " ");
	text_escape(row.service, sizeof(row.service), service, "");
	free(service);
	row.cpu_ns = clock_process_cpu(row.pid);
	row.read_at = clock_monotonic();
	return vec_push(found, row) ? 0 : -ENOMEM;
}

/* Returns how many processes it was not allowed to look at. */
static int find_rows(const struct target_choice *scope, rows *found)
{
	int err, forbidden = 0;
	struct node last = {};
	pid_list pids = {};

	err = proc_list_processes(&pids);
	vec_for_each(pid, &pids) {
		struct proc_stat stat;
		struct node node;
		int result;

		if (err || !scope_contains(scope, *pid) || proc_stat_read(*pid, &stat) ||
		    stat.is_kernel_thread)
			continue;
		result = node_open(*pid, &node, NULL);
		forbidden += result == -EACCES || result == -EPERM;
		if (result)
			continue;
		err = add_row(found, &node);
		/* The last stays open until now, so that the next shares what was read of its
		 * binary. */
		if (last.target)
			node_close(&last);
		last = node;
	}
	if (last.target)
		node_close(&last);
	vec_free(&pids);
	return err ?: forbidden;
}

static void print_rows(const rows *found)
{
	int width = strlen("SERVICE");

	vec_for_each(row, found)
		width = MAX(width, (int)strlen(row->service));
	usleep(CPU_SPAN / MICROSECOND);
	printf("%7s  %-9s  %-*s  %6s  %8s  %9s\n", "PID", "VERSION", width, "SERVICE", "CPU",
	       "MEMORY", "UPTIME");
	vec_for_each(row, found) {
		uint64_t cpu_ns = clock_process_cpu(row->pid),
			 span = clock_monotonic() - row->read_at;
		struct proc_stat stat;

		if (cpu_ns < row->cpu_ns || proc_stat_read(row->pid, &stat))
			continue;
		printf("%7d  %-9s  %-*s  %5.1f%%  %8s  %9s\n", row->pid, row->version, width,
		       row->service, 100 * share_of(cpu_ns - row->cpu_ns, span),
		       bytes_words((double)stat.resident_bytes).text,
		       duration_text(proc_age_ns(stat.start_ticks)).text);
	}
}

static int list_processes(const struct target_choice *scope, struct error *error)
{
	rows found = {};
	int forbidden = find_rows(scope, &found);

	if (found.count)
		print_rows(&found);
	else if (forbidden >= 0)
		log_info("found no Node.js process.");
	if (forbidden > 0)
		log_info("%d of the processes could not be looked at.%s", forbidden,
			 geteuid() ? " Run it with sudo to see all." : "");
	vec_free(&found);
	if (forbidden < 0)
		return fail(error, forbidden, "cannot list the processes: %s.",
			    strerror(-forbidden));
	return 0;
}

static int list_matches(struct modules *modules, const char *pattern, struct error *error)
{
	int count = list_events(stdout, modules, pattern);

	if (count < 0)
		return fail(error, count, "cannot list '%s': %s.", pattern, strerror(-count));
	if (!count)
		log_info(
			"nothing matches '%s'. Only native functions are listed, not JavaScript ones.",
			pattern);
	return 0;
}

static int list_in_process(pid_t pid, const char *pattern, struct error *error)
{
	struct node node;
	int err = node_open(pid, &node, error);

	if (err)
		return err;
	err = list_matches(symbolizer_modules(node.symbolizer), pattern, error);
	node_close(&node);
	return err;
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct list_settings *settings = argument;
	struct target_choice *targets = &settings->recorder.targets;
	const char *pattern = settings->pattern;
	int err;

	if (live_choose_targets(targets, operands, error))
		return EXIT_USAGE;
	if (targets->command)
		return fail(error, EXIT_USAGE,
			    "list looks only at running processes. Give -p PID.");
	targets->all |= !live_has_targets(targets);

	if (pattern && text_starts_with(pattern, "syscall:"))
		err = list_matches(NULL, pattern, error);
	else if (targets->pid_count == 1 && !targets->children)
		err = list_in_process(targets->pids[0], pattern ?: "*", error);
	else if (pattern)
		return fail(error, EXIT_USAGE,
			    "whose functions and probes? Give one process, with -p PID.");
	else
		err = list_processes(targets, error);
	if (!err && (fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		err = fail(error, -errno, "cannot write the list: %s.", strerror(errno));
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command list_command = {
	.name = "list",
	.usage = "[TARGET [-e PATTERN]]",
	.summary = "show Node.js processes, or one's functions and probes",
	.details =
		"Lists the Node.js processes that are running. With -p PID it lists that one's native\n"
		"functions and USDT probes instead, spelled as -e takes them.",
	.groups = groups,
	.settings_size = sizeof(struct list_settings),
	.run = run,
};
