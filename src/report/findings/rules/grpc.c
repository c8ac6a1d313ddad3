/* gRPC methods that fail. HTTP calls them all 200, and its rules find those that are slow. */
#include "report/findings/rules/outcomes.h"
#include "report/findings/rules/rules.h"

/* Each text is interned, so that its pointer is a key. */
struct method_outcomes {
	struct method_key {
		const char *service, *method;
	} key;
	struct answers answers;
};

static void judge_method(const struct inquiry *inquiry, enum rule rule,
			 const struct method_outcomes *method)
{
	struct finding finding;

	if (!failure_finding(rule, &method->answers, &finding))
		return;
	finding.rpc_method = method->key.method;
	finding.status = series_label(&method->answers.commonest_failure->name, LABEL_RPC_STATUS);
	findings_add(inquiry->findings, &finding);
}

static void judge_side(const struct inquiry *inquiry, enum metric_id metric, enum rule rule)
{
	struct table methods = TABLE_OF(struct method_outcomes, key);
	struct latencies statuses;

	inquiry_latencies(inquiry, metric, BY(LABEL_RPC_METHOD, LABEL_RPC_STATUS, LABEL_HELD),
			  &statuses);
	vec_for_each(row, &statuses.rows) {
		struct method_key key = { row->name.service,
					  series_label(&row->name, LABEL_RPC_METHOD) };
		struct method_outcomes *method = table_get(&methods, &key);

		if (method)
			answers_add(&method->answers, row, series_is_failure(&row->name));
		else
			inquiry->findings->out_of_memory = true;
	}
	table_for_each(const struct method_outcomes, method, &methods)
		judge_method(inquiry, rule, method);
	table_free(&methods);
	vec_free(&statuses.rows);
}

void judge_grpc(const struct inquiry *inquiry)
{
	judge_side(inquiry, METRIC_RPC_SERVER_DURATION, RULE_FAILED_REQUESTS);
	judge_side(inquiry, METRIC_RPC_CLIENT_DURATION, RULE_FAILED_CALLS);
}
