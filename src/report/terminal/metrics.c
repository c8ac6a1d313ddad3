/* The report's histograms and counters. */
#include <string.h>

#include "base/clock.h"
#include "model/labels.h"
#include "report/summary.h"
#include "report/terminal/parts.h"
#include "report/trends.h"

#define MAX_ROWS 10
#define MAX_ERROR_ROWS 20

struct section {
	const char *title;
	enum metric_id metric;
	bool is_of_held; /* it has the rows that are, where other sections leave them out */
	const char *by[METRIC_MAX_LABELS + 1]; /* the labels that tell its rows apart */
	struct words (*row_name)(const struct series_name *name);
	/* Says more beside the title. May be NULL. */
	void (*describe)(const struct recording *recording, struct words *detail);
};

static struct words thread(const struct series_name *name)
{
	return safe_words(series_label(name, LABEL_THREAD));
}

static struct words kind(const struct series_name *name)
{
	return safe_words(series_label(name, LABEL_KIND));
}

static struct words served_request(const struct series_name *name)
{
	return words_of(
		"%s %s",
		route_words(series_label(name, LABEL_METHOD), series_label(name, LABEL_ROUTE)).text,
		series_label(name, LABEL_STATUS));
}

static struct words peer(const struct series_name *name)
{
	return peer_words(series_label(name, LABEL_ADDRESS), series_label(name, LABEL_PORT));
}

static struct words made_request(const struct series_name *name)
{
	return words_of("%s %s %s", series_label(name, LABEL_METHOD), peer(name).text,
			series_label(name, LABEL_STATUS));
}

static struct words grpc_call(const struct series_name *name)
{
	return route_words(series_label(name, LABEL_RPC_METHOD),
			   series_label(name, LABEL_RPC_STATUS));
}

static struct words statement(const struct series_name *name)
{
	const char *error = series_label(name, LABEL_ERROR_TYPE);

	return words_of("%s  (%s %s)%s%s", safe_words(series_label(name, LABEL_DB_TEXT)).text,
			series_label(name, LABEL_DB_SYSTEM), peer(name).text,
			*error ? " failed: " : "", error);
}

static struct words traced_call(const struct series_name *name)
{
	return route_words(series_label(name, LABEL_EVENT), series_label(name, LABEL_NAME));
}

static size_t count_series(const struct metrics *metrics, enum metric_id metric)
{
	size_t count = 0;

	for_each_series_of(metric, series, metrics)
		count++;
	return count;
}

static void describe_gc(const struct recording *recording, struct words *detail)
{
	double share = share_of_time_in_gc(recording);

	if (share >= 0)
		*detail = words_of("%s of the time%s", percent_words(share).text,
				   count_series(&recording->metrics, METRIC_GC_TIME) > 1
					   ? " of the thread that had most"
					   : "");
}

static void describe_served(const struct recording *recording, struct words *detail)
{
	const struct metrics *metrics = &recording->metrics;
	struct series_name served = not_held(METRIC_HTTP_SERVER_DURATION);
	uint64_t count = total_latency(metrics, &served).count;
	uint64_t duration = recording_covered_time(recording, NULL, 0);

	if (duration)
		*detail = words_of("%s, %.*f a second", plural_words(count, "request").text,
				   (double)count < 10 * to_seconds(duration),
				   (double)count / to_seconds(duration));
}

static void describe_loop(const struct recording *recording, struct words *detail)
{
	const struct metrics *metrics = &recording->metrics;
	size_t loops = count_series(metrics, METRIC_LOOP_UTILIZATION);
	struct trends trends;
	double busiest = 0;

	if (!trends_compute(&trends, metrics) && loops) {
		for_each_series_of(METRIC_LOOP_UTILIZATION, series, metrics)
			busiest = MAX(busiest, trend_of(&trends, series)->mean);
		*detail =
			words_of("%sbusy %s of the time", loops > 1 ? "the busiest loop was " : "",
				 percent_words(busiest).text);
	}
	trends_free(&trends);
}

#define BY_STATEMENT                                                                               \
	LABEL_DB_SYSTEM, LABEL_DB_TEXT, LABEL_ADDRESS, LABEL_PORT, LABEL_ERROR_TYPE, LABEL_HELD

/* clang-format off */
static const struct section sections[] = {
	{ "HTTP requests served", METRIC_HTTP_SERVER_DURATION, false,
	  { LABEL_METHOD, LABEL_ROUTE, LABEL_STATUS, LABEL_HELD }, served_request, describe_served },
	{ "HTTP requests made", METRIC_HTTP_CLIENT_DURATION, false,
	  { LABEL_METHOD, LABEL_ADDRESS, LABEL_PORT, LABEL_STATUS, LABEL_HELD }, made_request },
	{ "gRPC calls served", METRIC_RPC_SERVER_DURATION, false,
	  { LABEL_RPC_METHOD, LABEL_RPC_STATUS, LABEL_HELD }, grpc_call },
	{ "gRPC calls made", METRIC_RPC_CLIENT_DURATION, false,
	  { LABEL_RPC_METHOD, LABEL_RPC_STATUS, LABEL_HELD }, grpc_call },
	{ "Database calls", METRIC_DB_STATEMENT, false, { BY_STATEMENT }, statement },
	{ "Waits for peers", METRIC_PEER_WAIT, false, { LABEL_ADDRESS, LABEL_PORT, LABEL_HELD }, peer },
	{ "Requests held open on purpose", METRIC_HTTP_SERVER_DURATION, true,
	  { LABEL_METHOD, LABEL_ROUTE, LABEL_STATUS, LABEL_HELD }, served_request },
	{ "Long gRPC streams served", METRIC_RPC_SERVER_DURATION, true,
	  { LABEL_RPC_METHOD, LABEL_RPC_STATUS, LABEL_HELD }, grpc_call },
	{ "Long gRPC streams made", METRIC_RPC_CLIENT_DURATION, true,
	  { LABEL_RPC_METHOD, LABEL_RPC_STATUS, LABEL_HELD }, grpc_call },
	{ "Database calls that wait on purpose", METRIC_DB_STATEMENT, true, { BY_STATEMENT }, statement },
	{ "Peers that are silent on purpose", METRIC_PEER_WAIT, true,
	  { LABEL_ADDRESS, LABEL_PORT, LABEL_HELD }, peer },
	{ "Event loop turns", METRIC_LOOP_BLOCK, false, { LABEL_THREAD }, thread, describe_loop },
	{ "GC pauses", METRIC_GC_DURATION, false, { LABEL_KIND }, kind, describe_gc },
	{ "Calls", METRIC_EVENT_DURATION, false, { LABEL_EVENT, LABEL_NAME }, traced_call },
};
/* clang-format on */

static void write_duration(FILE *out, uint64_t ns)
{
	/* What has no duration, such as a single probe, has only its count. */
	struct time_text time = ns ? duration_text(ns) : (struct time_text){ "-" };

	/* printf pads by bytes, and a micro sign has two. */
	fprintf(out, " %*s", 8 + (strstr(time.text, "µ") != NULL), time.text);
}

static void write_row(FILE *out, const struct latency *row, const char *name)
{
	fprintf(out, "  %9s", count_words(row->count).text);
	write_duration(out, row->p50_ns);
	write_duration(out, row->p99_ns);
	write_duration(out, row->max_ns);
	write_duration(out, row->sum_ns);
	fprintf(out, "  %s\n", name);
}

static int write_section(const struct report *report, const struct section *section)
{
	const struct metrics *metrics = &report->recording->metrics;
	struct words detail = { "" };
	struct latencies latencies;
	int err = summarize_latencies(metrics, section->metric, section->by, &latencies);
	size_t count = 0;

	vec_for_each(row, &latencies.rows)
		if (!err && series_is_held(&row->name) == section->is_of_held)
			latencies.rows.items[count++] = *row;
	if (count) {
		if (section->describe)
			section->describe(report->recording, &detail);
		report_heading(report, section->title, detail.text);
		fprintf(report->out, "%s  %9s %8s %8s %8s %8s%s\n", report->dim, "count", "p50",
			"p99", "max", "in all", report->reset);
	} else if (!err && !section->is_of_held &&
		   metrics_has(metrics, SERIES(section->metric, NULL))) {
		report_heading(report, section->title, "none");
	}
	for (size_t i = 0; i < MIN(count, MAX_ROWS); i++) {
		const struct latency *row = &latencies.rows.items[i];

		write_row(report->out, row,
			  words_of("%s%s", report_service(report, row->name.service).text,
				   section->row_name(&row->name).text)
				  .text);
	}
	if (count > MAX_ROWS)
		fprintf(report->out, "  and %s, which -o FILE.html shows\n",
			plural_words(count - MAX_ROWS, "lesser row").text);
	if (count && section->metric == METRIC_HTTP_SERVER_DURATION && !section->is_of_held) {
		struct latency queue = total_latency(metrics, SERIES(METRIC_HTTP_QUEUE, NULL));

		if (queue.count)
			write_row(report->out, &queue, "of which: queued until Node read them");
	}
	vec_free(&latencies.rows);
	return err;
}

static struct words unanswered_request(const struct series_name *name)
{
	return words_of(
		"%s%s",
		route_words(series_label(name, LABEL_METHOD), series_label(name, LABEL_ROUTE)).text,
		series_is_held(name) ? ", held" : "");
}

static struct words failed_peer(const struct series_name *name)
{
	return words_of("%s: %s", peer(name).text,
			safe_words(series_label(name, LABEL_ERROR_TYPE)).text);
}

static struct words failed_call(const struct series_name *name)
{
	return words_of("%s: %s", traced_call(name).text,
			safe_words(series_label(name, LABEL_ERROR)).text);
}

static void write_counts(const struct report *report, const char *title, enum metric_id metric,
			 struct words (*row_name)(const struct series_name *name))
{
	const struct metrics *metrics = &report->recording->metrics;
	size_t rows = 0;

	for_each_series_of(metric, series, metrics) {
		struct series_name name = metrics_name(metrics, series);

		if (series->value <= 0)
			continue;
		if (!rows++)
			report_heading(report, title, "");
		if (rows <= MAX_ERROR_ROWS)
			fprintf(report->out, "  %9s  %s%s\n",
				count_words(to_uint64(series->value)).text,
				report_service(report, name.service).text, row_name(&name).text);
	}
	if (rows > MAX_ERROR_ROWS)
		fprintf(report->out, "  and %zu more, which -o FILE.prom holds\n",
			rows - MAX_ERROR_ROWS);
}

static struct words counter(const struct metrics *metrics, enum metric_id metric, const char *label)
{
	return count_words(to_uint64(metrics_sum(metrics, SERIES(metric, NULL, label))));
}

static void write_bytes(FILE *out, const struct metrics *metrics, enum metric_id metric,
			const char *title)
{
	if (metrics_has(metrics, SERIES(metric, NULL)))
		fprintf(out, "  %s: %s received, %s sent\n", title,
			bytes_words(metrics_sum(metrics, SERIES(metric, NULL, "received"))).text,
			bytes_words(metrics_sum(metrics, SERIES(metric, NULL, "sent"))).text);
}

static void write_network(const struct report *report)
{
	const struct metrics *metrics = &report->recording->metrics;
	const enum metric_id counters[] = { METRIC_SERVER_CONNECTIONS, METRIC_CONNECTIONS_OPENED,
					    METRIC_CONNECTIONS_CLOSED, METRIC_NET_BYTES,
					    METRIC_PIPE_BYTES };
	double activity = 0;

	array_for_each(metric, counters)
		activity += metrics_sum(metrics, SERIES(*metric, NULL));
	if (activity == 0)
		return;
	report_heading(report, "Network", "");
	if (metrics_has(metrics, SERIES(METRIC_SERVER_CONNECTIONS, NULL)))
		fprintf(report->out, "  incoming connections: %s accepted, %s ended, %s open\n",
			counter(metrics, METRIC_CONNECTIONS_OPENED, "server").text,
			counter(metrics, METRIC_CONNECTIONS_CLOSED, "server").text,
			counter(metrics, METRIC_SERVER_CONNECTIONS, NULL).text);
	if (metrics_sum(metrics, SERIES(METRIC_CONNECTIONS_OPENED, NULL, "client")) > 0)
		fprintf(report->out, "  outgoing connections: %s made, %s ended\n",
			counter(metrics, METRIC_CONNECTIONS_OPENED, "client").text,
			counter(metrics, METRIC_CONNECTIONS_CLOSED, "client").text);
	write_bytes(report->out, metrics, METRIC_NET_BYTES, "sockets");
	if (metrics_sum(metrics, SERIES(METRIC_PIPE_BYTES, NULL)) > 0)
		write_bytes(report->out, metrics, METRIC_PIPE_BYTES, "pipes");
}

int report_metrics(const struct report *report)
{
	array_for_each(section, sections) {
		int err = write_section(report, section);

		if (err)
			return err;
	}
	write_counts(report, "Requests that were never answered", METRIC_HTTP_UNANSWERED,
		     unanswered_request);
	write_counts(report, "Outgoing calls that got no answer", METRIC_CLIENT_FAILURES,
		     failed_peer);
	write_counts(report, "Calls that failed", METRIC_EVENT_ERRORS, failed_call);
	write_network(report);
	return 0;
}
