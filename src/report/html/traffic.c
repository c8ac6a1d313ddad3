/*
 * The requests in each step of time: how many, how many failed, and their p99. The page could work
 * these out from the histograms' points, but a week has too many of those to send.
 */
#include <string.h>

#include "model/labels.h"
#include "report/html/parts.h"
#include "report/summary.h"
#include "report/words.h"

/* Past this, only each service's own steps are written. */
#define MAX_ROUTE_STEPS 50000

/* Strings of the metrics. A whole service has no method and no route. */
struct owner {
	uint32_t service, method, route;
};

struct part {
	struct owner owner;
	bool has_failed;
	bool is_repeat; /* of a request that another part counts */
	const struct point *point;
};

struct step {
	struct owner owner;
	int64_t number;
	uint64_t count, failed, p99_ns;
};

typedef VEC(struct part) part_list;
typedef VEC(struct step) step_list;

static int compare_owners(const struct owner *a, const struct owner *b)
{
	return memcmp(a, b, sizeof(*a));
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare_owners(&a->owner, &b->owner)
		       ?: COMPARE(a->point->key.time, b->point->key.time);
}

static uint32_t label_of(const struct series *series, const char *label)
{
	return series->key.labels[metric_label_index(series->key.metric, label)];
}

/* A gRPC call is among the HTTP requests too, but as one that went well. */
static bool find_part(const struct metrics *metrics, const struct point *point, struct part *part)
{
	const struct series *series = table_at(&metrics->series, point->key.series);
	bool is_rpc = series->key.metric == METRIC_RPC_SERVER_DURATION;
	struct series_name name;

	if (!is_rpc && series->key.metric != METRIC_HTTP_SERVER_DURATION)
		return false;
	name = metrics_name(metrics, series);
	*part = (struct part){ { series->key.service }, series_is_failure(&name), is_rpc, point };
	if (series_is_held(&name) || (is_rpc && !part->has_failed))
		return false;
	if (is_rpc) {
		part->owner.method = strings_find(&metrics->strings, "POST");
		part->owner.route =
			strings_find(&metrics->strings,
				     words_of("/%s", series_label(&name, LABEL_RPC_METHOD)).text);
	} else {
		part->owner.method = label_of(series, LABEL_METHOD);
		part->owner.route = label_of(series, LABEL_ROUTE);
	}
	return true;
}

static int collect_parts(const struct metrics *metrics, part_list *parts)
{
	struct part part;

	table_for_each(const struct point, point, &metrics->timeline.points)
		if (find_part(metrics, point, &part) && !vec_push(parts, part))
			return -ENOMEM;
	return 0;
}

/* Appends one step for each owner and time. -E2BIG where `steps` would grow past `limit`. */
static int sum_steps(const struct recording *recording, part_list *parts, size_t limit,
		     step_list *steps)
{
	struct histogram sum = { 0 };
	uint64_t failed = 0;

	vec_sort(parts, compare_parts);
	vec_for_each(part, parts) {
		const struct point *point = part->point;

		if (!part->is_repeat)
			histogram_add(&sum, &(struct observations){ point->key.bucket, point->count,
								    .max_ns = point->max_ns });
		failed += part->has_failed ? point->count : 0;
		if (part + 1 < parts->items + parts->count && compare_parts(part, part + 1) == 0)
			continue;

		struct step step = { part->owner, step_number(recording, point->key.time),
				     sum.count, failed, histogram_quantile(&sum, 0.99) };

		if (steps->count == limit)
			return -E2BIG;
		/* A gRPC method whose path is no route counts only for its service. */
		if (step.owner.method != STRING_FAILED && step.owner.route != STRING_FAILED &&
		    !vec_push(steps, step))
			return -ENOMEM;
		sum = (struct histogram){ 0 };
		failed = 0;
	}
	return 0;
}

/* `steps` are those of one owner. */
static void write_owner(struct json_writer *json, const struct strings *strings,
			const struct step *steps, size_t count)
{
	const char *route = strings_text(strings, steps->owner.route);
	char name[1024] = "";

	if (*route)
		snprintf(name, sizeof(name), "%s %s", strings_text(strings, steps->owner.method),
			 route);
	json_begin_object(json, NULL);
	json_write_string(json, "service", strings_text(strings, steps->owner.service));
	json_write_string(json, "route", name);
	json_begin_object(json, "steps");
	COLUMN(json, "step", json_write_int, count, steps[i].number);
	COLUMN(json, "count", json_write_uint, count, steps[i].count);
	COLUMN(json, "failed", json_write_uint, count, steps[i].failed);
	COLUMN(json, "p99", json_write_double, count, to_short_ms(steps[i].p99_ns));
	json_end_object(json);
	json_end_object(json);
}

int html_write_traffic(struct json_writer *json, const struct recording *recording)
{
	part_list parts = { 0 };
	step_list steps = { 0 };
	int err = collect_parts(&recording->metrics, &parts);

	err = err ?: sum_steps(recording, &parts, MAX_ROUTE_STEPS, &steps);
	if (err == -E2BIG)
		steps.count = err = 0;
	vec_for_each(part, &parts)
		part->owner = (struct owner){ part->owner.service };
	err = err ?: sum_steps(recording, &parts, SIZE_MAX, &steps);

	json_begin_array(json, "traffic");
	for (size_t first = 0, past = 0; first < steps.count; first = past) {
		while (past < steps.count &&
		       compare_owners(&steps.items[first].owner, &steps.items[past].owner) == 0)
			past++;
		write_owner(json, &recording->metrics.strings, &steps.items[first], past - first);
	}
	json_end_array(json);
	vec_free(&parts);
	vec_free(&steps);
	return err;
}
