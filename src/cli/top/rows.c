/* The rows of `top`: each reads one figure, and a few words, off a second's recording. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "cli/top/view.h"
#include "model/labels.h"

/* Sets the row's texts and returns its figure, or a negative one where it was not measured. */
typedef double (*row_reader)(const struct recording *second, struct top_row *row);

static double sum(const struct recording *second, enum metric_id metric, const char *label)
{
	return metrics_sum(&second->metrics, SERIES(metric, NULL, label));
}

static double rate(const struct recording *second, double amount)
{
	return amount / to_seconds(MAX(recording_duration(second), 1));
}

static bool has(const struct recording *second, enum metric_id metric)
{
	return metrics_has(&second->metrics, SERIES(metric, NULL));
}

/* A quiet second has no series, though it was measured. */
static bool is_watched(const struct recording *second, const char *event)
{
	return sum(second, METRIC_PROBE_UP, event) > 0;
}

static struct words per_second(struct words amount)
{
	return words_of("%s/s", amount.text);
}

static double read_cpu(const struct recording *second, struct top_row *row)
{
	double share = rate(second, sum(second, METRIC_TARGET_CPU, NULL));

	row->value = percent_words(share);
	row->detail = words_of("of one CPU");
	return has(second, METRIC_TARGET_CPU) ? share : -1;
}

static double read_loop(const struct recording *second, struct top_row *row)
{
	struct latency turns = total_latency(&second->metrics, SERIES(METRIC_LOOP_BLOCK, NULL));
	double busiest = -1;

	table_for_each(const struct series, series, &second->metrics.series)
		if (series->key.metric == METRIC_LOOP_UTILIZATION)
			busiest = MAX(busiest, series->value);
	row->value = percent_words(busiest);
	if (turns.count)
		row->detail = words_of("longest turn %s", duration_text(turns.max_ns).text);
	return busiest;
}

static double read_gc(const struct recording *second, struct top_row *row)
{
	struct latency pauses = total_latency(&second->metrics, SERIES(METRIC_GC_DURATION, NULL));
	double share = MAX(share_of_time_in_gc(second), 0);

	row->value = percent_words(share);
	if (pauses.count)
		row->detail = words_of("%s, max %s", plural_words(pauses.count, "pause").text,
				       duration_text(pauses.max_ns).text);
	return is_watched(second, "gc") ? share : -1;
}

static double read_requests(const struct recording *second, struct top_row *row,
			    enum metric_id metric, const char *event)
{
	struct series_name filter = not_held(metric);
	struct latency requests = total_latency(&second->metrics, &filter);
	double frequency = rate(second, (double)requests.count);

	row->value = per_second(count_words(llround(frequency)));
	if (requests.count)
		row->detail = words_of("p50 %s, p99 %s", duration_text(requests.p50_ns).text,
				       duration_text(requests.p99_ns).text);
	return is_watched(second, event) ? frequency : -1;
}

static double read_served(const struct recording *second, struct top_row *row)
{
	return read_requests(second, row, METRIC_HTTP_SERVER_DURATION, "http.server");
}

static double read_made(const struct recording *second, struct top_row *row)
{
	return read_requests(second, row, METRIC_HTTP_CLIENT_DURATION, "http.client");
}

/* The row appears with the first call. */
static double read_calls(const struct recording *second, struct top_row *row)
{
	double frequency = read_requests(second, row, METRIC_DB_DURATION, "db");

	return row->is_measured || has(second, METRIC_DB_DURATION) ? frequency : -1;
}

static double read_connections(const struct recording *second, struct top_row *row)
{
	double open = sum(second, METRIC_SERVER_CONNECTIONS, NULL);

	row->value = count_words(llround(open));
	row->detail = words_of("%.0f accepted, %.0f ended",
			       sum(second, METRIC_CONNECTIONS_OPENED, "server"),
			       sum(second, METRIC_CONNECTIONS_CLOSED, "server"));
	return has(second, METRIC_SERVER_CONNECTIONS) ? open : -1;
}

static double read_bytes(const struct recording *second, struct top_row *row)
{
	double in = rate(second, sum(second, METRIC_NET_BYTES, "received"));
	double out = rate(second, sum(second, METRIC_NET_BYTES, "sent"));

	row->value = per_second(bytes_words(in + out));
	row->detail = words_of("%s in, %s out", bytes_words(in).text, bytes_words(out).text);
	return is_watched(second, "net") ? in + out : -1;
}

static double read_memory(const struct recording *second, struct top_row *row)
{
	double resident = sum(second, METRIC_PROCESS_RESIDENT_MEMORY, NULL);

	row->value = bytes_words(resident);
	row->detail = words_of("resident");
	if (has(second, METRIC_ACTIVE_HANDLES_TOTAL))
		row->detail = words_of(
			"resident, %s",
			plural_words(llround(sum(second, METRIC_ACTIVE_HANDLES_TOTAL, NULL)),
				     "handle")
				.text);
	return has(second, METRIC_PROCESS_RESIDENT_MEMORY) ? resident : -1;
}

static double read_heap(const struct recording *second, struct top_row *row)
{
	double used = sum(second, METRIC_HEAP_USED, NULL);

	row->value = bytes_words(used);
	row->detail = words_of("limit %s, %s outside",
			       bytes_words(sum(second, METRIC_HEAP_OLD_LIMIT, NULL)).text,
			       bytes_words(sum(second, METRIC_EXTERNAL_MEMORY, NULL)).text);
	if (!has(second, METRIC_HEAP_OLD_LIMIT) || !has(second, METRIC_EXTERNAL_MEMORY))
		row->detail = (struct words){ "" };
	return has(second, METRIC_HEAP_USED) ? used : -1;
}

static const struct {
	const char *title;
	row_reader read;
	double least_scale;
} row_types[TOP_ROW_COUNT] = {
	[TOP_CPU] = { "CPU", read_cpu, 1 },
	[TOP_LOOP] = { "Loop busy", read_loop, 1 },
	[TOP_GC] = { "GC", read_gc, 0.1 },
	[TOP_HTTP_IN] = { "HTTP in", read_served, 10 },
	[TOP_HTTP_OUT] = { "HTTP out", read_made, 10 },
	[TOP_DB] = { "Databases", read_calls, 10 },
	[TOP_CONNECTIONS] = { "Connections", read_connections, 10 },
	[TOP_BYTES] = { "Bytes", read_bytes, 1e4 },
	[TOP_MEMORY] = { "Memory", read_memory, 1 },
	[TOP_HEAP] = { "Heap", read_heap, 1 },
};

void top_rows_update(struct top_row rows[TOP_ROW_COUNT], const struct recording *recording)
{
	for (enum top_row_id id = 0; id < TOP_ROW_COUNT; id++) {
		struct top_row *row = &rows[id];
		double figure;

		row->title = row_types[id].title;
		row->least_scale = row_types[id].least_scale;
		row->detail = (struct words){ "" };
		figure = row_types[id].read(recording, row);
		row->is_measured = figure >= 0;
		memmove(row->history, row->history + 1, sizeof(row->history) - sizeof(figure));
		row->history[TOP_HISTORY - 1] = figure;
	}
}
