#include "service/http/page_api.h"

#include <microhttpd.h>
#include <pthread.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "files/formats.h"
#include "model/merge.h"
#include "report/html/html.h"
#include "service/history/query.h"
#include "service/history/segment_files.h"

#define JSON_TYPE "application/json"
#define DEFAULT_RANGE (300 * SECOND)

typedef int recording_writer(FILE *out, const struct recording *recording,
			     const struct write_options *options, struct error *error);

void page_api_page(const struct site *site, struct exchange *exchange)
{
	(void)site;
	exchange->content_type = HTML_TYPE;
	html_write_live_page(exchange->body);
}

static uint64_t oldest_ms(const struct site *site, uint64_t otherwise)
{
	segment_list list = { 0 };
	uint64_t oldest;

	shelf_list(site->shelf_fd, LINES_SUFFIX, &list);
	oldest = list.count ? list.items[0].start_ms : otherwise;
	vec_free(&list);
	return oldest;
}

static int collect_services(const struct site *site, struct strings *services)
{
	struct metrics totals;
	int err;

	metrics_init(&totals);
	err = hub_copy_totals(site->hub, &totals);
	table_for_each(const struct series, series, &totals.series)
		if (series->key.metric == METRIC_TARGET_CPU &&
		    strings_intern(services, metrics_name(&totals, series).service) ==
			    STRING_FAILED)
			err = -ENOMEM;
	metrics_free(&totals);
	return err;
}

void page_api_services(const struct site *site, struct exchange *exchange)
{
	struct json_writer json = { .out = exchange->body };
	uint64_t now_ms = clock_unix() / MILLISECOND;
	struct strings services;
	int err;

	hub_refresh(site->hub);
	strings_init(&services);
	err = collect_services(site, &services);
	exchange->content_type = JSON_TYPE;
	json_begin_object(&json, NULL);
	json_begin_array(&json, "services");
	for (uint32_t id = 1; id < strings_count(&services); id++)
		json_write_string(&json, NULL, strings_text(&services, id));
	json_end_array(&json);
	json_write_uint(&json, "oldest", oldest_ms(site, now_ms));
	json_write_uint(&json, "now", now_ms);
	json_end_object(&json);
	strings_free(&services);
	if (err)
		exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.");
}

static bool read_time(const struct exchange *exchange, const char *name, uint64_t *time)
{
	const char *text = exchange_argument(exchange, name);
	uint64_t ms;

	if (text && !text_to_u64(text, 0, INT64_MAX / MILLISECOND, &ms))
		return false;
	*time = text ? MAX(ms * MILLISECOND, 1) : *time;
	return true;
}

static bool read_query(const struct exchange *exchange, struct history_query *query)
{
	const char *service = exchange_argument(exchange, "service");
	uint64_t end;

	*query = (struct history_query){ .service = service && *service ? service : NULL };
	if (!read_time(exchange, "to", &query->until))
		return false;
	end = query->until ?: clock_unix();
	query->since = end - MIN(end, DEFAULT_RANGE);
	return read_time(exchange, "from", &query->since) && query->since < end;
}

static int gather(const struct site *site, const struct history_query *query,
		  struct recording *recording, struct error *error)
{
	struct merge_filter filter = { query->since, query->until, query->service };
	struct recording *unwritten;
	int err = 0;

	hub_refresh(site->hub);
	unwritten = hub_copy_unwritten(site->hub);
	if (!unwritten)
		return fail_no_memory(error);
	if (site->shelf_fd >= 0)
		err = history_read_shelf(site->shelf_fd, query, unwritten->start, recording, error);
	err = err ?: recording_merge(recording, unwritten, &filter, error);
	recording_free(unwritten);
	recording_sort(recording);
	return err;
}

static void answer_with_range(const struct site *site, struct exchange *exchange,
			      recording_writer *write)
{
	/* A long range takes memory, so one is read at a time. */
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	struct error error = { "Out of memory." };
	struct history_query query;
	struct recording *recording;

	if (!read_query(exchange, &query)) {
		exchange_refuse(
			exchange, MHD_HTTP_BAD_REQUEST,
			"from and to must be Unix times in milliseconds, and from the earlier.");
		return;
	}
	pthread_mutex_lock(&turn);
	recording = recording_new();
	if (!recording || gather(site, &query, recording, &error) ||
	    write(exchange->body, recording, &site->options, &error))
		exchange_refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", error.message);
	recording_free(recording);
	pthread_mutex_unlock(&turn);
}

static int write_page_data(FILE *out, const struct recording *recording,
			   const struct write_options *options, struct error *error)
{
	(void)options;
	return html_write_data(out, recording, error);
}

void page_api_recording(const struct site *site, struct exchange *exchange)
{
	exchange->content_type = JSON_TYPE;
	answer_with_range(site, exchange, write_page_data);
}

void page_api_download(const struct site *site, struct exchange *exchange)
{
	const struct format *format;
	struct error error;
	char name[32];

	snprintf(name, sizeof(name), "history.%s", exchange_argument(exchange, "format") ?: "");
	format = format_for_path(name, &error);
	if (!format) {
		exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s", error.message);
		return;
	}
	exchange->content_type = "application/octet-stream";
	exchange->is_compressed = text_ends_with(format->extensions[0], ".gz");
	snprintf(exchange->file_name, sizeof(exchange->file_name), "nodeprof-%llu%s",
		 clock_unix() / SECOND, format->extensions[0]);
	answer_with_range(site, exchange, format->write);
}
