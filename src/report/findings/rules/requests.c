/* Routes that fail, get no answer or are slow. */
#include "report/findings/rules/outcomes.h"
#include "report/findings/rules/rules.h"
#include "report/words.h"

#define SLOW_ROUTE_P99 (250 * MILLISECOND)
/* Some clients always hang up: users leave pages, and phones lose their signal. */
#define UNANSWERED_SHARE 0.05
#define LEAST_UNANSWERED 3
#define HUNG_AFTER (30 * SECOND)

/* Each text is interned, so that its pointer is a key. */
struct route_outcomes {
	struct route_key {
		const char *service, *method, *route;
	} key;
	struct answers answers;
	uint64_t unanswered;
};

static struct route_key route_of(const struct series_name *name)
{
	return (struct route_key){ name->service, series_label(name, LABEL_METHOD),
				   series_label(name, LABEL_ROUTE) };
}

static void judge_statuses(const struct inquiry *inquiry, const struct route_outcomes *route)
{
	struct finding finding;

	if (!failure_finding(RULE_FAILED_REQUESTS, &route->answers, &finding))
		return;
	finding.method = route->key.method;
	finding.route = route->key.route;
	finding.status = series_label(&route->answers.commonest_failure->name, LABEL_STATUS);
	findings_add(inquiry->findings, &finding);
}

static void judge_unanswered(const struct inquiry *inquiry, const struct route_outcomes *route)
{
	uint64_t all = route->answers.count + route->unanswered;
	double share = share_of(route->unanswered, all);

	if (share >= UNANSWERED_SHARE && route->unanswered >= LEAST_UNANSWERED)
		findings_add(inquiry->findings,
			     &(struct finding){
				     RULE_UNANSWERED_REQUESTS,
				     severity_of_failures(route->unanswered, share),
				     share,
				     { route->key.service },
				     .method = route->key.method,
				     .route = route->key.route,
				     .count = route->unanswered,
				     .out_of = all,
				     .service_count = to_uint64(metrics_sum(
					     inquiry->metrics, SERIES(METRIC_HTTP_SERVER_REQUESTS,
								      route->key.service))),
				     .share = share,
			     });
}

static void count_unanswered(const struct inquiry *inquiry, struct table *routes)
{
	for_each_series_of(METRIC_HTTP_UNANSWERED, series, inquiry->metrics) {
		struct series_name name = metrics_name(inquiry->metrics, series);
		struct route_key key = route_of(&name);
		struct route_outcomes *route = table_get(routes, &key);

		if (!route)
			inquiry->findings->out_of_memory = true;
		else if (!series_is_held(&name))
			route->unanswered += to_uint64(series->value);
	}
}

/* Those that were still waiting at the end. Any other was answered or given up in the end. */
static void judge_waiting(const struct inquiry *inquiry)
{
	for_each_series_of(METRIC_HTTP_WAITING, series, inquiry->metrics) {
		struct series_name name = metrics_name(inquiry->metrics, series);
		struct finding finding = { RULE_UNANSWERED_REQUESTS,
					   .weight = 1,
					   .subject = subject_of_series(inquiry, series),
					   .method = series_label(&name, LABEL_METHOD),
					   .route = series_label(&name, LABEL_ROUTE),
					   .waiting = to_uint64(series->value) };

		name.metric = METRIC_HTTP_LONGEST_WAIT;
		finding.count = finding.waiting;
		finding.longest_ns = to_uint64(metrics_sum(inquiry->metrics, &name) * SECOND);
		finding.severity =
			severity_of_failures(finding.count, finding.longest_ns >= HUNG_AFTER);
		if (finding.count)
			findings_add(inquiry->findings, &finding);
	}
}

static void judge_failures(const struct inquiry *inquiry)
{
	struct table routes = TABLE_OF(struct route_outcomes, key);
	struct latencies statuses;

	inquiry_latencies(inquiry, METRIC_HTTP_SERVER_DURATION,
			  BY(LABEL_METHOD, LABEL_ROUTE, LABEL_STATUS), &statuses);
	vec_for_each(row, &statuses.rows) {
		struct route_key key = route_of(&row->name);
		struct route_outcomes *route = table_get(&routes, &key);

		if (route)
			answers_add(&route->answers, row, series_is_failure(&row->name));
		else
			inquiry->findings->out_of_memory = true;
	}
	count_unanswered(inquiry, &routes);
	table_for_each(const struct route_outcomes, route, &routes) {
		judge_statuses(inquiry, route);
		judge_unanswered(inquiry, route);
	}
	table_free(&routes);
	vec_free(&statuses.rows);
}

static void judge_routes(const struct inquiry *inquiry)
{
	struct latencies routes;

	inquiry_latencies(inquiry, METRIC_HTTP_SERVER_DURATION,
			  BY(LABEL_METHOD, LABEL_ROUTE, LABEL_HELD), &routes);
	vec_for_each(row, &routes.rows) {
		struct finding finding = slow_finding(RULE_SLOW_ROUTE, row, &routes);
		struct route_key key = route_of(&row->name);

		if (row->p99_ns < SLOW_ROUTE_P99 || series_is_held(&row->name))
			continue;
		finding.method = key.method;
		finding.route = key.route;
		findings_add(inquiry->findings, &finding);
	}
	vec_free(&routes.rows);
}

void judge_requests(const struct inquiry *inquiry)
{
	judge_failures(inquiry);
	judge_routes(inquiry);
	judge_waiting(inquiry);
}
