#include "report/findings/findings.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/words.h"

/* Where each rule starts to speak. docs/reading-results.md lists them. */
#define HOT_FUNCTION_SHARE 0.2
#define HOT_FUNCTION_SAMPLES 20
#define GC_SHARE 0.1
#define CRITICAL_GC_SHARE 0.25
#define SLOW_ROUTE_P99 (250 * MILLISECOND)
#define SLOW_PEER_P99 (100 * MILLISECOND)
#define FAILED_REQUEST_SHARE 0.01
#define POOL_WAIT_P99 (10 * MILLISECOND)
#define REPEATED_DEOPTS 5
#define MAX_NAMED 3 /* routes, peers or functions that one rule names */

struct finding *findings_add(struct findings *findings, enum severity severity, double weight,
			     uint32_t stack)
{
	struct finding finding = { .severity = severity, .weight = weight, .stack = stack };

	if (vec_push(&findings->list, finding))
		return &findings->list.items[findings->list.count - 1];
	findings->out_of_memory = true;
	return NULL;
}

void finding_say(struct findings *findings, struct finding *finding, const char *format, ...)
{
	va_list arguments;

	if (!finding || finding->line_count == MAX_FINDING_LINES)
		return;
	va_start(arguments, format);
	if (vasprintf(&finding->lines[finding->line_count], format, arguments) < 0)
		findings->out_of_memory = true;
	else
		finding->line_count++;
	va_end(arguments);
}

static void find_hot_functions(const struct recording *recording, struct findings *findings)
{
	const struct stacks *stacks = &recording->stacks;
	int cpu = recording_find_profile(recording, "cpu");
	struct profile_summary summary;

	if (cpu < 0)
		return;
	if (summarize_profile(recording, cpu, &summary))
		findings->out_of_memory = true;
	vec_for_each(cost, &summary.functions) {
		double share = share_of(cost->self, summary.total);

		if (share < HOT_FUNCTION_SHARE || cost->self < HOT_FUNCTION_SAMPLES)
			break;
		if (stacks_function(stacks, cost->function)->kind == FRAME_JS)
			finding_say(
				findings,
				findings_add(findings, SEVERITY_NOTICE, share, cost->hottest_stack),
				"%s of CPU time is in %s", percent_words(share).text,
				place_words(stacks, cost->hottest_stack).text);
	}
	profile_summary_free(&summary);
}

static void find_gc_pressure(const struct recording *recording, struct findings *findings)
{
	struct latency pauses =
		total_latency(&recording->metrics, SERIES(METRIC_GC_DURATION, NULL));
	double share = share_of_time_in_gc(recording);
	struct finding *finding;

	if (share < GC_SHARE)
		return;
	finding = findings_add(findings,
			       share >= CRITICAL_GC_SHARE ? SEVERITY_CRITICAL : SEVERITY_WARNING,
			       share, STACK_EMPTY);
	finding_say(findings, finding, "Garbage collection took %s of the time",
		    percent_words(share).text);
	finding_say(findings, finding, "%s, %s in all, the longest %s",
		    plural_words(pauses.count, "pause").text, duration_text(pauses.sum_ns).text,
		    duration_text(pauses.max_ns).text);
	if (recording_find_profile(recording, "alloc") < 0)
		finding_say(findings, finding, "-e alloc shows who makes the garbage");
}

static int compare_p99(const void *left, const void *right)
{
	return COMPARE(((const struct latency *)right)->p99_ns,
		       ((const struct latency *)left)->p99_ns);
}

struct slowness {
	enum metric_id metric;
	uint64_t p99_ns;
	const char *noun, *counted;
	struct words (*name)(const char *first_label, const char *second_label);
};

static struct finding *find_slow(const struct recording *recording, struct findings *findings,
				 const struct slowness *rule)
{
	struct finding *finding = NULL;
	struct latencies latencies;
	size_t slow = 0;

	if (summarize_latencies(&recording->metrics, rule->metric, FIRST_LABELS(2), &latencies))
		findings->out_of_memory = true;
	vec_sort(&latencies.rows, compare_p99);
	vec_for_each(row, &latencies.rows)
		slow += row->p99_ns >= rule->p99_ns;
	if (slow)
		finding = findings_add(findings, SEVERITY_WARNING, GC_SHARE / 2, STACK_EMPTY);
	finding_say(findings, finding, "%s took over %s to answer at p99",
		    plural_words(slow, rule->noun).text, duration_text(rule->p99_ns).text);
	for (size_t i = 0; i < MIN(slow, MAX_NAMED); i++) {
		const struct latency *row = &latencies.rows.items[i];

		finding_say(findings, finding, "%s: p50 %s, p99 %s (%s)",
			    rule->name(row->labels[0], row->labels[1]).text,
			    duration_text(row->p50_ns).text, duration_text(row->p99_ns).text,
			    plural_words(row->count, rule->counted).text);
	}
	vec_free(&latencies.rows);
	return finding;
}

static void find_slow_routes(const struct recording *recording, struct findings *findings)
{
	static const struct slowness rule = { METRIC_HTTP_SERVER_DURATION, SLOW_ROUTE_P99, "route",
					      "request", route_words };
	const struct metrics *metrics = &recording->metrics;
	struct finding *finding = find_slow(recording, findings, &rule);
	double queued = share_of(total_latency(metrics, SERIES(METRIC_HTTP_QUEUE, NULL)).sum_ns,
				 total_latency(metrics, SERIES(rule.metric, NULL)).sum_ns);

	if (queued >= 0.5)
		finding_say(
			findings, finding,
			"%s of all request time was spent waiting for the event loop to read the request",
			percent_words(MIN(queued, 1)).text);
}

static void find_slow_peers(const struct recording *recording, struct findings *findings)
{
	static const struct slowness rule = { METRIC_PEER_WAIT, SLOW_PEER_P99, "peer", "wait",
					      peer_words };

	find_slow(recording, findings, &rule);
}

static void find_failed_requests(const struct recording *recording, struct findings *findings)
{
	const struct latency *worst = NULL;
	uint64_t failed = 0, all = 0;
	struct latencies latencies;

	if (summarize_latencies(&recording->metrics, METRIC_HTTP_SERVER_DURATION, FIRST_LABELS(3),
				&latencies))
		findings->out_of_memory = true;
	vec_for_each(row, &latencies.rows) {
		all += row->count;
		if (row->labels[2][0] != '5')
			continue;
		failed += row->count;
		if (!worst || row->count > worst->count)
			worst = row;
	}
	if (worst && share_of(failed, all) >= FAILED_REQUEST_SHARE) {
		struct finding *finding = findings_add(findings, SEVERITY_WARNING,
						       share_of(failed, all), STACK_EMPTY);

		finding_say(findings, finding, "%s of %s failed with a 5xx status (%s)",
			    count_words(failed).text, plural_words(all, "request").text,
			    percent_words(share_of(failed, all)).text);
		finding_say(findings, finding, "%s answered %s %s",
			    route_words(worst->labels[0], worst->labels[1]).text,
			    safe_words(worst->labels[2]).text, times_words(worst->count).text);
	}
	vec_free(&latencies.rows);
}

static struct latency pool_latency(const struct metrics *metrics, const char *phase)
{
	struct histogram sum = { 0 };

	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);

		if (name.metric == METRIC_EVENT_DURATION && strcmp(name.labels[0], "pool") == 0 &&
		    text_ends_with(name.labels[1], phase))
			histogram_merge(&sum, series->histogram);
	}
	return latency_of(&sum);
}

static void find_starved_pool(const struct recording *recording, struct findings *findings)
{
	struct latency wait = pool_latency(&recording->metrics, "wait");
	struct latency run = pool_latency(&recording->metrics, "run");
	struct finding *finding;

	if (wait.p99_ns < POOL_WAIT_P99 || wait.sum_ns < run.sum_ns / 2)
		return;
	finding = findings_add(findings, SEVERITY_WARNING,
			       share_of(wait.sum_ns, wait.sum_ns + run.sum_ns), STACK_EMPTY);
	finding_say(findings, finding, "Thread pool starved: work waited %s in all, and ran for %s",
		    duration_text(wait.sum_ns).text, duration_text(run.sum_ns).text);
	finding_say(findings, finding, "%s waited for a thread: p50 %s, p99 %s",
		    plural_words(wait.count, "job").text, duration_text(wait.p50_ns).text,
		    duration_text(wait.p99_ns).text);
	finding_say(
		findings, finding,
		"files, DNS, crypto and zlib share the pool: raise UV_THREADPOOL_SIZE, or give it less work");
}

static const struct field *field_named(const struct event *event, const char *name,
				       enum field_type type)
{
	for (uint32_t i = 0; i < event->field_count; i++)
		if (event->fields[i].type == type && strcmp(event->fields[i].name, name) == 0)
			return &event->fields[i];
	return NULL;
}

static const char *last_deopt_reason(const struct recording *recording, const char *function)
{
	for (size_t i = recording->events.count; i-- > 0;) {
		const struct event *event = &recording->events.items[i];
		const struct field *name = field_named(event, "function", FIELD_TEXT);
		const struct field *reason = field_named(event, "reason", FIELD_TEXT);

		if (name && reason && !strcmp(event->name, "deopt") &&
		    !strcmp(name->text, function))
			return reason->text;
	}
	return NULL;
}

static void find_repeated_deopts(const struct recording *recording, struct findings *findings)
{
	int profile = recording_find_profile(recording, "deopt");
	struct profile_summary summary;
	size_t named = 0;

	if (profile < 0)
		return;
	if (summarize_profile(recording, profile, &summary))
		findings->out_of_memory = true;
	vec_for_each(cost, &summary.functions) {
		if (cost->self < REPEATED_DEOPTS || named == MAX_NAMED)
			break;

		struct frame frame = stacks_frame(&recording->stacks, cost->hottest_stack);

		if (frame.kind != FRAME_JS)
			continue;

		const char *reason = last_deopt_reason(recording, frame.name);
		struct finding *finding =
			findings_add(findings, SEVERITY_WARNING, 0, cost->hottest_stack);

		named++;
		finding_say(findings, finding, "%s was deoptimised again and again: %s",
			    frame_words(&frame).text, times_words(cost->self).text);
		if (reason)
			finding_say(findings, finding, "last reason: %s", safe_words(reason).text);
	}
	profile_summary_free(&summary);
}

static void say_memory_trend(const struct metrics *metrics, struct findings *findings,
			     struct finding *finding, uint32_t pid)
{
	const struct point *first = NULL, *last = NULL;
	struct words label = words_of("%u", pid);

	table_for_each(const struct point, point, &metrics->timeline.points) {
		const struct series *series = table_at(&metrics->series, point->key.series);

		if (series->key.metric != METRIC_PROCESS_RESIDENT_MEMORY || point->value <= 0 ||
		    strcmp(metrics_name(metrics, series).labels[0], label.text) != 0)
			continue;
		if (!first || point->key.time < first->key.time)
			first = point;
		if (!last || point->key.time > last->key.time)
			last = point;
	}
	if (first != last)
		finding_say(findings, finding, "its memory went from %s to %s in the %s before",
			    bytes_words(first->value).text, bytes_words(last->value).text,
			    duration_text(last->key.time - first->key.time).text);
}

/* "" for an orderly end. */
static struct words death_words(const struct event *event)
{
	const struct field *killed = field_named(event, "out_of_memory", FIELD_BOOLEAN);
	const struct field *signal = field_named(event, "signal", FIELD_TEXT);
	const struct field *status = field_named(event, "status", FIELD_INTEGER);

	if (killed && killed->number)
		return words_of("ran out of memory and was killed");
	if (signal && strcmp(signal->text, "SIGTERM") != 0 && strcmp(signal->text, "SIGINT") != 0)
		return words_of("died of %s", signal->text);
	if (status && status->number)
		return words_of("exited with status %lld", (long long)status->number);
	return (struct words){ "" };
}

static void find_deaths(const struct recording *recording, struct findings *findings)
{
	const struct event *latest = NULL;
	struct finding *finding;
	uint64_t count = 0;

	vec_for_each(event, &recording->events) {
		if (strcmp(event->name, "exit") == 0 && *death_words(event).text) {
			latest = event;
			count++;
		}
	}
	if (!latest)
		return;

	const struct process *process = recording_find_process(recording, latest->pid);

	finding = findings_add(findings, SEVERITY_CRITICAL, INFINITY, STACK_EMPTY);
	finding_say(findings, finding, "%s %s at %s",
		    process_words(process ?: &(struct process){ latest->pid, "", "" }).text,
		    death_words(latest).text, timestamp_text(latest->time).text);
	say_memory_trend(&recording->metrics, findings, finding, latest->pid);
	if (count > 1)
		finding_say(findings, finding, "%s failed before it",
			    plural_words(count - 1, "other process").text);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->severity != b->severity)
		return COMPARE(b->severity, a->severity);
	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : strcmp(a->lines[0], b->lines[0]);
}

int findings_collect(const struct recording *recording, struct findings *findings)
{
	static void (*const rules[])(const struct recording *, struct findings *) = {
		find_deaths,	      find_loop_trouble, find_gc_pressure,
		find_slow_routes,     find_slow_peers,	 find_failed_requests,
		find_repeated_deopts, find_starved_pool, find_hot_functions,
	};

	*findings = (struct findings){ 0 };
	array_for_each(rule, rules)
		(*rule)(recording, findings);
	if (findings->out_of_memory)
		return -ENOMEM;
	vec_sort(&findings->list, compare_findings);
	return 0;
}

void findings_free(struct findings *findings)
{
	vec_for_each(finding, &findings->list)
		for (size_t i = 0; i < finding->line_count; i++)
			free(finding->lines[i]);
	vec_free(&findings->list);
}
