#include "report/findings/wording.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/census_event.h"
#include "model/startup_event.h"
#include "model/wait_cause.h"
#include "report/heap/census_words.h"
#include "report/startup.h"
#include "report/summary.h"
#include "report/words.h"

#define NOTABLE_QUEUED_SHARE 0.5
#define NOTABLE_STARVED_SHARE 0.25
#define NOTABLE_PART 0.05
#define CRASH_LOOP_ROW 2
#define MAX_STARTUP_PARTS 3

struct speech {
	const struct recording *recording;
	const struct finding *finding;
	struct finding_text *text;
	struct words prefix; /* of the headline */
};

static PRINTF_LIKE(2, 3) void say(struct speech *speech, const char *format, ...)
{
	struct finding_text *text = speech->text;
	va_list arguments;
	char *line;
	int used;

	if (text->count == MAX_FINDING_LINES)
		return;
	line = text->lines[text->count];
	used = sprintf(line, "%s", text->count++ ? "" : speech->prefix.text);
	va_start(arguments, format);
	vsnprintf(line + used, MAX_FINDING_LINE - used, format, arguments);
	va_end(arguments);
}

#define TIME(ns) (duration_text(ns).text)
#define PERCENT(share) (percent_words(share).text)

/* " of worker-1", or nothing for the main thread. */
static struct words of_thread(const struct finding *finding)
{
	const char *thread = finding->subject.thread;

	if (!thread || strcmp(thread, "main") == 0)
		return (struct words){ "" };
	return words_of(" of %s", safe_words(thread).text);
}

static struct words of_period(const struct finding *finding)
{
	if (!finding->period_ns)
		return (struct words){ "" };
	return words_of(" (%s of %s)", PERCENT(finding->share), TIME(finding->period_ns));
}

static struct words cores_words(double cores)
{
	return words_of("%.3g CPU%s", cores, cores > 1 ? "s" : "");
}

/* The headline of an exit names its process itself. */
static struct words name_process(struct speech *speech)
{
	uint32_t pid = speech->finding->subject.pid;

	speech->prefix = (struct words){ "" };
	return process_words(recording_find_process(speech->recording, pid)
				     ?: &(struct process){ pid, "", "" });
}

static void say_exit(struct speech *speech, const char *lead)
{
	const struct event *event = speech->finding->event;
	uint64_t uptime = event_number(event, EXIT_UPTIME, FIELD_DURATION);

	say(speech, "%s%s %s at %s%s", lead, name_process(speech).text, exit_words(event).text,
	    timestamp_text(event->time).text,
	    uptime ? words_of(", %s after its start", TIME(uptime)).text : "");
}

static void say_last_census(struct speech *speech, const struct event *exit)
{
	int64_t limit = event_number(exit, EXIT_HEAP_LIMIT, FIELD_INTEGER);
	struct words class = census_class_words(exit);

	if (limit)
		say(speech, "its heap's limit was %s, which --max-old-space-size sets",
		    bytes_words((double)limit).text);
	if (!*class.text)
		return;
	say(speech, "%s before that, a census found %s",
	    TIME(event_number(exit, EXIT_CENSUS_AGE, FIELD_DURATION)), class.text);
	say(speech, "%s", census_holder_words(exit).text);
}

static void say_exception(struct speech *speech, const struct event *event)
{
	const struct field *type = event_field(event, ERROR_TYPE, FIELD_TEXT);

	if (type)
		say(speech, "uncaught: %s",
		    error_site_words(&speech->recording->stacks,
				     &(struct site){ type->text, event->stack })
			    .text);
}

static void word_process_died(struct speech *speech, const struct finding *finding)
{
	bool has_failed = exit_is_failure(finding->event);

	if (finding->in_a_row >= CRASH_LOOP_ROW) {
		speech->prefix = (struct words){ "" };
		say(speech, "%s is in a crash loop: it %s %s, and was restarted %s",
		    safe_words(finding->subject.service ?: "node").text,
		    has_failed ? "failed" : "ended", times_words(finding->count).text,
		    times_words(finding->restarts).text);
		say_exit(speech, "last, ");
		say_exception(speech, finding->event);
	} else {
		say_exit(speech, "");
		say_exception(speech, finding->event);
		if (finding->count > 1)
			say(speech, "%s of the service failed before it",
			    plural_words(finding->count - 1, "other process").text);
		if (finding->restarts)
			say(speech, "the service was restarted %s",
			    times_words(finding->restarts).text);
	}
	if (finding->period_ns)
		say(speech, "its memory went from %s to %s in the %s before",
		    bytes_words((double)finding->earlier).text,
		    bytes_words((double)finding->latest).text, TIME(finding->period_ns));
	say_last_census(speech, finding->event);
	if (!has_failed)
		say(speech, "status 0 can hide a crash, as it does under pm2: look in its log");
}

static void word_process_ended(struct speech *speech, const struct finding *finding)
{
	say_exit(speech, "");
	if (finding->count > 1)
		say(speech, "%s of the service ended before it, and none failed",
		    plural_words(finding->count - 1, "other process").text);
	if (finding->restarts)
		say(speech, "the service was restarted %s", times_words(finding->restarts).text);
}

static struct words length_words(const struct event *event)
{
	const struct stall *stall = event->stall;
	bool is_cut = stall->began_before_attach || stall->ongoing || stall->end_unseen;

	return words_of("%s%s", is_cut ? "at least " : "", TIME(event->duration_ns));
}

/* "3 requests and 10 WebSocket messages" */
static struct words victims_words(const struct event *event)
{
	uint64_t messages = MAX(event_number(event, STALL_MESSAGES, FIELD_INTEGER), 0);
	uint64_t requests =
		event->stall->delayed_count - MIN(messages, event->stall->delayed_count);

	return words_of("%s%s%s", requests ? plural_words(requests, "request").text : "",
			requests && messages ? " and " : "",
			messages ? plural_words(messages, "WebSocket message").text : "");
}

static void say_victims(struct speech *speech, const struct finding *finding)
{
	const struct stall *stall = finding->event->stall;
	uint64_t others = finding->delayed - stall->delayed_count;
	int64_t unread = event_number(finding->event, STALL_UNANSWERED, FIELD_INTEGER);
	struct words wait = { "" }, rest = { "" };

	if (stall->listed_count)
		wait = words_of(", by up to %s", TIME(stall->delayed[0].queue_ns));
	if (others)
		rest = words_of("; the other stalls delayed %s", count_words(others).text);
	if (stall->delayed_count)
		say(speech, "it delayed %s%s%s", victims_words(finding->event).text, wait.text,
		    rest.text);
	else if (others)
		say(speech, "the other stalls delayed %s", plural_words(others, "request").text);
	if (unread > 0)
		say(speech, "%s of them %s never answered: Node then closed the connection as idle",
		    count_words(unread).text, unread > 1 ? "were" : "was");
}

static void say_if_starved(struct speech *speech, const struct finding *finding)
{
	const struct event *event = finding->event;

	if (share_of(stall_part(event, STALL_STARVED), event->duration_ns) < NOTABLE_STARVED_SHARE)
		return;
	if (finding->quota_cores > 0)
		say(speech, "it waited for a CPU because it had used up its quota of %s",
		    cores_words(finding->quota_cores).text);
	else
		say(speech, "it waited for a CPU while other work had them");
}

static void word_stopped(struct speech *speech, const struct finding *finding)
{
	say(speech, "Process stopped %s, %s in all%s%s", times_words(finding->count).text,
	    TIME(finding->total_ns), of_period(finding).text,
	    finding->ongoing ? ", and is still stopped" : "");
	say(speech, "longest %s, by SIGSTOP, Ctrl-Z, a debugger or a frozen cgroup",
	    length_words(finding->event).text);
	say_victims(speech, finding);
	if (finding->ongoing)
		say(speech, "kill -CONT %u lets it go on; a paused container must be unpaused",
		    finding->subject.pid);
}

static void word_stall(struct speech *speech, const struct finding *finding)
{
	const struct stacks *stacks = &speech->recording->stacks;
	struct words split = split_words(finding->event);

	say(speech, "Event loop%s blocked %s, %s in all%s%s", of_thread(finding).text,
	    times_words(finding->count).text, TIME(finding->total_ns), of_period(finding).text,
	    finding->ongoing ? ", and is still blocked" : "");
	say(speech, "longest %s, %s", length_words(finding->event).text,
	    stall_words(stacks, finding->event).text);
	if (*split.text)
		say(speech, "of that, %s", split.text);
	say_victims(speech, finding);
	if (finding->ongoing && finding->ongoing != finding->event)
		say(speech, "now %s", stall_words(stacks, finding->ongoing).text);
	array_for_each(other, finding->others)
		if (other->count)
			say(speech, "also %s, %s%s, %s", times_words(other->count).text,
			    TIME(other->total_ns), other->count > 1 ? " in all" : "",
			    stall_is_caused_by_code(other->longest)
				    ? stall_words(stacks, other->longest).text
				    : cause_words(stall_leading_cause(other->longest)).text);
	say_if_starved(speech, finding);
}

static void word_saturated(struct speech *speech, const struct finding *finding)
{
	if (finding->total_ns)
		say(speech, "Event loop%s saturated %s, %s in all", of_thread(finding).text,
		    times_words(finding->count).text, TIME(finding->total_ns));
	else
		say(speech, "Event loop%s saturated: busy %s of the time", of_thread(finding).text,
		    PERCENT(finding->share));
	if (finding->count) {
		say(speech,
		    "many short callbacks ran back to back, for up to %s; no one function is to blame",
		    TIME(finding->longest_ns));
		say_if_starved(speech, finding);
	}
	if (finding->has_queue && finding->quota_cores <= 0)
		say(speech,
		    "requests have to queue: make the hottest functions cheaper, or add processes");
}

static void word_gc(struct speech *speech, const struct finding *finding)
{
	if (finding->subject.pid)
		say(speech, "Garbage collection took %s of the time%s", PERCENT(finding->share),
		    of_thread(finding).text);
	else
		say(speech, "Garbage collection took %s of the time of the average thread",
		    PERCENT(finding->share));
	say(speech, "pauses of %s in all, in %s", TIME(finding->total_ns),
	    TIME(finding->period_ns));
	if (!finding->profile)
		say(speech, "-e alloc shows who makes the garbage");
}

static struct words time_left_words(const struct finding *finding)
{
	if (!finding->limit)
		return (struct words){ "" };
	return words_of(", and %s in about %s",
			strcmp(finding->limit, "cgroup") == 0  ? "its cgroup will be full"
			: strcmp(finding->reason, "heap") == 0 ? "will be full"
							       : "its heap will be full",
			TIME(finding->left_ns));
}

static void word_memory_growth(struct speech *speech, const struct finding *finding)
{
	bool is_heap = strcmp(finding->reason, "heap") == 0;
	double a_minute = 60.0 * (double)finding->bytes_per_second;
	bool is_slow = a_minute < 1e6;

	say(speech, "%s %s leaking: %s %s%s %s %s %s%s", name_process(speech).text,
	    finding->has_ended ? "was" : "is", *of_thread(finding).text ? "the" : "its",
	    is_heap ? "heap" : "buffers", of_thread(finding).text,
	    finding->has_ended ? "grew"
	    : is_heap	       ? "grows"
			       : "grow",
	    bytes_words(is_slow ? 60 * a_minute : a_minute).text, is_slow ? "an hour" : "a minute",
	    time_left_words(finding).text);
	if (finding->event) {
		say(speech, "%s", census_class_words(finding->event).text);
		say(speech, "%s", census_holder_words(finding->event).text);
	}
	say(speech, "what is alive went from %s to %s in %s%s%s",
	    bytes_words((double)finding->earlier).text, bytes_words((double)finding->latest).text,
	    TIME(finding->period_ns), finding->limit ? "; the limit is " : "",
	    finding->limit ? bytes_words((double)finding->limit_bytes).text : "");
	if (!finding->event && !finding->has_ended)
		say(speech, "sudo nodeprof heap -p %u -d 1m shows what grows, and who holds it",
		    finding->subject.pid);
}

static void word_cpu_throttled(struct speech *speech, const struct finding *finding)
{
	say(speech, "Throttled by its cgroup's quota of %s, in %s of the quota's periods",
	    cores_words(finding->quota_cores).text, PERCENT(finding->share));
	if (finding->total_ns)
		say(speech, "its main thread waited for a CPU for %s of %s",
		    TIME(finding->total_ns), TIME(finding->period_ns));
	say(speech,
	    "raise the limit (CPUQuota=, --cpus, limits.cpu), or make the hottest functions cheaper");
}

static void word_busy_host(struct speech *speech, const struct finding *finding)
{
	say(speech, "The host is busy: the main thread waited for a CPU for %s%s",
	    TIME(finding->total_ns), of_period(finding).text);
	say(speech, "other threads or processes had the CPUs that it may use: top -H shows which");
}

static void word_descriptors(struct speech *speech, const struct finding *finding)
{
	say(speech, "Running out of file descriptors: %s of %s %s open",
	    count_words(finding->count).text, count_words(finding->out_of).text,
	    finding->count > finding->latest ? "were" : "are");
	if (finding->period_ns && finding->earlier != finding->latest)
		say(speech, "they went from %s to %s in %s", count_words(finding->earlier).text,
		    count_words(finding->latest).text, TIME(finding->period_ns));
	say(speech,
	    "at the limit it can accept and open nothing (EMFILE); ls -l /proc/%u/fd shows what they are",
	    finding->subject.pid);
}

static void word_output_backlog(struct speech *speech, const struct finding *finding)
{
	say(speech, "Its output is backing up: the pipe behind %s was full for %s%s",
	    safe_words(finding->stream).text, TIME(finding->total_ns), of_period(finding).text);
	say(speech,
	    "what it writes waits in memory or blocks it: look at the program that reads it");
}

static void say_errors(struct speech *speech, const struct finding *finding)
{
	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++)
		say(speech, "%s%s (%s)",
		    finding->is_circumstantial ? "as often, outside any request: " : "",
		    error_site_words(&speech->recording->stacks, site).text,
		    times_words(site->weight).text);
}

static void word_failed_requests(struct speech *speech, const struct finding *finding)
{
	say(speech, "%s failed %s of %s, %swith %s",
	    finding->rpc_method ? safe_words(finding->rpc_method).text
				: route_words(finding->method, finding->route).text,
	    count_words(finding->count).text, plural_words(finding->out_of, "time").text,
	    finding->has_other_statuses ? "most often " : "", safe_words(finding->status).text);
	say_errors(speech, finding);
}

static void say_where_stuck(struct speech *speech, const struct finding *finding)
{
	if (finding->site_count)
		say(speech, "a look at its heap found %s stuck %s",
		    plural_words(finding->sites->weight, "call").text,
		    wait_site_words(&speech->recording->stacks, finding->sites).text);
}

static void word_unanswered_requests(struct speech *speech, const struct finding *finding)
{
	struct words route = route_words(finding->method, finding->route);

	if (finding->waiting) {
		say(speech, "%s has %s still waiting for an answer, for up to %s", route.text,
		    plural_words(finding->waiting, "request").text, TIME(finding->longest_ns));
		say_where_stuck(speech, finding);
		say(speech,
		    "sudo nodeprof dump -p %u shows where; --held marks a route that is meant to wait",
		    finding->subject.pid);
	} else if (!strcmp(finding->method, OVERFLOW_LABEL) &&
		   !strcmp(finding->route, OVERFLOW_LABEL)) {
		say(speech, "%s of %s were never answered: they were reset before Node read them",
		    count_words(finding->count).text,
		    plural_words(MAX(finding->service_count, finding->count), "request").text);
		say(speech, "a stall that outlasts the server's keepAliveTimeout does that");
	} else {
		say(speech, "%s was never answered %s of %s", route.text,
		    count_words(finding->count).text, plural_words(finding->out_of, "time").text);
		say_where_stuck(speech, finding);
		say(speech,
		    "that is %s of the service's %s: the client gave up, or the connection was closed",
		    count_words(finding->count).text,
		    plural_words(MAX(finding->service_count, finding->out_of), "request").text);
	}
}

static const char *meaning_of_error(const char *code)
{
	static const char *const meanings[][2] = {
		{ "ECONNREFUSED", "nothing is listening there" },
		{ "ECONNRESET", "the peer closed the connection before it had answered" },
		{ "ECANCELED", "the caller gave up on it, as at a timeout" },
		{ "ETIMEDOUT", "the network carried no answer" },
		{ "ENOTFOUND", "its name does not resolve" },
		{ "EAI_AGAIN", "the name server does not answer" },
		/* PostgreSQL's, MySQL's and MongoDB's codes have no number in common here. */
		{ "22012", "division by zero" },
		{ "23502", "a column that must have a value has none" },
		{ "23503", "a foreign key is violated" },
		{ "23505", "a duplicate key" },
		{ "25P02", "an earlier statement of its transaction had failed" },
		{ "40001", "a conflict with another transaction" },
		{ "40P01", "a deadlock" },
		{ "42501", "permission denied" },
		{ "42601", "a syntax error" },
		{ "42703", "no such column" },
		{ "42P01", "no such table" },
		{ "57014", "it was cancelled, as at statement_timeout" },
		{ "1054", "no such column" },
		{ "1062", "a duplicate key" },
		{ "1064", "a syntax error" },
		{ "1146", "no such table" },
		{ "1205", "it waited too long for a lock" },
		{ "1213", "a deadlock" },
		{ "11000", "a duplicate key" },
	};

	array_for_each(meaning, meanings)
		if (code && strcmp(code, (*meaning)[0]) == 0)
			return (*meaning)[1];
	return NULL;
}

/* "postgresql db.internal:5432" */
static struct words server_words(const struct finding *finding)
{
	return words_of("%s %s", finding->db_system,
			peer_words(finding->address, finding->port).text);
}

static void say_statement(struct speech *speech, const struct finding *finding)
{
	say(speech, "%s   (%s%s)", words_of("%s", finding->statement).text,
	    server_words(finding).text,
	    finding->mean_ns ? words_of(", %s each", TIME(finding->mean_ns)).text : "");
}

static struct words await_words(const struct speech *speech, uint32_t stack)
{
	return wait_site_words(&speech->recording->stacks, &(struct site){ "", stack });
}

static void say_asker(struct speech *speech, const struct finding *finding)
{
	if (finding->route)
		say(speech, "%s awaits it %s", route_words(finding->method, finding->route).text,
		    await_words(speech, finding->stack).text);
	else if (finding->stack != STACK_EMPTY)
		say(speech, "it is awaited %s", await_words(speech, finding->stack).text);
}

static void word_failed_statement(struct speech *speech, const struct finding *finding)
{
	const char *meaning = meaning_of_error(finding->error_type);

	say(speech, "A statement failed %s of %s, %swith %s%s%s", count_words(finding->count).text,
	    plural_words(finding->out_of, "time").text,
	    finding->has_other_statuses ? "most often " : "", safe_words(finding->error_type).text,
	    meaning ? ": " : "", meaning ?: "");
	say_statement(speech, finding);
	say_asker(speech, finding);
}

static void word_repeated_calls(struct speech *speech, const struct finding *finding)
{
	say(speech, "%s repeats a statement: about %s a request (N+1)",
	    route_words(finding->method, finding->route).text,
	    plural_words(finding->calls_per_request, "call").text);
	say_statement(speech, finding);
	if (finding->stack != STACK_EMPTY)
		say(speech, "it is awaited %s", await_words(speech, finding->stack).text);
	say(speech, "one call for all of them would do: a join, a list of keys or a pipeline");
}

static void word_failed_calls(struct speech *speech, const struct finding *finding)
{
	const char *meaning = meaning_of_error(finding->error_type);

	if (finding->statement) {
		word_failed_statement(speech, finding);
		return;
	}
	say(speech, "Calls to %s failed %s of %s, %swith %s",
	    finding->rpc_method ? safe_words(finding->rpc_method).text
				: peer_words(finding->address, finding->port).text,
	    count_words(finding->count).text, plural_words(finding->out_of, "time").text,
	    finding->has_other_statuses ? "most often " : "",
	    safe_words(finding->error_type ?: finding->status).text);
	if (meaning)
		say(speech, "%s", meaning);
}

static void say_slow(struct speech *speech, struct words name, const char *counted)
{
	const struct finding *finding = speech->finding;

	say(speech, "%s is slow: p50 %s, p99 %s (%s)", name.text, TIME(finding->p50_ns),
	    TIME(finding->p99_ns), plural_words(finding->count, counted).text);
}

/* Where a slow route's time went. */
static void say_account(struct speech *speech, const struct finding *finding)
{
	double elsewhere = finding->awaited_share;

	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++) {
		if (site == finding->sites && finding->statement) {
			say(speech, "%s of it waits %s, for %s a request to", PERCENT(site->share),
			    await_words(speech, site->stack).text,
			    plural_words(finding->calls_per_request, "call").text);
			say_statement(speech, finding);
		} else {
			say(speech, "%s of it waits %s", PERCENT(site->share),
			    wait_site_words(&speech->recording->stacks, site).text);
		}
		elsewhere -= site->share;
	}

	const struct {
		double share;
		const char *words;
	} parts[] = {
		{ elsewhere, "waits at other lines" },
		{ finding->cpu_share, "is its own CPU time" },
		{ finding->queued_share < NOTABLE_QUEUED_SHARE ? finding->queued_share : 0,
		  "is queued until Node reads it" },
		{ finding->unexplained_share, "is unexplained" },
	};
	struct words rest = { "" };

	array_for_each(part, parts)
		if (part->share >= NOTABLE_PART)
			rest = words_of("%s%s%s%s %s", rest.text, *rest.text ? ", " : "",
					PERCENT(part->share), *rest.text ? "" : " of it",
					part->words);
	if (*rest.text)
		say(speech, "%s", rest.text);
}

static void word_slow_await(struct speech *speech, const struct finding *finding)
{
	say(speech, "One await takes %s of the time of %s, %s in all", PERCENT(finding->share),
	    route_words(finding->method, finding->route).text, TIME(finding->total_ns));
	say(speech, "it waits %s",
	    wait_site_words(&speech->recording->stacks, finding->sites).text);
	if (strcmp(finding->reason, WAITED_FOR_REQUEST) == 0)
		say(speech,
		    "that is an exhausted connection pool, a lock or a queue: make it larger, or hold it for less time");
}

static void word_slow_route(struct speech *speech, const struct finding *finding)
{
	say_slow(speech, route_words(finding->method, finding->route), "request");
	say_account(speech, finding);
	if (finding->queued_share >= NOTABLE_QUEUED_SHARE)
		say(speech, "%s of it is spent waiting for the event loop to read the request",
		    PERCENT(finding->queued_share));
}

static void word_slow_call(struct speech *speech, const struct finding *finding)
{
	if (finding->statement) {
		say_slow(speech, words_of("A statement"), "call");
		say_statement(speech, finding);
		say_asker(speech, finding);
		return;
	}
	say_slow(speech, words_of("The peer %s", peer_words(finding->address, finding->port).text),
		 "wait");
}

static void word_pool_starved(struct speech *speech, const struct finding *finding)
{
	/* Only the `pool` event knows the jobs. */
	if (finding->count) {
		say(speech, "Thread pool starved: work waited %s in all, and ran for %s",
		    TIME(finding->total_ns), TIME(finding->ran_ns));
		say(speech, "%s waited for a thread: p50 %s, p99 %s",
		    plural_words(finding->count, "job").text, TIME(finding->p50_ns),
		    TIME(finding->p99_ns));
	} else {
		say(speech, "Thread pool starved: work was waiting for a thread for %s%s",
		    TIME(finding->total_ns), of_period(finding).text);
		say(speech, "-e +pool shows who gives it the work");
	}
	say(speech,
	    "files, DNS, crypto and zlib share the pool: raise UV_THREADPOOL_SIZE, or give it less work");
}

static void word_repeated_deopts(struct speech *speech, const struct finding *finding)
{
	struct frame frame = stacks_frame(&speech->recording->stacks, finding->stack);

	say(speech, "%s was deoptimised again and again: %s", frame_words(&frame).text,
	    times_words(finding->count).text);
	if (finding->reason)
		say(speech, "last reason: %s", safe_words(finding->reason).text);
}

static void word_startup(struct speech *speech, const struct finding *finding)
{
	uint64_t held_ns = event_number(finding->event, STARTUP_HELD, FIELD_DURATION);
	struct words longest = { "" };
	struct startup_parts parts;

	say(speech, "Start-up took %s, until it listened on %s", TIME(finding->total_ns),
	    startup_socket_words(finding->event).text);
	if (!summarize_startup(speech->recording, finding->event, &parts))
		for (size_t i = 0; i < MIN(parts.events.count, MAX_STARTUP_PARTS); i++)
			longest = words_of("%s%s%s %s", longest.text, i ? "; " : "",
					   startup_part_words(parts.events.items[i]).text,
					   TIME(parts.events.items[i]->duration_ns));
	if (*longest.text)
		say(speech, "longest: %s", longest.text);
	if (held_ns >= MILLISECOND)
		say(speech, "not counted: %s for which nodeprof held it, to put its probes on",
		    TIME(held_ns));
	vec_free(&parts.events);
}

static void word_hot_function(struct speech *speech, const struct finding *finding)
{
	say(speech, "%s of %s time is in %s", PERCENT(finding->share),
	    strcmp(finding->profile, "cpu") == 0 ? "CPU" : "busy wall-clock",
	    place_words(&speech->recording->stacks, finding->stack).text);
}

static struct words doctor_words(const struct finding *finding)
{
	if (finding->subject.pid)
		return words_of("sudo nodeprof doctor -p %u", finding->subject.pid);
	return words_of("sudo nodeprof doctor -p PID");
}

static void word_not_measured(struct speech *speech, const struct finding *finding)
{
	switch (finding->blind_spot) {
	case BLIND_TO_GAPS:
		say(speech, "Not measured: no process was watched for %s%s",
		    TIME(finding->total_ns), of_period(finding).text);
		say(speech, "the other findings and all rates are of the time that was watched");
		break;
	case BLIND_TO_SEGMENTS:
		say(speech, "Not measured: %s of history %s",
		    plural_words(finding->count, "segment").text,
		    finding->loss == LOSS_DROPPED ? "could not be written" : "could not be read");
		say(speech, finding->loss == LOSS_DROPPED
				    ? "the disk was full or too slow: check the state directory"
				    : "they are damaged, or were written by a later nodeprof");
		break;
	case BLIND_TO_EVENT:
		say(speech, "Not measured: %s, since its hook %s is down",
		    safe_words(finding->profile).text, safe_words(finding->hook).text);
		say(speech, "the notes say why, and %s gives the remedy",
		    doctor_words(finding).text);
		break;
	case BLIND_TO_NAMES:
		say(speech, "Not measured: %s of the stacks are in code that has no name",
		    PERCENT(finding->share));
		say(speech, "no function can be blamed: %s gives the cause and the remedy",
		    doctor_words(finding).text);
		break;
	case BLIND_TO_TRAFFIC:
		say(speech, "Not measured: %s of %s carried no HTTP that nodeprof could follow",
		    count_words(finding->count).text,
		    plural_words(finding->out_of, "accepted connection").text);
		say(speech, "their bytes are counted, but not their requests");
		break;
	case BLIND_TO_SAMPLES:
		if (finding->count)
			say(speech, "Not measured: %s of the samples were lost",
			    PERCENT(finding->share));
		else
			say(speech, "Not measured: it used %s of CPU time, but no sample was taken",
			    TIME(finding->total_ns));
		say(speech, "%s%s gives the cause", finding->count ? "lower -F; " : "",
		    doctor_words(finding).text);
		break;
	default:
		say(speech, "Not measured: no Node.js process was watched in this %s",
		    finding->period_ns ? TIME(finding->period_ns) : "recording");
		say(speech,
		    "check the target, or the range and the service; nodeprof list shows what runs now");
	}
}

static void word(const struct recording *recording, const struct finding *finding,
		 struct words prefix, struct finding_text *text)
{
#define RULE_WORDING(ID, name) [RULE_##ID] = word_##name,
	static void (*const wordings[RULE_COUNT])(struct speech *,
						  const struct finding *) = { RULES(RULE_WORDING) };

	text->count = 0;
	wordings[finding->rule](&(struct speech){ recording, finding, text, prefix }, finding);
}

void finding_word_alone(const struct recording *recording, const struct finding *finding,
			struct finding_text *text)
{
	const struct subject *subject = &finding->subject;
	struct words service = safe_words(subject->service ?: "node"), prefix = { "" };

	if (subject->pid)
		prefix = words_of("%s (pid %u): ", service.text, subject->pid);
	else if (subject->service)
		prefix = words_of("%s: ", service.text);
	word(recording, finding, prefix, text);
}

void finding_word(const struct recording *recording, const struct finding *finding,
		  struct finding_text *text)
{
	if (recording->processes.count > 1)
		finding_word_alone(recording, finding, text);
	else
		word(recording, finding, (struct words){ "" }, text);
}
