/* Peers that fail, or are slow. */
#include "report/findings/rules/outcomes.h"
#include "report/findings/rules/rules.h"
#include "report/words.h"

#define SLOW_PEER_P99 (100 * MILLISECOND)

/* Each text is interned, so that its pointer is a key. */
struct peer_outcomes {
	struct peer_key {
		const char *service, *address, *port;
	} key;
	uint64_t responses; /* of HTTP, whatever their status */
	uint64_t replies;   /* in any protocol */
	uint64_t unanswered, server_errors;
	/* The commonest failure has one of these. */
	const char *error_type, *status;
	uint64_t commonest;
};

static struct peer_outcomes *peer_of(const struct inquiry *inquiry, struct table *peers,
				     const struct series_name *name)
{
	struct peer_outcomes *peer = table_get(
		peers, &(struct peer_key){ name->service, series_label(name, LABEL_ADDRESS),
					   series_label(name, LABEL_PORT) });

	inquiry->findings->out_of_memory |= !peer;
	return peer;
}

static void note_failure(struct peer_outcomes *peer, const struct series_name *name, uint64_t count)
{
	if (count <= peer->commonest)
		return;
	peer->commonest = count;
	peer->error_type = series_label(name, LABEL_ERROR_TYPE);
	peer->status = series_label(name, LABEL_STATUS);
}

static void count_outcomes(const struct inquiry *inquiry, struct table *peers)
{
	struct latencies statuses;

	inquiry_latencies(inquiry, METRIC_HTTP_CLIENT_DURATION,
			  BY(LABEL_ADDRESS, LABEL_PORT, LABEL_STATUS), &statuses);
	vec_for_each(row, &statuses.rows) {
		struct peer_outcomes *peer = peer_of(inquiry, peers, &row->name);

		if (!peer)
			break;
		peer->responses += row->count;
		if (!series_is_failure(&row->name))
			continue;
		peer->server_errors += row->count;
		note_failure(peer, &row->name, row->count);
	}
	vec_free(&statuses.rows);

	table_for_each(const struct series, series, &inquiry->metrics->series) {
		struct peer_outcomes *peer;
		struct series_name name;

		if (series->key.metric != METRIC_CLIENT_FAILURES &&
		    series->key.metric != METRIC_PEER_WAIT)
			continue;
		name = metrics_name(inquiry->metrics, series);
		peer = peer_of(inquiry, peers, &name);
		if (peer && series->histogram) {
			peer->replies += series->histogram->count;
		} else if (peer) {
			peer->unanswered += to_uint64(series->value);
			note_failure(peer, &name, to_uint64(series->value));
		}
	}
}

static void judge_outcomes(const struct inquiry *inquiry, const struct peer_outcomes *peer)
{
	uint64_t failed = peer->unanswered + peer->server_errors;
	uint64_t all = peer->unanswered + (peer->responses ?: peer->replies);
	double share = share_of(failed, all);

	if (share >= FAILED_SHARE)
		findings_add(inquiry->findings,
			     &(struct finding){
				     RULE_FAILED_CALLS,
				     severity_of_failures(failed, share),
				     share,
				     { peer->key.service },
				     .address = peer->key.address,
				     .port = peer->key.port,
				     .error_type = peer->error_type,
				     .status = peer->status,
				     .count = failed,
				     .out_of = all,
				     .has_other_statuses = peer->commonest < failed,
				     .share = share,
			     });
}

/* Its statements are judged instead. */
static bool is_database(const struct inquiry *inquiry, const struct finding *finding)
{
	struct series_name calls = { METRIC_DB_DURATION, finding->subject.service };

	calls.labels[metric_label_index(calls.metric, LABEL_ADDRESS)] = finding->address;
	calls.labels[metric_label_index(calls.metric, LABEL_PORT)] = finding->port;
	return metrics_has(inquiry->metrics, &calls);
}

static void judge_waits(const struct inquiry *inquiry)
{
	struct latencies peers;

	inquiry_latencies(inquiry, METRIC_PEER_WAIT, BY(LABEL_ADDRESS, LABEL_PORT, LABEL_HELD),
			  &peers);
	vec_for_each(row, &peers.rows) {
		struct finding finding = slow_finding(RULE_SLOW_CALL, row, &peers);

		finding.address = series_label(&row->name, LABEL_ADDRESS);
		finding.port = series_label(&row->name, LABEL_PORT);
		if (row->p99_ns >= SLOW_PEER_P99 && !series_is_held(&row->name) &&
		    !is_database(inquiry, &finding))
			findings_add(inquiry->findings, &finding);
	}
	vec_free(&peers.rows);
}

void judge_peers(const struct inquiry *inquiry)
{
	struct table peers = TABLE_OF(struct peer_outcomes, key);

	count_outcomes(inquiry, &peers);
	table_for_each(const struct peer_outcomes, peer, &peers)
		judge_outcomes(inquiry, peer);
	table_free(&peers);
	judge_waits(inquiry);
}
