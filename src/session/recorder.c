#include "session/recorder.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "session/finder.h"
#include "session/wrong_target.h"
#include "target/launch.h"
#include "target/service_name.h"

#define DEFAULT_FREQUENCY 99
#define DEFAULT_STALL (50 * MILLISECOND)
/* On a host, most Node processes that start are tools, and gone by this age. */
#define MIN_AGE_ON_HOST (500 * MILLISECOND)
/* How long a command may take to become Node before recording starts without it. */
#define COMMAND_PATIENCE (2 * SECOND)

struct recorder {
	struct recorder_options options;
	struct session *session;
	struct finder finder;
	uint64_t finder_due;
	/* For options.targets.pids, from which those that exit are removed. */
	struct pollfd roots[MAX_TARGETS];
	pid_t command_pid;
	bool has_watched_any;
};

void recorder_default_options(struct recorder_options *options)
{
	*options = (struct recorder_options){ .session = { .frequency = DEFAULT_FREQUENCY,
							   .stall_ns = DEFAULT_STALL } };
	event_set_default(&options->session.events);
}

static bool is_host_wide(const struct target_choice *targets)
{
	return targets->all || targets->unit || targets->cgroup;
}

static bool follows_new_processes(const struct target_choice *targets)
{
	return is_host_wide(targets) || targets->children || targets->command;
}

static int attach(struct recorder *recorder, struct target *target, struct error *error)
{
	const struct recorder_options *options = &recorder->options;
	const char *service = options->service;
	char name[4 * MAX_SERVICE_NAME];
	int err;

	if (!service && options->name_service &&
	    options->name_service(target->id.pid, name, sizeof(name)))
		service = name;
	err = session_attach(recorder->session, target, service, error);
	recorder->has_watched_any |= !err;
	return err;
}

static int attach_found(void *recorder, struct target *target)
{
	struct error error;
	int err = attach(recorder, target, &error);

	if (err && err != -ENOEXEC && err != -EEXIST && err != -ESRCH)
		log_warning("%s", error.message);
	return err;
}

static void on_exec(void *context, pid_t pid)
{
	struct recorder *recorder = context;

	finder_notice_exec(&recorder->finder, pid);
	recorder->finder_due = 0;
}

int recorder_load(const struct recorder_options *options, struct recorder **loaded,
		  struct error *error)
{
	struct recorder *recorder = calloc(1, sizeof(*recorder));
	struct session_options *session;
	int err;

	if (!recorder)
		return fail_no_memory(error);
	recorder->options = *options;
	recorder->finder = (struct finder){ &recorder->options.targets, attach_found, recorder,
					    is_host_wide(&options->targets) ? MIN_AGE_ON_HOST : 0 };
	finder_init(&recorder->finder);
	for (size_t i = 0; i < MAX_TARGETS; i++)
		recorder->roots[i] = (struct pollfd){ .fd = -1, .events = POLLIN };

	session = &recorder->options.session;
	session->expects_many |= is_host_wide(&options->targets) || options->targets.pid_count > 8;
	session->on_exec = follows_new_processes(&options->targets) ? on_exec : NULL;
	session->context = recorder;
	session->name_service = options->name_service;
	raise_descriptor_limit();
	err = session_load(session, &recorder->session, error);
	/* A process that is named and running can be read meanwhile. */
	if (!err && (session->loses_privilege || session->on_exec || !options->targets.pid_count))
		err = session_finish_loading(recorder->session, error);
	if (err) {
		recorder_free(recorder);
		return err;
	}
	*loaded = recorder;
	return 0;
}

static int attach_named(struct recorder *recorder, size_t index, struct error *error)
{
	const struct target_choice *targets = &recorder->options.targets;
	pid_t pid = targets->pids[index];
	struct target *target;
	int err = target_open(pid, &target, error);

	if (err)
		return err;
	recorder->roots[index].fd = dup(target->pidfd);
	err = targets->children ? 0 : refuse_if_launcher(target, error);
	if (err) {
		target_close(target);
		return err;
	}
	err = attach(recorder, target, error);
	if (err == -ENOEXEC)
		return targets->children ? 0 : refuse_as_not_node(pid, error);
	return err;
}

static int start_command(struct recorder *recorder, struct error *error)
{
	struct target_choice *targets = &recorder->options.targets;
	int err = launch_command(targets->command, &recorder->command_pid, error);
	uint64_t deadline = clock_monotonic() + COMMAND_PATIENCE;

	if (err)
		return err;
	targets->pids[targets->pid_count++] = recorder->command_pid;
	targets->children = true;
	recorder->roots[0].fd = syscall(SYS_pidfd_open, recorder->command_pid, 0);
	/* Nothing that was running before can be its child, so the first scan can wait. */
	recorder->finder.next_scan = deadline;
	on_exec(recorder, recorder->command_pid);
	while (!recorder->has_watched_any && !recorder_is_done(recorder) &&
	       clock_monotonic() < deadline)
		recorder_step(recorder, 5 * MILLISECOND, -1);
	return 0;
}

static void find_running(struct recorder *recorder)
{
	/* Those attached first are already being sampled, and their names must be read in time. */
	while (finder_run(&recorder->finder, clock_monotonic() + POLL_INTERVAL) == 0)
		session_poll(recorder->session);
}

static void announce(const struct recorder *recorder)
{
	const struct recording *recording = session_peek(recorder->session);
	const struct process *first = recording->processes.items;

	if (!recording->processes.count)
		log_info("attached; no Node.js process is there yet");
	else if (recording->processes.count == 1)
		log_info("attached to %u (%s%s%s)", first->pid, first->service,
			 first->version[0] ? ", Node " : "", first->version);
	else
		log_info("attached to %zu processes", recording->processes.count);
}

int recorder_attach(struct recorder *recorder, struct error *error)
{
	const struct target_choice *targets = &recorder->options.targets;
	int err = 0;

	if (targets->command) {
		err = start_command(recorder, error);
	} else {
		for (size_t i = 0; i < targets->pid_count && !err; i++)
			err = attach_named(recorder, i, error);
		if (!err && follows_new_processes(targets))
			find_running(recorder);
	}
	if (!err && (recorder->has_watched_any || !recorder_is_done(recorder)))
		announce(recorder);
	return err;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	session_unload(recorder->session);
	finder_free(&recorder->finder);
	array_for_each(root, recorder->roots)
		if (root->fd >= 0)
			close(root->fd);
	free(recorder);
}

/* Their PIDs may be reused from now on. */
static void forget_exited_roots(struct recorder *recorder)
{
	struct target_choice *targets = &recorder->options.targets;

	if (!targets->children || poll(recorder->roots, targets->pid_count, 0) <= 0)
		return;
	for (size_t i = targets->pid_count; i-- > 0;) {
		if (!recorder->roots[i].revents)
			continue;
		close(recorder->roots[i].fd);
		targets->pid_count--;
		targets->pids[i] = targets->pids[targets->pid_count];
		recorder->roots[i] = recorder->roots[targets->pid_count];
		recorder->roots[targets->pid_count].fd = -1;
	}
}

void recorder_step(struct recorder *recorder, uint64_t timeout, int wake_fd)
{
	struct pollfd wakers[] = { { session_fd(recorder->session), POLLIN }, { wake_fd, POLLIN } };
	bool follows = follows_new_processes(&recorder->options.targets);
	uint64_t now = clock_monotonic();

	timeout = MIN(timeout, POLL_INTERVAL);
	if (follows)
		timeout = MIN(timeout, recorder->finder_due > now ? recorder->finder_due - now : 0);
	if (timeout)
		ppoll(wakers, ARRAY_SIZE(wakers), &(struct timespec){ .tv_nsec = timeout }, NULL);

	session_poll(recorder->session);
	forget_exited_roots(recorder);
	now = clock_monotonic();
	if (follows && now >= recorder->finder_due)
		recorder->finder_due = finder_run(&recorder->finder, now + POLL_INTERVAL / 2);
}

bool recorder_is_done(const struct recorder *recorder)
{
	const struct target_choice *targets = &recorder->options.targets;

	if (is_host_wide(targets) || (targets->children && targets->pid_count))
		return false;
	return targets->command || !session_has_tracees(recorder->session);
}

const struct recording *recorder_peek(const struct recorder *recorder)
{
	return session_peek(recorder->session);
}

struct recording *recorder_take(struct recorder *recorder)
{
	return session_take(recorder->session);
}

void recorder_stop(struct recorder *recorder)
{
	session_stop(recorder->session);
	if (!recorder->has_watched_any)
		log_warning("no Node.js process ran for long enough to be watched.");
}

pid_t recorder_command_pid(const struct recorder *recorder)
{
	return recorder->command_pid;
}
