/* Routes that fail or are slow, and peers that are slow. */
#include "report/findings/rules/rules.h"
#include "report/words.h"

#define FAILED_SHARE 0.01
#define CRITICAL_FAILED_SHARE 0.5
#define CRITICAL_FAILURES 5
#define SLOW_ROUTE_P99 (250 * MILLISECOND)
#define SLOW_PEER_P99 (100 * MILLISECOND)

/* Each text is interned, so that its pointer is a key. */
struct route_outcomes {
	struct route_key {
		const char *service, *method, *route;
	} key;
	uint64_t all, failed;
	const struct latency *commonest_failure;
};

static struct route_key route_of(const struct latency *row)
{
	return (struct route_key){ row->name.service, series_label(&row->name, LABEL_METHOD),
				   series_label(&row->name, LABEL_ROUTE) };
}

static bool is_server_error(const char *status)
{
	return status[0] == '5';
}

static void count_outcome(struct route_outcomes *route, const struct latency *row)
{
	route->all += row->count;
	if (!is_server_error(series_label(&row->name, LABEL_STATUS)))
		return;
	route->failed += row->count;
	if (!route->commonest_failure || row->count > route->commonest_failure->count)
		route->commonest_failure = row;
}

static void judge_outcomes(const struct inquiry *inquiry, const struct route_outcomes *route)
{
	double share = share_of(route->failed, route->all);
	bool is_outage = share >= CRITICAL_FAILED_SHARE && route->failed >= CRITICAL_FAILURES;

	if (share >= FAILED_SHARE)
		findings_add(inquiry->findings,
			     &(struct finding){
				     RULE_FAILED_REQUESTS,
				     is_outage ? SEVERITY_CRITICAL : SEVERITY_WARNING,
				     share,
				     { route->key.service },
				     .method = route->key.method,
				     .route = route->key.route,
				     .status = series_label(&route->commonest_failure->name,
							    LABEL_STATUS),
				     .count = route->failed,
				     .out_of = route->all,
				     .has_other_statuses =
					     route->commonest_failure->count < route->failed,
				     .share = share,
			     });
}

static void summarize(const struct inquiry *inquiry, enum metric_id metric, const char *const *by,
		      struct latencies *latencies)
{
	if (summarize_latencies(inquiry->metrics, metric, by, latencies))
		inquiry->findings->out_of_memory = true;
}

static void judge_failures(const struct inquiry *inquiry)
{
	struct table routes = TABLE_OF(struct route_outcomes, key);
	struct latencies statuses;

	summarize(inquiry, METRIC_HTTP_SERVER_DURATION, BY(LABEL_METHOD, LABEL_ROUTE, LABEL_STATUS),
		  &statuses);
	vec_for_each(row, &statuses.rows) {
		struct route_key key = route_of(row);
		struct route_outcomes *route = table_get(&routes, &key);

		if (route)
			count_outcome(route, row);
		else
			inquiry->findings->out_of_memory = true;
	}
	table_for_each(const struct route_outcomes, route, &routes)
		judge_outcomes(inquiry, route);
	table_free(&routes);
	vec_free(&statuses.rows);
}

/* Below the findings that may be their cause, and among themselves by the time that they took. */
static struct finding slow_finding(enum rule rule, const struct latency *row,
				   const struct latencies *all)
{
	return (struct finding){ rule,
				 SEVERITY_WARNING,
				 FAILED_SHARE * share_of(row->sum_ns, all->rows.items[0].sum_ns),
				 { row->name.service },
				 .count = row->count,
				 .total_ns = row->sum_ns,
				 .longest_ns = row->max_ns,
				 .p50_ns = row->p50_ns,
				 .p99_ns = row->p99_ns };
}

static uint64_t service_time(const struct latencies *by_service, const char *service)
{
	vec_for_each(row, &by_service->rows)
		if (row->name.service == service)
			return row->sum_ns;
	return 0;
}

static void judge_routes(const struct inquiry *inquiry)
{
	struct latencies routes, served, queued;

	summarize(inquiry, METRIC_HTTP_SERVER_DURATION, BY(LABEL_METHOD, LABEL_ROUTE), &routes);
	summarize(inquiry, METRIC_HTTP_SERVER_DURATION, BY_SERVICE, &served);
	summarize(inquiry, METRIC_HTTP_QUEUE, BY_SERVICE, &queued);
	vec_for_each(row, &routes.rows) {
		struct finding finding = slow_finding(RULE_SLOW_ROUTE, row, &routes);
		struct route_key key = route_of(row);

		if (row->p99_ns < SLOW_ROUTE_P99)
			continue;
		finding.method = key.method;
		finding.route = key.route;
		finding.queued_share = MIN(share_of(service_time(&queued, key.service),
						    service_time(&served, key.service)),
					   1);
		findings_add(inquiry->findings, &finding);
	}
	vec_free(&routes.rows);
	vec_free(&served.rows);
	vec_free(&queued.rows);
}

static void judge_peers(const struct inquiry *inquiry)
{
	struct latencies peers;

	summarize(inquiry, METRIC_PEER_WAIT, BY(LABEL_ADDRESS, LABEL_PORT), &peers);
	vec_for_each(row, &peers.rows) {
		struct finding finding = slow_finding(RULE_SLOW_CALL, row, &peers);

		finding.address = series_label(&row->name, LABEL_ADDRESS);
		finding.port = series_label(&row->name, LABEL_PORT);
		if (row->p99_ns >= SLOW_PEER_P99)
			findings_add(inquiry->findings, &finding);
	}
	vec_free(&peers.rows);
}

void judge_requests(const struct inquiry *inquiry)
{
	judge_failures(inquiry);
	judge_routes(inquiry);
	judge_peers(inquiry);
}
