#include "service/privilege/broker.h"

#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "session/census_spawn.h"

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

/* These say nothing that /proc does not tell every user. */
static bool is_public_proc_file(const char *path)
{
	static const char *const of_process[] = { "cmdline", "cgroup", "limits", "task", NULL };
	static const char *const of_any_task[] = { "stat", "statm",	"status",
						   "comm", "schedstat", NULL };
	const char *thread = text_starts_with(path, "task/") ? path + strlen("task/") : NULL;
	size_t digits = thread ? strspn(thread, "0123456789") : 0;

	if (digits && thread[digits] == '/')
		return is_one_of(thread + digits + 1, of_any_task);
	return is_one_of(path, of_process) || is_one_of(path, of_any_task);
}

static int judge_proc_file(struct permits *permits, const struct access_request *request)
{
	static const char *const of_target[] = { "maps", "fd", "environ", NULL };

	/* What runs under a PID may have changed, so it is looked at anew. */
	if (strcmp(request->path, "mem") == 0)
		return permits_admit(permits, &request->process);
	if (is_one_of(request->path, of_target))
		return permits_require(permits, &request->process);
	return is_public_proc_file(request->path) ? permits_cover(permits, &request->process)
						  : -EPERM;
}

static bool is_perf_map(const char *path)
{
	return text_starts_with(text_basename(path), "perf-") && text_ends_with(path, ".map");
}

/* Scripts, their maps, package.json and debug files: not a key or an .env file. */
static bool is_source_or_symbols(const char *path)
{
	static const char *const suffixes[] = { ".js",	".cjs", ".mjs", ".jsx",	  ".ts",
						".cts", ".mts", ".map", ".debug", NULL };
	const char *name = text_basename(path), *suffix = strrchr(name, '.');

	return strcmp(name, "package.json") == 0 || (suffix && is_one_of(suffix, suffixes));
}

static int judge_open(struct permits *permits, const struct access_request *request)
{
	bool is_expected = true;

	if (!memchr(request->path, '\0', sizeof(request->path)))
		return -ENAMETOOLONG;
	switch (request->kind) {
	case ACCESS_PROC_FILE:
		return judge_proc_file(permits, request);
	case ACCESS_MAPPED_FILE:
		break;
	case ACCESS_READABLE_FILE:
		is_expected = is_source_or_symbols(request->path);
		break;
	case ACCESS_OWNED_FILE:
		is_expected = is_perf_map(request->path);
		break;
	default:
		return -EOPNOTSUPP;
	}
	return is_expected ? permits_require(permits, &request->process) : -EPERM;
}

/* Its process gets the memory and one mapped file, both of which the worker could have itself. */
static int judge_census(struct permits *permits, const struct census_order *order)
{
	return permits_require(permits,
			       &(struct process_id){ (pid_t)order->pid, order->start_ticks });
}

int broker_judge(struct permits *permits, const struct request *request)
{
	if (request->type == REQUEST_OPEN)
		return judge_open(permits, &request->open);
	if (request->type == REQUEST_UPROBE)
		return permits_require(permits, &request->uprobe.process);
	if (request->type == REQUEST_CENSUS)
		return judge_census(permits, &request->census);
	if (request->type == REQUEST_WATCHPOINT)
		return permits_require(permits, &request->watchpoint.process);
	/* The worker holds such timers already, and one reveals nothing of any process. */
	return request->type == REQUEST_CPU_TIMER ? 0 : -EOPNOTSUPP;
}

static int carry_out(struct permits *permits, const struct request *request, int received_fd)
{
	int err = broker_judge(permits, request);

	if (err == -EPERM && request->type == REQUEST_OPEN)
		log_debug("the broker refuses %s of process %d", request->open.path,
			  request->open.process.pid);
	if (err)
		return err;
	if (request->type == REQUEST_CPU_TIMER)
		return cpu_timer_open_directly(&request->cpu_timer);
	if (request->type == REQUEST_CENSUS)
		return census_spawn_as(&request->census, permits->user);
	if (request->type == REQUEST_WATCHPOINT)
		return watchpoint_open_directly(&request->watchpoint);
	return request->type == REQUEST_OPEN
		       ? access_open_directly(&request->open)
		       : uprobe_attach_directly(&request->uprobe, received_fd);
}

int broker_serve(struct permits *permits, int channel)
{
	struct request request;
	int received_fd, result;
	int err = channel_receive(channel, &request, sizeof(request), &received_fd);

	if (err)
		return err;
	if (request.type != REQUEST_READY && request.type != REQUEST_ALIVE) {
		result = carry_out(permits, &request, received_fd);
		err = channel_send(channel, &(int){ MIN(result, 0) }, sizeof(int), result);
		file_close(&result);
	}
	file_close(&received_fd);
	if (request.type > REQUEST_ALIVE)
		return -EBADMSG;
	return err ?: (int)request.type;
}
