#include "service/journal.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "model/census_event.h"
#include "report/findings/findings.h"
#include "report/findings/wording.h"
#include "report/heap/census_words.h"
#include "service/drops.h"

#define JUDGED_SPAN (9 * SECOND)
/* What comes back after so long is told again. */
#define MEMORY (10 * 60 * SECOND)

struct told {
	uint64_t identity;
	uint64_t seen_at; /* Unix time */
};

void journal_init(struct journal *journal)
{
	*journal = (struct journal){ .told = TABLE_OF(struct told, identity) };
}

void journal_free(struct journal *journal)
{
	recording_free(journal->recent);
	table_free(&journal->told);
}

static uint64_t stall_identity(const struct event *event)
{
	uint64_t parts[] = { event->pid, event->tid, event->stall->id };

	return hash_bytes(parts, sizeof(parts));
}

/* Returns whether it is new. */
static bool remember(struct journal *journal, uint64_t identity, uint64_t now)
{
	struct told *told = table_get(&journal->told, &identity);
	bool is_new = told && !told->seen_at;

	if (told)
		told->seen_at = now;
	return is_new;
}

bool journal_wants(const struct journal *journal, const struct event *event)
{
	if (event->stall) {
		uint64_t identity = stall_identity(event);

		return !stall_is_job(event) &&
		       !(event->stall->ongoing && table_find(&journal->told, &identity));
	}
	if (strcmp(event->name, CENSUS_EVENT) == 0)
		return event_number(event, CENSUS_RANK, FIELD_INTEGER) == 1;
	return strcmp(event->name, "restart") == 0 ||
	       (strcmp(event->name, "exit") == 0 && exit_reason_of(event) != EXIT_REASON_OK);
}

static void write_stall(const struct recording *recording, const struct event *event,
			const char *service)
{
	const struct stall *stall = event->stall;
	struct words split = split_words(event);

	log_info("stall: %s[%u] %s %s %s%s (%s)%s%s%s%s", service, event->pid,
		 stall->thread ?: "loop", stall->ongoing ? "is still stalled after" : "stalled for",
		 stall->began_before_attach && !stall->ongoing ? "over " : "",
		 duration_text(event->duration_ns).text, stall_cause_name(stall->cause),
		 blame_words(&recording->stacks, event).text,
		 stall->delayed_count ? words_of(", delaying %s",
						 plural_words(stall->delayed_count, "request").text)
						.text
				      : "",
		 *split.text ? "; " : "", split.text);
}

/* "; Session: 81,000 objects, 61 MB; held by ...", or "" where the event has no census. */
static struct words of_census(const struct event *event)
{
	struct words class = census_class_words(event);

	return *class.text ? words_of("; %s; %s", class.text, census_holder_words(event).text)
			   : class;
}

static void write_census(const struct event *event, const char *service)
{
	log_info("census: %s[%u] %s has grown to %s, and %s in buffers%s", service, event->pid,
		 event->tid == event->pid ? "heap" : "worker's heap",
		 bytes_words((double)event_number(event, CENSUS_HEAP_BYTES, FIELD_INTEGER)).text,
		 bytes_words((double)event_number(event, CENSUS_BUFFER_BYTES, FIELD_INTEGER)).text,
		 of_census(event).text);
}

static void write_event(const struct recording *recording, const struct event *event)
{
	const struct process *process = recording_find_process(recording, event->pid);
	const struct field *signal = event_field(event, "signal", FIELD_TEXT);
	const char *service = process ? process->service : "";

	if (event->stall)
		write_stall(recording, event, service);
	else if (strcmp(event->name, CENSUS_EVENT) == 0)
		write_census(event, service);
	else if (signal)
		log_info("exit: %s[%u] was ended by signal %s%s%s%s", service, event->pid,
			 signal->text,
			 exit_reason_of(event) == EXIT_REASON_OUT_OF_MEMORY ? ", out of memory"
									    : "",
			 event_number(event, EXIT_HEAP_FULL, FIELD_BOOLEAN) ? ", with its heap full"
									    : "",
			 of_census(event).text);
	else if (strcmp(event->name, "exit") == 0)
		log_info("exit: %s[%u] %s", service, event->pid, exit_words(event).text);
	else
		log_info("restart: %s[%u] took the place of %" PRId64 ", restart %" PRId64
			 " in a row",
			 service, event->pid, event_number(event, "replaces", FIELD_INTEGER),
			 event_number(event, RESTART_IN_A_ROW, FIELD_INTEGER));
}

/* A log that nobody reads must not stop the sampling. */
static bool log_has_room(void)
{
	if (poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0))
		return true;
	drops_count(DROP_JOURNAL_LINE);
	return false;
}

/* Without the stalls, a blocked loop would pass for a saturated one. */
static bool is_for_journal(const struct finding *finding)
{
	return finding->severity > SEVERITY_NOTICE && finding->rule != RULE_SATURATED &&
	       finding->blind_spot != BLIND_TO_RANGE;
}

static void write_findings(struct journal *journal, const struct recording *recent)
{
	struct finding_text text;
	struct findings findings;

	if (findings_collect(recent, &findings))
		drops_count(DROP_JOURNAL_LINE);
	vec_for_each(finding, &findings.list) {
		if (!is_for_journal(finding) ||
		    !remember(journal, finding_identity(finding), recent->end) || !log_has_room())
			continue;
		finding_word_alone(recent, finding, &text);
		log_info("%s: %s", rule_name(finding->rule), text.lines[0]);
	}
	findings_free(&findings);
}

static void forget_before(struct journal *journal, uint64_t time)
{
	for (uint32_t i = journal->told.count; i-- > 0;)
		if (((struct told *)table_at(&journal->told, i))->seen_at < time)
			table_remove(&journal->told, table_at(&journal->told, i));
}

/* Events have lines of their own, and stacks would cost more to judge than they add here. */
static int add_metrics(struct recording *recent, const struct recording *recording)
{
	int err = metrics_merge(&recent->metrics, &recording->metrics);

	recent->start = recent->start ?: recording->start;
	recent->end = recording->end;
	vec_for_each(watch, &recording->coverage.watches)
		err = err ?: recording_add_watch(recent, watch->pid, watch->service, watch->span);
	return err;
}

static void judge(struct journal *journal, const struct recording *recording)
{
	struct recording *recent = journal->recent = journal->recent ?: recording_new();

	if (!recent || add_metrics(recent, recording))
		drops_count(DROP_JOURNAL_LINE);
	else if (recent->end - recent->start < JUDGED_SPAN)
		return;
	else
		write_findings(journal, recent);
	forget_before(journal, recording->end - MEMORY);
	recording_free(recent);
	journal->recent = NULL;
}

void journal_write(struct journal *journal, const struct recording *recording)
{
	vec_for_each(event, &recording->events) {
		if (journal_wants(journal, event) && log_has_room())
			write_event(recording, event);
		if (event->stall && event->stall->ongoing)
			remember(journal, stall_identity(event), recording->end);
	}
	judge(journal, recording);
}
