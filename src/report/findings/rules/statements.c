/* Statements that are slow, fail, or are repeated within a request; and who awaits them. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/db_marks.h"
#include "model/wait_cause.h"
#include "report/findings/rules/outcomes.h"
#include "report/findings/rules/rules.h"
#include "report/statements.h"

/* Of each rule, for one service. A server that is in trouble slows or fails every statement. */
#define MAX_STATEMENT_FINDINGS 5
/* An estimate of a route's calls counts only if requests were seen to make this many. */
#define LEAST_SEEN_CALLS 3

#define BY_STATEMENT LABEL_DB_SYSTEM, LABEL_DB_OPERATION, LABEL_DB_TEXT, LABEL_ADDRESS, LABEL_PORT

struct evidence {
	const struct inquiry *inquiry;
	statement_uses uses;
	struct latencies statements; /* with LABEL_HELD */
};

/* Each text is interned, so that its pointer is a key. */
struct statement_outcomes {
	struct statement_key {
		const char *service, *text, *address, *port;
	} key;
	struct answers answers;
};

static void name_statement(struct finding *finding, const struct latency *row)
{
	finding->db_system = series_label(&row->name, LABEL_DB_SYSTEM);
	finding->statement = series_label(&row->name, LABEL_DB_TEXT);
	finding->address = series_label(&row->name, LABEL_ADDRESS);
	finding->port = series_label(&row->name, LABEL_PORT);
}

/* Whether a sample's "GET /users/:id" is that. */
static bool is_route(const char *label, const char *method, const char *route)
{
	size_t length = strlen(method);

	return text_starts_with(label, method) && label[length] == ' ' &&
	       strcmp(label + length + 1, route) == 0;
}

/* A finding borrows its texts, so they are taken from the series of that route. */
static void name_route(const struct inquiry *inquiry, struct finding *finding, const char *label)
{
	for_each_series_of(METRIC_DB_ROUTE_CALLS, series, inquiry->metrics) {
		struct series_name name = metrics_name(inquiry->metrics, series);

		if (!is_route(label, series_label(&name, LABEL_METHOD),
			      series_label(&name, LABEL_ROUTE)))
			continue;
		finding->method = series_label(&name, LABEL_METHOD);
		finding->route = series_label(&name, LABEL_ROUTE);
		return;
	}
}

static uint64_t weight_for(enum rule rule, const struct statement_use *use)
{
	if (rule == RULE_FAILED_CALLS)
		return use->failed_weight;
	return rule == RULE_REPEATED_CALLS ? use->repeated_weight : use->weight;
}

/* Gives it the line, and unless it has one the route, that have most to do with what is wrong. */
static void name_asker(const struct evidence *evidence, struct finding *finding)
{
	const struct statement_use *most = NULL;

	vec_for_each(use, &evidence->uses)
		if ((use->stack != STACK_EMPTY || *use->route) &&
		    weight_for(finding->rule, use) > (most ? weight_for(finding->rule, most) : 0) &&
		    strcmp(use->statement, finding->statement) == 0 &&
		    strcmp(use->service, finding->subject.service) == 0 &&
		    (!finding->route || is_route(use->route, finding->method, finding->route)))
			most = use;
	if (!most)
		return;
	finding->profile = DB_PROFILE;
	finding->stack = most->stack;
	if (!finding->route)
		name_route(evidence->inquiry, finding, most->route);
}

static void add(const struct evidence *evidence, struct finding *finding)
{
	size_t count = 0;

	vec_for_each(other, &evidence->inquiry->findings->list)
		count += other->rule == finding->rule && other->statement &&
			 other->subject.service == finding->subject.service;
	if (count >= MAX_STATEMENT_FINDINGS)
		return;
	name_asker(evidence, finding);
	findings_add(evidence->inquiry->findings, finding);
}

static void judge_slowness(const struct evidence *evidence)
{
	vec_for_each(row, &evidence->statements.rows) {
		struct finding finding = slow_finding(RULE_SLOW_CALL, row, &evidence->statements);

		name_statement(&finding, row);
		if (row->p99_ns >= SLOW_STATEMENT && !series_is_held(&row->name))
			add(evidence, &finding);
	}
}

/* Connections that break are one finding about their peer. */
static bool is_known_of_peer(const struct inquiry *inquiry, const struct finding *finding)
{
	vec_for_each(other, &inquiry->findings->list)
		if (other->rule == RULE_FAILED_CALLS && !other->statement &&
		    other->subject.service == finding->subject.service &&
		    other->address == finding->address && other->port == finding->port &&
		    other->error_type == finding->error_type)
			return true;
	return false;
}

static void judge_outcomes(const struct evidence *evidence, const struct statement_outcomes *sum)
{
	const struct latency *commonest = sum->answers.commonest_failure;
	struct finding finding;

	if (!failure_finding(RULE_FAILED_CALLS, &sum->answers, &finding))
		return;
	name_statement(&finding, commonest);
	finding.error_type = series_label(&commonest->name, LABEL_ERROR_TYPE);
	if (!is_known_of_peer(evidence->inquiry, &finding))
		add(evidence, &finding);
}

static bool has_failed(const struct series_name *name)
{
	/* Closing its connection is how a wait for work is ended. */
	if (series_is_held(name) && strcmp(series_label(name, LABEL_ERROR_TYPE), "ECANCELED") == 0)
		return false;
	return db_call_has_failed(name);
}

static int compare_failures(const void *left, const void *right)
{
	const struct statement_outcomes *a = left, *b = right;

	return COMPARE(b->answers.failed, a->answers.failed) ?: strcmp(a->key.text, b->key.text);
}

static void judge_failures(const struct evidence *evidence)
{
	const struct inquiry *inquiry = evidence->inquiry;
	struct table sums = TABLE_OF(struct statement_outcomes, key);
	VEC(struct statement_outcomes) failing = { 0 };
	struct latencies outcomes;

	inquiry_latencies(inquiry, METRIC_DB_STATEMENT,
			  BY(BY_STATEMENT, LABEL_ERROR_TYPE, LABEL_HELD), &outcomes);
	vec_for_each(row, &outcomes.rows) {
		struct statement_key key = { row->name.service,
					     series_label(&row->name, LABEL_DB_TEXT),
					     series_label(&row->name, LABEL_ADDRESS),
					     series_label(&row->name, LABEL_PORT) };
		struct statement_outcomes *sum = table_get(&sums, &key);

		if (sum)
			answers_add(&sum->answers, row, has_failed(&row->name));
		else
			inquiry->findings->out_of_memory = true;
	}
	table_for_each(const struct statement_outcomes, sum, &sums)
		if (sum->answers.failed && !vec_push(&failing, *sum))
			inquiry->findings->out_of_memory = true;
	vec_sort(&failing, compare_failures);
	vec_for_each(sum, &failing)
		judge_outcomes(evidence, sum);
	vec_free(&failing);
	table_free(&sums);
	vec_free(&outcomes.rows);
}

/* Of the server that took most of its time. */
static const struct latency *find_statement(const struct evidence *evidence, const char *service,
					    const char *text)
{
	vec_for_each(row, &evidence->statements.rows)
		if (row->name.service == service && !series_is_held(&row->name) &&
		    strcmp(series_label(&row->name, LABEL_DB_TEXT), text) == 0)
			return row;
	return NULL;
}

/* For a finding that has its route. */
static struct call_rate name_calls(const struct evidence *evidence, struct finding *finding,
				   const struct latency *row)
{
	struct call_rate rate;

	name_statement(finding, row);
	rate = calls_per_request(evidence->inquiry->metrics, finding->subject.service,
				 finding->method, finding->route, finding->statement);
	finding->calls_per_request = llround(rate.repeats > 0 ? fmax(rate.seen, rate.mean) : 1);
	finding->mean_ns = row->sum_ns / row->count;
	return rate;
}

/* These fetch the next batch of one result, or go with other statements. */
static bool is_meant_to_repeat(const struct latency *row)
{
	static const char *const operations[] = {
		"FETCH", "getMore", "SCAN",  "HSCAN",	  "SSCAN",   "ZSCAN", "BEGIN",
		"START", "COMMIT",  "MULTI", "SAVEPOINT", "RELEASE", "EXEC",  OVERFLOW_LABEL,
	};

	array_for_each(operation, operations)
		if (strcmp(series_label(&row->name, LABEL_DB_OPERATION), *operation) == 0)
			return true;
	return false;
}

static void judge_repeats(const struct evidence *evidence, const struct series *series)
{
	struct series_name name = metrics_name(evidence->inquiry->metrics, series);
	struct finding finding = { RULE_REPEATED_CALLS,
				   SEVERITY_WARNING,
				   FAILED_SHARE,
				   { name.service },
				   .method = series_label(&name, LABEL_METHOD),
				   .route = series_label(&name, LABEL_ROUTE) };
	const struct latency *row;
	struct call_rate rate;

	if (series->value < REPEATED_CALLS - 1)
		return;
	row = find_statement(evidence, name.service, series_label(&name, LABEL_DB_TEXT));
	if (!row || is_meant_to_repeat(row))
		return;
	rate = name_calls(evidence, &finding, row);
	finding.count = finding.calls_per_request;
	if (rate.seen >= LEAST_SEEN_CALLS && finding.calls_per_request >= REPEATED_CALLS)
		add(evidence, &finding);
}

/* Says which statement a slow route's first line waits for. */
static void explain_wait(const struct evidence *evidence, struct finding *finding)
{
	const struct stacks *stacks = &evidence->inquiry->recording->stacks;

	if (finding->rule != RULE_SLOW_ROUTE || !finding->site_count ||
	    strcmp(finding->sites->marker, WAITED_FOR_SOCKET) != 0)
		return;
	vec_for_each(use, &evidence->uses) {
		const struct latency *row;

		if (strcmp(use->service, finding->subject.service) != 0 ||
		    !is_route(use->route, finding->method, finding->route) ||
		    !is_same_line(stacks, use->stack, finding->sites->stack))
			continue;
		row = find_statement(evidence, finding->subject.service, use->statement);
		if (row)
			name_calls(evidence, finding, row);
		return;
	}
}

void judge_statements(const struct inquiry *inquiry)
{
	struct evidence evidence = { inquiry };

	inquiry_latencies(inquiry, METRIC_DB_STATEMENT, BY(BY_STATEMENT, LABEL_HELD),
			  &evidence.statements);
	if (summarize_statement_uses(inquiry->recording, &evidence.uses))
		inquiry->findings->out_of_memory = true;
	vec_for_each(finding, &inquiry->findings->list)
		explain_wait(&evidence, finding);
	judge_slowness(&evidence);
	judge_failures(&evidence);
	for_each_series_of(METRIC_DB_ROUTE_REPEATS, series, inquiry->metrics)
		judge_repeats(&evidence, series);
	vec_free(&evidence.uses);
	vec_free(&evidence.statements.rows);
}
