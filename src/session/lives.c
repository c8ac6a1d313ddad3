#include "session/lives.h"

#include <string.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "model/census_event.h"

/* How soon a new process must start to count as a restart. Kubernetes backs off for five minutes.
 */
#define AFTER_FAILURE (6 * 60 * SECOND)
#define AFTER_SERVER (30 * SECOND)
#define AFTER_OTHER (5 * SECOND)
/* A restart begins a new row where the last process lived this long. */
#define SETTLED (5 * 60 * SECOND)
/* /proc gives a process's start in ticks of 10 ms. */
#define START_PRECISION (20 * MILLISECOND)

#define MAX_VACANCIES 256
#define MAX_COMMAND_LINE (2 * MIB)
#define FIRST_SWEEP 256

void lives_init(struct lives *lives, struct session *session)
{
	*lives = (struct lives){ session, TABLE_OF(struct life, pid), FIRST_SWEEP };
}

void lives_free(struct lives *lives)
{
	table_for_each(struct life, life, &lives->running)
		free(life->service);
	vec_for_each(vacancy, &lives->vacancies)
		free(vacancy->life.service);
	table_free(&lives->running);
	vec_free(&lives->vacancies);
}

const struct life *lives_find(const struct lives *lives, uint32_t pid)
{
	return table_find(&lives->running, &pid);
}

void lives_forget(struct lives *lives, uint32_t pid)
{
	struct life *life = table_find(&lives->running, &pid);

	if (!life)
		return;
	free(life->service);
	table_remove(&lives->running, life);
}

void lives_exec(struct lives *lives, const struct record *exec)
{
	const struct life *life = lives_find(lives, exec->pid);

	if (life && exec->time > life->known_at)
		lives_forget(lives, exec->pid);
}

static void count(struct lives *lives, const struct series_name *name, double amount)
{
	metrics_add(&lives->session->recording->metrics, name, amount);
}

static void add_event(struct lives *lives, const struct life *life, struct event event)
{
	struct recording *recording = lives->session->recording;

	event.time = session_unix_time(lives->session, event.time);
	event.pid = event.tid = life->pid;
	if (!lives->session->options.reports_exits)
		return;
	if ((!recording_find_process(recording, life->pid) &&
	     recording_add_process(recording, &(struct process){ life->pid, life->service, "" }) <
		     0) ||
	    recording_add_event(recording, &event))
		count(lives, SERIES(METRIC_DROPPED, life->service, "out_of_memory"), 1);
}

static uint64_t uptime(const struct vacancy *vacancy)
{
	return vacancy->end.record.time - MIN(vacancy->life.start, vacancy->end.record.time);
}

static void explain_out_of_memory(const struct lives *lives, const struct vacancy *vacancy,
				  struct field *fields, uint32_t *count)
{
	const struct end_explanation *end = &vacancy->explanation;
	uint64_t time = session_unix_time(lives->session, vacancy->end.record.time);

	if (end->is_heap_full)
		fields[(*count)++] = BOOLEAN_FIELD(EXIT_HEAP_FULL, true);
	if (end->heap_limit)
		fields[(*count)++] = INTEGER_FIELD(EXIT_HEAP_LIMIT, end->heap_limit);
	if (!end->census)
		return;
	fields[(*count)++] = DURATION_FIELD(EXIT_CENSUS_AGE, time - MIN(time, end->census->time));
	for (uint32_t i = 0; i < end->census->field_count && *count < MAX_EVENT_FIELDS; i++)
		fields[(*count)++] = end->census->fields[i];
}

/* Learns whether it was a failure, and reports it if so, or if `in_any_case`. */
static void report_exit(struct lives *lives, struct vacancy *vacancy, bool in_any_case)
{
	int status = vacancy->end.wait_status;
	struct tracee *tracee = tracee_find(lives->session, vacancy->life.pid);
	const char *uncaught = NULL;
	char signal[16];
	bool is_out_of_memory = vacancy->end.out_of_memory || vacancy->explanation.is_heap_full;
	struct field fields[MAX_EVENT_FIELDS] = {
		WIFSIGNALED(status) ? TEXT_FIELD("signal", signal)
				    : INTEGER_FIELD("status", WEXITSTATUS(status)),
		BOOLEAN_FIELD("out_of_memory", is_out_of_memory),
		DURATION_FIELD(EXIT_UPTIME, uptime(vacancy)),
	};
	struct event event = { "exit", vacancy->end.record.time, .fields = fields,
			       .field_count = 3 };

	if (!vacancy->life.is_watched)
		fields[event.field_count++] = BOOLEAN_FIELD(EXIT_UNWATCHED, true);
	if (is_out_of_memory)
		explain_out_of_memory(lives, vacancy, fields, &event.field_count);
	if (tracee && tracee->describe_crash)
		uncaught = tracee->describe_crash(tracee, &event.stack);
	if (uncaught)
		fields[event.field_count++] = TEXT_FIELD(ERROR_TYPE, uncaught);
	if (sigabbrev_np(WTERMSIG(status)))
		snprintf(signal, sizeof(signal), "SIG%s", sigabbrev_np(WTERMSIG(status)));
	else
		snprintf(signal, sizeof(signal), "%d", WTERMSIG(status));
	vacancy->has_failed = exit_is_failure(&event);
	if (vacancy->is_reported || !(vacancy->has_failed || in_any_case))
		return;
	vacancy->is_reported = true;
	count(lives,
	      SERIES(METRIC_PROCESS_EXITS, vacancy->life.service,
		     exit_reason_name(exit_reason_of(&event))),
	      1);
	add_event(lives, &vacancy->life, event);
}

static void remove_vacancy(struct lives *lives, struct vacancy *vacancy)
{
	struct vacancy *end = lives->vacancies.items + --lives->vacancies.count;

	free(vacancy->life.service);
	memmove(vacancy, vacancy + 1, (end - vacancy) * sizeof(*vacancy));
}

static bool has_served(const struct tracee *tracee)
{
	return tracee && tracee->has_served && tracee->has_served(tracee);
}

void lives_end(struct lives *lives, const struct exit_record *end)
{
	const struct tracee *tracee = tracee_find(lives->session, end->record.pid);
	struct life *life = table_find(&lives->running, &end->record.pid);
	struct vacancy vacancy = { .end = *end };
	char *name;

	if (!life || end->record.time + START_PRECISION < life->start)
		return;
	vacancy.life = *life;
	table_remove(&lives->running, life);
	if (!vacancy.life.service) {
		if (end->wait_status)
			count(lives, SERIES(METRIC_DROPPED, OWN_SERVICE, "exit_unidentified"), 1);
		return;
	}
	/* A pod's name may have come late. */
	if (tracee && (name = strdup(tracee->service))) {
		free(vacancy.life.service);
		vacancy.life.service = name;
	}
	vacancy.life.parent = end->parent;
	vacancy.life.has_served = has_served(tracee);
	if (tracee && tracee->explain_end)
		tracee->explain_end(tracee, &vacancy.explanation);
	/* A tool that ran for a moment and ended well is no news. */
	report_exit(lives, &vacancy, vacancy.life.is_watched || vacancy.life.restarts);
	vacancy.explanation.census = NULL;
	if (lives->vacancies.count == MAX_VACANCIES)
		remove_vacancy(lives, lives->vacancies.items);
	if (!vec_push(&lives->vacancies, vacancy))
		free(vacancy.life.service);
}

/*
 * After an orderly end it takes more to tell a restart from the next step of a script, or from the
 * next job that a server starts. pm2 ends a worker with status 0 even when it has crashed.
 */
static bool replaces(const struct lives *lives, const struct life *life,
		     const struct vacancy *vacancy)
{
	const struct tracee *parent = tracee_find(lives->session, life->parent);
	const struct life *before = &vacancy->life;
	uint64_t ended = vacancy->end.record.time;

	if (strcmp(life->service, before->service) != 0 || life->start + START_PRECISION < ended)
		return false;
	if (vacancy->has_failed || before->has_served)
		return life->start < ended + (vacancy->has_failed ? AFTER_FAILURE : AFTER_SERVER);
	return life->start < ended + AFTER_OTHER && life->parent == before->parent &&
	       !has_served(parent) &&
	       (!life->command || !before->command || life->command == before->command);
}

static void report_restart(struct lives *lives, const struct life *life, uint32_t replaced)
{
	struct field fields[] = { INTEGER_FIELD("replaces", replaced),
				  INTEGER_FIELD(RESTART_IN_A_ROW, life->restarts) };

	count(lives, SERIES(METRIC_PROCESS_RESTARTS, life->service), 1);
	add_event(lives, life,
		  (struct event){ "restart", life->start, .fields = fields,
				  .field_count = ARRAY_SIZE(fields) });
}

/* Returns whether the process that it replaces was never watched. */
static bool fill_vacancy(struct lives *lives, struct life *life)
{
	for (size_t i = lives->vacancies.count; i-- > 0;) {
		struct vacancy *vacancy = &lives->vacancies.items[i];
		bool was_watched = vacancy->life.is_watched;

		if (!replaces(lives, life, vacancy))
			continue;
		life->restarts = 1 + (uptime(vacancy) < SETTLED ? vacancy->life.restarts : 0);
		life->start = MAX(life->start, vacancy->end.record.time);
		report_exit(lives, vacancy, true);
		report_restart(lives, life, vacancy->life.pid);
		remove_vacancy(lives, vacancy);
		return !was_watched;
	}
	return false;
}

/* The record of an exit can meet a full ring. One may also be on its way, so this looks twice. */
static void sweep(struct lives *lives)
{
	struct proc_stat stat;

	for (uint32_t i = lives->running.count; i-- > 0;) {
		struct life *life = table_at(&lives->running, i);

		if (life->was_missing)
			lives_forget(lives, life->pid);
		else
			life->was_missing = proc_stat_read((pid_t)life->pid, &stat) == -ESRCH;
	}
	lives->next_sweep = lives->running.count + FIRST_SWEEP;
}

static struct life *life_for(struct lives *lives, uint32_t pid)
{
	if (lives->running.count >= lives->next_sweep)
		sweep(lives);
	return table_get(&lives->running, &pid);
}

void lives_add_unidentified(struct lives *lives, uint32_t pid)
{
	life_for(lives, pid);
}

/* Arguments may be secrets, so only a hash is kept, and it is shown nowhere. */
static uint64_t hash_command(const struct target *target)
{
	uint64_t hash = 0;
	size_t size;
	char *text;

	if (target_read_file(target, ACCESS_PROC_FILE, "cmdline", MAX_COMMAND_LINE, &text, &size))
		return 0;
	if (size)
		hash = hash_bytes(text, size) | 1;
	free(text);
	return hash;
}

/* So that Prometheus sees the first of each as an increase. */
static void count_from_zero(struct lives *lives, const char *service)
{
	for (enum exit_reason reason = 0; reason < EXIT_REASON_COUNT; reason++)
		count(lives, SERIES(METRIC_PROCESS_EXITS, service, exit_reason_name(reason)), 0);
	count(lives, SERIES(METRIC_PROCESS_RESTARTS, service), 0);
}

bool lives_add(struct lives *lives, const struct target *target, const char *service)
{
	struct life *life = life_for(lives, target->id.pid);
	char *name = life ? strdup(service) : NULL;
	struct proc_stat stat;

	if (!name) {
		count(lives, SERIES(METRIC_DROPPED, service, "out_of_memory"), 1);
		return false;
	}
	/* It may have given itself another name since it started. */
	free(life->service);
	life->service = name;
	life->is_watched = tracee_find(lives->session, life->pid);
	if (life->is_watched)
		count_from_zero(lives, service);
	else
		life->command = hash_command(target);
	if (!life->start) {
		uint64_t now = life->known_at = clock_monotonic();

		life->start = now - MIN(proc_age_ns(target->id.start_ticks), now - 1);
		life->parent = proc_stat_read(target->id.pid, &stat) ? 0 : stat.parent;
	}
	return !life->restarts && fill_vacancy(lives, life);
}
