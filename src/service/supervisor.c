#include "service/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "service/notify.h"
#include "service/privilege/broker_client.h"
#include "service/progress.h"
#include "service/state_directory.h"
#include "service/worker_process.h"
#include "session/census_spawn.h"
#include "target/launch.h"

struct supervisor {
	configuration_loader *load;
	void *context;
	struct configuration *configuration;
	struct token token;
	struct permits permits;
	struct worker_process worker;
	struct retired_workers retired;
	int signal_fd, totals_fd;
	pid_t command; /* what followed "--", or 0 */
	bool should_stop, should_reload;
};

struct configuration *configuration_new(void)
{
	struct configuration *configuration = calloc(1, sizeof(*configuration));

	if (configuration)
		strings_init(&configuration->texts);
	return configuration;
}

void configuration_free(struct configuration *configuration)
{
	if (!configuration)
		return;
	strings_free(&configuration->texts);
	free(configuration->file_text);
	free(configuration);
}

static int open_descriptors(struct supervisor *supervisor, struct error *error)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };
	sigset_t signals;

	sigemptyset(&signals);
	array_for_each(number, numbers)
		sigaddset(&signals, *number);
	signal(SIGCHLD, SIG_DFL);
	if (sigprocmask(SIG_BLOCK, &signals, NULL) ||
	    (supervisor->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC)) < 0 ||
	    (supervisor->totals_fd = memfd_create("totals", MFD_CLOEXEC)) < 0)
		return fail(error, -errno, "cannot start: %s. Check the limit on descriptors.",
			    strerror(errno));
	return 0;
}

static bool has_ended(pid_t child)
{
	siginfo_t ended = { 0 };

	return !waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) && ended.si_pid;
}

static void handle_signal(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	if (read(supervisor->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGHUP) {
		supervisor->should_reload = true;
	} else if (info.ssi_signo == SIGCHLD) {
		retired_workers_reap(&supervisor->retired);
		census_reap();
		supervisor->should_stop |= supervisor->command && has_ended(supervisor->command);
	} else {
		supervisor->should_stop = true;
		/* A terminal tells the command itself. */
		if (supervisor->command && info.ssi_code != SI_KERNEL)
			kill(supervisor->command, info.ssi_signo);
	}
}

/* Waits for one thing to happen, or for the timeout unless that is -1. False once the worker has
 * gone. */
static bool attend(struct supervisor *supervisor, int timeout_ms)
{
	struct pollfd sources[] = { { supervisor->signal_fd, POLLIN },
				    { supervisor->worker.channel, POLLIN } };

	if (!supervisor->worker.pid || supervisor->worker.channel < 0)
		return false;
	poll(sources, ARRAY_SIZE(sources), timeout_ms);
	if (sources[0].revents)
		handle_signal(supervisor);
	return !sources[1].revents ||
	       worker_process_attend(&supervisor->worker, &supervisor->permits);
}

/* False where it failed, which it has said itself. */
static bool start_worker(struct supervisor *supervisor, const struct configuration *configuration,
			 const struct token *token)
{
	struct service_settings settings = configuration->settings;
	struct target_choice *targets = &settings.recorder.targets;
	struct worker_brief brief = { &settings, token, -1, supervisor->totals_fd };
	struct error error = { "the processes that -p names have all ended." };
	struct progress progress;

	if (supervisor->command)
		*targets = (struct target_choice){ { supervisor->command }, 1, .children = true };
	settings.recorder.session.start_census = broker_client_start_census;
	settings.recorder.session.keeps_readings = true;
	supervisor->permits.user = settings.user;
	if (!permits_choose(&supervisor->permits, targets)) {
		*targets = supervisor->permits.choice;
		worker_process_start(&supervisor->worker, &brief, supervisor->signal_fd, &error);
	}
	if (!supervisor->worker.pid) {
		log_info("%s", error.message);
		return false;
	}
	progress_begin(&progress, supervisor->worker.pid, WORKER_STARTING);
	while (!supervisor->worker.is_ready && !supervisor->should_stop) {
		/* One that hangs here is left to the watchdog. */
		progress_check(&progress);
		if (!attend(supervisor, PROGRESS_INTERVAL_MS)) {
			worker_process_stop(&supervisor->worker, &supervisor->permits);
			return false;
		}
	}
	return true;
}

static bool is_in_force(const struct supervisor *supervisor, const struct configuration *candidate,
			const struct token *token)
{
	return strcmp(supervisor->configuration->file_text ?: "", candidate->file_text ?: "") ==
		       0 &&
	       memcmp(&supervisor->token, token, sizeof(*token)) == 0;
}

/* Events and rates are compiled into the BPF programs, which only a new worker can load. */
static bool replace_worker(struct supervisor *supervisor, struct configuration **candidate,
			   const struct token *token)
{
	struct configuration *old = supervisor->configuration;

	worker_process_retire(&supervisor->worker, &supervisor->permits, &supervisor->retired);
	if (!start_worker(supervisor, *candidate, token)) {
		log_warning("the reload failed; the old settings stay.");
		return start_worker(supervisor, old, &supervisor->token);
	}
	supervisor->configuration = *candidate;
	supervisor->token = *token;
	*candidate = old;
	log_info("reloaded");
	return true;
}

/* False where no worker is left. */
static bool reload(struct supervisor *supervisor)
{
	struct configuration *candidate = NULL;
	bool has_worker = true;
	struct error error;
	struct token token;
	char state[64];

	supervisor->should_reload = false;
	snprintf(state, sizeof(state), "RELOADING=1\nMONOTONIC_USEC=%llu",
		 clock_in_namespace(clock_monotonic()) / MICROSECOND);
	notify_systemd(state);
	if (supervisor->load(supervisor->context, &candidate, &error) ||
	    state_load_token(&candidate->settings, &token, &error))
		log_warning("%s The reload failed; the old settings stay.", error.message);
	else if (is_in_force(supervisor, candidate, &token))
		log_info("reloaded; nothing has changed");
	else
		has_worker = replace_worker(supervisor, &candidate, &token);
	configuration_free(candidate);
	notify_systemd("READY=1");
	return has_worker;
}

static int supervise(struct supervisor *supervisor)
{
	if (!start_worker(supervisor, supervisor->configuration, &supervisor->token))
		return EXIT_FAILURE;
	notify_systemd("READY=1");
	while (!supervisor->should_stop) {
		if (supervisor->should_reload && !reload(supervisor))
			return EXIT_FAILURE;
		if (!supervisor->should_stop && !supervisor->should_reload &&
		    !attend(supervisor, -1))
			break;
	}
	notify_systemd("STOPPING=1");
	return worker_process_stop(&supervisor->worker, &supervisor->permits);
}

static int finish_command(struct supervisor *supervisor, int status)
{
	if (!supervisor->should_stop && !has_ended(supervisor->command))
		log_info("the command is still running, as process %d. Ctrl-C ends it.",
			 supervisor->command);
	while (!has_ended(supervisor->command))
		handle_signal(supervisor);
	return launch_wait(supervisor->command) ?: status;
}

int supervisor_run(struct configuration *configuration, configuration_loader *load, void *context,
		   struct error *error)
{
	struct supervisor supervisor = { load, context, configuration, .signal_fd = -1,
					 .totals_fd = -1 };
	char **command = configuration->settings.recorder.targets.command;
	int status = EXIT_FAILURE;

	permits_init(&supervisor.permits);
	if (!open_descriptors(&supervisor, error) &&
	    !state_load_token(&configuration->settings, &supervisor.token, error) &&
	    !(command && launch_command(command, NULL, &supervisor.command, error)))
		status = supervise(&supervisor);
	retired_workers_end(&supervisor.retired);
	if (supervisor.command)
		status = finish_command(&supervisor, status);

	file_close(&supervisor.signal_fd);
	file_close(&supervisor.totals_fd);
	permits_free(&supervisor.permits);
	configuration_free(supervisor.configuration);
	return status;
}
