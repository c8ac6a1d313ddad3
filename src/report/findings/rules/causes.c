/* Adds to the findings about a route the lines that explain them. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "report/findings/rules/rules.h"

#define MAX_ROUTE_LABEL 1024
/* Of a route's failures, the least that a line must account for. */
#define LEAST_ERROR_SHARE 0.1
/* Counts of errors are sampled, and a few requests are always in flight. */
#define COUNT_TOLERANCE 0.25
/* Of a slow route's time: the least for which a line is listed, and is a finding by itself. */
#define LEAST_WAIT_SHARE 0.05
#define SLOW_AWAIT_SHARE 0.5
/* Windows must have seen about one request's worth of a route's time. */
#define LEAST_WATCHED_REQUESTS 0.5
#define FULL_POOL_SHARE 0.1
#define SHORTEST_FULL_POOL (250 * MILLISECOND)

static void find_sites(const struct inquiry *inquiry, const struct site_query *query,
		       site_list *sites)
{
	if (summarize_sites(inquiry->recording, query, sites))
		inquiry->findings->out_of_memory = true;
}

static void add_site(struct finding *finding, const struct site *site)
{
	if (finding->site_count < MAX_FINDING_SITES)
		finding->sites[finding->site_count++] = *site;
}

static bool is_about_as_many(const struct site *site, const struct finding *finding)
{
	return fabs((double)site->weight - (double)finding->count) <=
	       COUNT_TOLERANCE * (double)finding->count;
}

/*
 * Which error failed which request is not seen, so counts decide. A line that makes errors far more
 * often than the route fails has them caught.
 */
static void choose_errors(struct finding *finding, const site_list *sites)
{
	double failures = (double)finding->count;

	vec_for_each(site, sites)
		if ((double)site->weight <= (1 + COUNT_TOLERANCE) * failures &&
		    (double)site->weight >= LEAST_ERROR_SHARE * failures)
			add_site(finding, site);
}

static void explain_failures(const struct inquiry *inquiry, struct finding *finding,
			     const char *route)
{
	struct site_query query = { "error", finding->subject.service, route };
	site_list sites;

	find_sites(inquiry, &query, &sites);
	choose_errors(finding, &sites);
	vec_free(&sites);
	/* A database's driver makes its errors in a socket's callback, where no request is known.
	 */
	if (!finding->site_count && finding->count >= HANDFUL) {
		query.route = "";
		find_sites(inquiry, &query, &sites);
		vec_for_each(site, &sites)
			if (is_about_as_many(site, finding))
				add_site(finding, site);
		vec_free(&sites);
		finding->is_circumstantial = finding->site_count;
	}
	if (finding->site_count && !finding->is_circumstantial) {
		finding->error_type = finding->sites->marker;
		finding->stack = finding->sites->stack;
	}
}

static double route_seconds(const struct inquiry *inquiry, enum metric_id metric,
			    const struct finding *finding)
{
	const struct series *series =
		metrics_find(inquiry->metrics, SERIES(metric, finding->subject.service,
						      finding->method, finding->route));

	return series ? series->value : 0;
}

/*
 * Waits are shares of the request time that windows saw. A request's first wait also holds its
 * queueing and its handler's start, so together they get no more than those leave.
 */
static void account_for_waits(const struct inquiry *inquiry, struct finding *finding,
			      const char *route, double watched_seconds)
{
	double rest = fmax(1 - finding->queued_share - finding->cpu_share, 0), whole = 0, scale;
	site_list sites;

	find_sites(inquiry, &(struct site_query){ "await", finding->subject.service, route, true },
		   &sites);
	vec_for_each(site, &sites)
		whole += site->share = to_seconds(site->weight * MICROSECOND) / watched_seconds;
	scale = whole > rest ? rest / whole : 1;
	vec_for_each(site, &sites) {
		site->share *= scale;
		if (site->share >= LEAST_WAIT_SHARE)
			add_site(finding, site);
	}
	finding->awaited_share = whole * scale;
	finding->unexplained_share = rest - finding->awaited_share;
	if (finding->site_count)
		finding->stack = finding->sites->stack;
	vec_free(&sites);
}

static void explain_slowness(const struct inquiry *inquiry, struct finding *finding,
			     const char *route)
{
	double seconds = to_seconds(MAX(finding->total_ns, 1));
	double watched = route_seconds(inquiry, METRIC_AWAIT_WATCHED, finding);

	finding->queued_share =
		fmin(route_seconds(inquiry, METRIC_ROUTE_QUEUE, finding) / seconds, 1);
	finding->cpu_share = fmin(route_seconds(inquiry, METRIC_ROUTE_CPU, finding) / seconds,
				  1 - finding->queued_share);
	if (watched * (double)finding->count >= LEAST_WATCHED_REQUESTS * seconds)
		account_for_waits(inquiry, finding, route, watched);
	/* A file from before routes had their CPU time says nothing of that. */
	else if (finding->cpu_share > 0)
		finding->unexplained_share = 1 - finding->queued_share - finding->cpu_share;
}

static bool has_text(const struct event *event, const char *name, const char *text)
{
	const struct field *field = event_field(event, name, FIELD_TEXT);

	return field && strcmp(field->text, text) == 0;
}

static bool is_stuck_in(const struct inquiry *inquiry, const struct event *event,
			const struct finding *finding)
{
	const struct subject *subject = &finding->subject;

	return strcmp(event->name, STUCK_EVENT) == 0 && has_text(event, "route", finding->route) &&
	       has_text(event, "method", finding->method) &&
	       (subject->pid ? event->pid == subject->pid
			     : subject_of_process(inquiry, event->pid).service == subject->service);
}

/* The largest group of the latest search that found any. */
static void explain_hang(const struct inquiry *inquiry, struct finding *finding)
{
	uint64_t searched_at = 0;

	vec_for_each(event, &inquiry->recording->events) {
		uint64_t count;

		if (!is_stuck_in(inquiry, event, finding))
			continue;
		count = event_number(event, "count", FIELD_INTEGER);
		if (event->time < searched_at ||
		    (event->time == searched_at && count <= finding->sites->weight))
			continue;
		searched_at = event->time;
		finding->sites[0] = (struct site){ "", event->stack, count };
		finding->site_count = 1;
		finding->stack = event->stack;
	}
}

static bool has_finding(const struct inquiry *inquiry, enum rule rule, const char *service)
{
	vec_for_each(finding, &inquiry->findings->list)
		if (finding->rule == rule && finding->subject.service == service)
			return true;
	return false;
}

/* Once for a service: the line that takes most of its slowest route. */
static void judge_wait(const struct inquiry *inquiry, struct finding route)
{
	const struct site *site = route.sites;

	if (route.rule == RULE_SLOW_ROUTE && route.site_count && site->share >= SLOW_AWAIT_SHARE &&
	    !has_finding(inquiry, RULE_SLOW_AWAIT, route.subject.service))
		findings_add(inquiry->findings,
			     &(struct finding){
				     RULE_SLOW_AWAIT,
				     SEVERITY_NOTICE,
				     site->share,
				     route.subject,
				     .method = route.method,
				     .route = route.route,
				     .reason = site->marker,
				     .total_ns = to_uint64(site->share * (double)route.total_ns),
				     .share = site->share,
				     .profile = "await",
				     .stack = site->stack,
				     .sites = { *site },
				     .site_count = 1,
			     });
}

/* A pool that is kept full is what a batch job wants, so it counts only beside a slow route. */
static void judge_thread_pool(const struct inquiry *inquiry, const struct series *series)
{
	struct finding finding = { RULE_POOL_STARVED, SEVERITY_WARNING,
				   .subject = subject_of_series(inquiry, series),
				   .total_ns = to_uint64(series->value * SECOND + 0.5) };

	finding.period_ns = watched_time(inquiry, &finding.subject);
	finding.weight = finding.share = MIN(share_of(finding.total_ns, finding.period_ns), 1);
	if (finding.total_ns >= SHORTEST_FULL_POOL && finding.share >= FULL_POOL_SHARE &&
	    has_finding(inquiry, RULE_SLOW_ROUTE, finding.subject.service) &&
	    !has_finding(inquiry, RULE_POOL_STARVED, finding.subject.service))
		findings_add(inquiry->findings, &finding);
}

void judge_causes(const struct inquiry *inquiry)
{
	vec_for_each(finding, &inquiry->findings->list) {
		char route[MAX_ROUTE_LABEL];

		if (finding->rpc_method)
			snprintf(route, sizeof(route), "POST /%s", finding->rpc_method);
		else if (finding->method && finding->route)
			snprintf(route, sizeof(route), "%s %s", finding->method, finding->route);
		else
			continue;
		if (finding->rule == RULE_FAILED_REQUESTS)
			explain_failures(inquiry, finding, route);
		else if (finding->rule == RULE_SLOW_ROUTE)
			explain_slowness(inquiry, finding, route);
		else if (finding->rule == RULE_UNANSWERED_REQUESTS)
			explain_hang(inquiry, finding);
	}
	/* These add to the list. Slow routes are in it by their time, most first. */
	for (size_t i = 0; i < inquiry->findings->list.count; i++)
		judge_wait(inquiry, inquiry->findings->list.items[i]);
	for_each_series_of(METRIC_THREAD_POOL_FULL, series, inquiry->metrics)
		judge_thread_pool(inquiry, series);
}
