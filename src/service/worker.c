#include "service/worker.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "service/handover.h"
#include "service/history/writer.h"
#include "service/http/endpoints.h"
#include "service/http/server.h"
#include "service/journal.h"
#include "service/pods.h"
#include "service/privilege/broker_client.h"
#include "service/privilege/sandbox.h"
#include "session/overhead.h"

/* With the time to write it, a segment is on disk within ten seconds of its first moment. */
#define SEGMENT_LENGTH (8 * SECOND)
/* A stall ends its segment early, so that `report` shows it at once; but no more often than this.
 */
#define EARLY_SEGMENT_INTERVAL (4 * SECOND)
#define JOURNAL_INTERVAL (500 * MILLISECOND)
#define HEARTBEAT_INTERVAL SECOND
/* So that the end of the last target is scraped too. */
#define LINGERING (60 * SECOND)
/* For the answers that are under way when the service stops. */
#define LAST_ANSWERS SECOND

struct worker {
	const struct service_settings *settings;
	struct listener listener;
	struct recorder *recorder;
	struct write_options write_options;
	struct hub *hub;
	struct history_writer history;
	struct journal journal;
	struct endpoints endpoints;
	struct http_handler handler;
	struct MHD_Daemon *server;

	/* Monotonic times. */
	uint64_t taken_at, sealed_at, sealed_early_at, heartbeat_at, had_targets_at;
	bool segment_has_journal_line;
};

static volatile sig_atomic_t ending_signal;

static void on_ending_signal(int number)
{
	ending_signal = number;
}

/* A terminal signals the whole group; what that means is the parent's to decide. */
static void handle_signals(void)
{
	const struct sigaction ending = { .sa_handler = on_ending_signal, .sa_flags = SA_RESTART };
	sigset_t none;

	sigaction(SIGTERM, &ending, NULL);
	sigaction(SIGNAL_RETIRE, &ending, NULL);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The last of its work that needs privilege. */
static int prepare(struct worker *worker, struct error *error)
{
	const struct service_settings *settings = worker->settings;
	struct account account;
	int err = sandbox_find_account(settings->user, &account, error);

	err = err
		      ?: listener_open(settings->listen ?: DEFAULT_LISTEN_ADDRESS,
				       &worker->listener, error);
	err = err ?: recorder_load(&settings->recorder, &worker->recorder, error);
	err = err ?: history_writer_prepare(&worker->history, settings, &account, error);
	return err ?: sandbox_enter(&account, worker->history.place.history_fd, error);
}

static int start(struct worker *worker, const struct worker_brief *brief, struct error *error)
{
	struct write_options *options = &worker->write_options;
	int err;

	*options = (struct write_options){ worker->settings->metric_prefix,
					   .pod_labels = worker->settings->pod_logs };
	worker->hub = hub_new(options);
	if (!worker->hub)
		return fail_no_memory(error);
	handover_receive(brief->totals_fd, worker->hub);
	err = history_writer_start(&worker->history, worker->hub, error);
	err = err ?: recorder_attach(worker->recorder, error);
	if (err)
		return err;

	worker->endpoints.metrics_need_token = worker->settings->metrics_auth;
	worker->endpoints.site = (struct site){
		.hub = worker->hub,
		.options = *options,
		.auth = { worker->listener.reach, *brief->token },
		.history = worker->history.place,
	};
	worker->handler = (struct http_handler){ endpoints_answer, &worker->endpoints };
	return http_start(worker->listener.fd, &worker->handler, &worker->server, error);
}

static bool has_journal_line(const struct worker *worker, const struct recording *recording)
{
	vec_for_each(event, &recording->events)
		if (journal_wants(&worker->journal, event))
			return true;
	return false;
}

/* Keeping totals, history and clients' profiles is the service's own cost, and no target's. */
static void publish(struct worker *worker, struct recording *taken)
{
	uint64_t cpu_before = clock_thread_cpu();

	hub_publish(worker->hub, taken);
	overhead_exempt(clock_thread_cpu() - cpu_before);
}

static void take(struct worker *worker)
{
	struct recording *taken = recorder_take(worker->recorder);

	if (taken) {
		worker->segment_has_journal_line |= has_journal_line(worker, taken);
		journal_write(&worker->journal, taken);
	}
	publish(worker, taken);
}

static void step(struct worker *worker, uint64_t now)
{
	bool ends_early = worker->segment_has_journal_line &&
			  now - worker->sealed_early_at >= EARLY_SEGMENT_INTERVAL;
	bool ends_segment = ends_early || now - worker->sealed_at >= SEGMENT_LENGTH;

	if (hub_poll(worker->hub) || ends_segment ||
	    (now - worker->taken_at >= JOURNAL_INTERVAL &&
	     has_journal_line(worker, recorder_peek(worker->recorder)))) {
		take(worker);
		worker->taken_at = now;
	}
	if (!ends_segment)
		return;
	hub_seal(worker->hub);
	worker->sealed_at = now;
	worker->sealed_early_at = ends_early ? now : worker->sealed_early_at;
	worker->segment_has_journal_line = false;
}

static void serve(struct worker *worker)
{
	uint64_t now = clock_monotonic();

	worker->sealed_at = worker->had_targets_at = now;
	take(worker);
	while (!ending_signal && now - worker->had_targets_at < LINGERING) {
		recorder_step(worker->recorder, POLL_INTERVAL, hub_wake_fd(worker->hub));
		now = clock_monotonic();
		step(worker, now);
		if (!recorder_is_done(worker->recorder))
			worker->had_targets_at = now;
		if (now - worker->heartbeat_at < HEARTBEAT_INTERVAL)
			continue;
		worker->heartbeat_at = now;
		if (broker_client_tell(REQUEST_ALIVE))
			break;
	}
	recorder_stop(worker->recorder);
	hub_poll(worker->hub);
	take(worker);
}

static void finish_answers(void)
{
	if (ending_signal != SIGNAL_RETIRE) {
		http_wait_until_idle(LAST_ANSWERS);
	} else if (!http_wait_until_idle(0)) {
		broker_client_tell(REQUEST_READY);
		malloc_trim(0);
		http_wait_until_idle(UINT64_MAX);
	}
}

int worker_run(const struct worker_brief *brief, struct error *error)
{
	static struct worker worker; /* the server's threads outlive this call */
	int err;

	worker.settings = brief->settings;
	handle_signals();
	journal_init(&worker.journal);
	/* Or each client's thread would keep an arena of its own. */
	mallopt(M_ARENA_MAX, 2);
	broker_client_start(brief->channel);
	pods_look_in(brief->settings->pod_logs);

	err = prepare(&worker, error) ?: start(&worker, brief, error);
	if (!err) {
		log_info("serving on %s", worker.listener.url);
		broker_client_tell(REQUEST_READY);
		serve(&worker);
	}
	if (worker.hub)
		hub_close(worker.hub);
	http_stop_accepting(worker.server);
	/* First, so that neither a slow disk nor a slow detach can lose them. */
	if (!err)
		handover_leave(brief->totals_fd, worker.hub);
	history_writer_finish(&worker.history);
	journal_free(&worker.journal);
	recorder_free(worker.recorder);
	finish_answers();
	return err;
}
