#include "session/recorder.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "session/finder.h"
#include "session/lives.h"
#include "session/wrong_target.h"
#include "sym/node_binary.h"
#include "target/launch.h"
#include "target/service_name.h"
#include "v8/starting.h"

#define DEFAULT_FREQUENCY 99
#define DEFAULT_STALL (50 * MILLISECOND)
/* On a host, most Node processes that start are tools, and gone by this age. */
#define MIN_AGE_ON_HOST (500 * MILLISECOND)
/* How long a command may take to become Node before recording starts without it. */
#define COMMAND_PATIENCE (2 * SECOND)
/* How much longer it may take to start its first thread, on a slow disk or a busy host. */
#define NODE_PATIENCE (30 * SECOND)
#define HOLD_POLL MILLISECOND
/* While a command starts, its layout becomes known, and it may end before its names are read. */
#define STARTING_POLL (10 * MILLISECOND)
#define STARTING_TIME (2 * SECOND)
#define MAX_GIVEN_NAME (4 * MAX_SERVICE_NAME)

struct recorder {
	struct recorder_options options;
	struct session *session;
	struct finder finder;
	uint64_t finder_due;
	struct lives lives;
	/* For options.targets.pids, from which those that exit are removed. */
	struct pollfd roots[MAX_TARGETS];
	pid_t command_pid;
	struct hold hold;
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

/* NULL leaves the name to nodeprof. */
static const char *given_name(const struct recorder_options *options, pid_t pid,
			      char name[MAX_GIVEN_NAME])
{
	if (!options->service && options->name_service &&
	    options->name_service(pid, name, MAX_GIVEN_NAME))
		return name;
	return options->service;
}

static int attach(struct recorder *recorder, struct target *target, struct error *error)
{
	pid_t pid = target->id.pid;
	char name[MAX_GIVEN_NAME];
	int err = session_attach(recorder->session, target,
				 given_name(&recorder->options, pid, name), error);

	if (err)
		return err;
	lives_add(&recorder->lives, target, tracee_find(recorder->session, pid)->service);
	recorder->has_watched_any = true;
	return 0;
}

/* Learns whose a new process is, in case it ends before it is watched. */
static void identify(struct recorder *recorder, const struct target *target)
{
	pid_t pid = target->id.pid;
	char name[MAX_GIVEN_NAME], *found = NULL;
	const char *service;

	if (lives_find(&recorder->lives, pid) || !process_is_node(pid))
		return;
	service = given_name(&recorder->options, pid, name) ?: (found = service_name_find(target));
	/* In a crash loop, attaching to each process would make nodeprof miss the next. */
	if (service && !target_has_exited(target) && lives_add(&recorder->lives, target, service))
		finder_postpone(&recorder->finder, pid, MIN_AGE_ON_HOST);
	free(found);
}

static int attach_found(void *context, struct target *target)
{
	struct recorder *recorder = context;
	const struct hold *hold = &recorder->hold;
	struct error error;
	int err;

	/* A command is about to be held, and is attached then. */
	if ((hold->is_traced && !hold->is_held && target->id.pid == hold->pid) ||
	    (!tracee_find(recorder->session, target->id.pid) && node_is_starting(target))) {
		target_close(target);
		return -EAGAIN;
	}
	if (proc_age_ns(target->id.start_ticks) < MIN_AGE_ON_HOST)
		identify(recorder, target);
	err = attach(recorder, target, &error);

	if (err && err != -ENOEXEC && err != -EEXIST && err != -ESRCH)
		log_warning("%s", error.message);
	return err;
}

static void on_exec(struct recorder *recorder, pid_t pid)
{
	finder_notice_exec(&recorder->finder, pid);
	recorder->finder_due = 0;
}

static void on_threads(struct recorder *recorder, pid_t pid)
{
	struct proc_stat stat;
	struct target *target;

	if (scope_contains(&recorder->options.targets, pid) && !target_open(pid, &target, NULL)) {
		identify(recorder, target);
		target_close(target);
	}
	if (proc_stat_read(pid, &stat) || !stat.virtual_bytes)
		lives_add_unidentified(&recorder->lives, pid);
}

static void on_end(struct recorder *recorder, const struct exit_record *end)
{
	const struct target_choice *targets = &recorder->options.targets;
	const struct life *life = lives_find(&recorder->lives, end->record.pid);
	pid_t pid = (pid_t)end->record.pid;

	/* Of one that was gone too soon, only its parent can tell that it was no target. */
	if (life && !life->service && !is_host_wide(targets) && pid != recorder->command_pid &&
	    !scope_contains(targets, (pid_t)end->parent))
		lives_forget(&recorder->lives, pid);
	lives_end(&recorder->lives, end);
}

static void on_process(void *context, const struct record *record)
{
	struct recorder *recorder = context;

	if (record->type == RECORD_EXEC) {
		lives_exec(&recorder->lives, record);
		on_exec(recorder, (pid_t)record->pid);
	} else if (record->type == RECORD_THREADS) {
		on_threads(recorder, (pid_t)record->pid);
	} else {
		on_end(recorder, (const struct exit_record *)record);
	}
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
	session->follows_new = follows_new_processes(&options->targets);
	session->on_process = on_process;
	session->context = recorder;
	session->name_service = options->name_service;
	raise_descriptor_limit();
	err = session_load(session, &recorder->session, error);
	lives_init(&recorder->lives, recorder->session);
	/* A process that is named and running can be read meanwhile. */
	if (!err &&
	    (session->loses_privilege || session->follows_new || !options->targets.pid_count))
		err = session_finish_loading(recorder->session, error);
	if (err) {
		recorder_free(recorder);
		return err;
	}
	*loaded = recorder;
	return 0;
}

static int wait_until_started(struct target *target, struct error *error)
{
	uint64_t deadline = clock_monotonic() + STARTING_TIME;

	while (node_is_starting(target)) {
		if (clock_monotonic() > deadline)
			return fail(
				error, -EAGAIN,
				"process %d has yet to start V8, and a probe could harm it now. Try again once it runs.",
				target->id.pid);
		usleep(STARTING_POLL / MICROSECOND);
	}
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
	err = wait_until_started(target, error);
	if (!err && !targets->children)
		err = refuse_if_launcher(target, error);
	if (err) {
		target_close(target);
		return err;
	}
	err = attach(recorder, target, error);
	if (err == -ENOEXEC)
		return targets->children ? 0 : refuse_as_not_node(pid, error);
	return err;
}

static void attach_held(struct recorder *recorder)
{
	struct command_start *command = &recorder->session->command;
	struct hold *hold = &recorder->hold;
	uint64_t held_at = clock_monotonic();
	struct target *target;
	int err;

	command->is_held = true;
	command->unsampled_ns = clock_process_cpu(hold->pid) - hold->cpu_at_exec;
	err = target_open(hold->pid, &target, NULL) ?: attach_found(recorder, target);
	command->is_held = false;
	command->held_ns += clock_monotonic() - held_at;
	if (err == -ENOEXEC || err == -EAGAIN)
		hold_resume(hold);
	else
		hold_release(hold);
}

static bool is_overdue(const struct hold *hold, uint64_t deadline)
{
	uint64_t now = clock_monotonic();

	return now >= deadline && (now >= deadline + NODE_PATIENCE || !process_is_node(hold->pid));
}

/* Follows the command through env, shells and the like, for as long as it may still become Node. */
static void follow_hold(struct recorder *recorder, uint64_t deadline)
{
	struct hold *hold = &recorder->hold;

	while (hold->is_traced) {
		if (hold_poll(hold))
			attach_held(recorder);
		else if (recorder->has_watched_any || is_overdue(hold, deadline))
			hold_release(hold);
		else
			recorder_step(recorder, HOLD_POLL, -1);
	}
}

static int start_command(struct recorder *recorder, struct error *error)
{
	struct target_choice *targets = &recorder->options.targets;
	uint64_t start = clock_monotonic();
	int err = launch_command(targets->command, &recorder->hold, &recorder->command_pid, error);
	uint64_t deadline = clock_monotonic() + COMMAND_PATIENCE;

	if (err)
		return err;
	targets->pids[targets->pid_count++] = recorder->command_pid;
	targets->children = true;
	recorder->roots[0].fd = syscall(SYS_pidfd_open, recorder->command_pid, 0);
	/* Nothing that was running before can be its child, so the first scan can wait. */
	recorder->finder.next_scan = deadline;
	recorder->session->command = (struct command_start){ recorder->command_pid, .time = start };
	if (!recorder->hold.is_traced)
		log_warning(
			"cannot hold the command with ptrace, so about its first 0.2 s will not be seen.");
	on_exec(recorder, recorder->command_pid);
	follow_hold(recorder, deadline);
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
	lives_free(&recorder->lives);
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
	const struct command_start *command = &recorder->session->command;
	bool follows = follows_new_processes(&recorder->options.targets);
	uint64_t now = clock_monotonic();

	timeout = MIN(timeout, POLL_INTERVAL);
	if (recorder->command_pid && now < command->time + command->held_ns + STARTING_TIME)
		timeout = MIN(timeout, STARTING_POLL);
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
