#include "service/http/page_api.h"

#include <microhttpd.h>
#include <pthread.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "files/excerpt.h"
#include "report/html/html.h"
#include "service/history/service_list.h"

#define JSON_TYPE "application/json"
#define DEFAULT_RANGE (300 * SECOND)

void page_api_page(const struct site *site, struct web_request *request)
{
	(void)site;
	request->content_type = HTML_TYPE;
	html_write_live_page(request->body);
}

static int collect_services(const struct site *site, const struct metrics *totals, uint64_t oldest,
			    struct strings *services)
{
	table_for_each(const struct series, series, &totals->series)
		if (series->key.metric == METRIC_TARGET_CPU &&
		    strings_intern(services, metrics_name(totals, series).service) == STRING_FAILED)
			return -ENOMEM;
	return service_list_read(site->history.history_fd, oldest, services);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int write_services(struct json_writer *json, const struct strings *services)
{
	VEC(const char *) names = { 0 };
	bool ok = true;

	for (uint32_t id = 1; id < strings_count(services); id++)
		ok = ok && vec_push(&names, strings_text(services, id));
	vec_sort(&names, compare_names);
	json_begin_array(json, "services");
	vec_for_each(name, &names)
		json_write_string(json, NULL, *name);
	json_end_array(json);
	vec_free(&names);
	return ok ? 0 : -ENOMEM;
}

void page_api_services(const struct site *site, struct web_request *request)
{
	struct json_writer json = { .out = request->body };
	uint64_t oldest = history_oldest(site->history.history_fd), now;
	struct strings services;
	struct metrics totals;
	int err;

	hub_refresh(site->hub);
	now = clock_unix();
	metrics_init(&totals);
	totals.is_unlimited = true;
	strings_init(&services);
	request->content_type = JSON_TYPE;
	json_begin_object(&json, NULL);
	err = hub_copy_totals(site->hub, &totals)
		      ?: collect_services(site, &totals, oldest, &services);
	err = err ?: write_services(&json, &services);
	html_write_running(&json, &totals);
	json_write_uint(&json, "oldest", MIN(oldest, now) / MILLISECOND);
	json_write_uint(&json, "now", now / MILLISECOND);
	json_end_object(&json);
	strings_free(&services);
	metrics_free(&totals);
	if (err)
		web_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.");
}

static bool read_time(struct web_request *request, const char *name, uint64_t *time)
{
	const char *text = web_request_argument(request, name);
	uint64_t ms;

	if (!text)
		return true;
	if (text_to_u64(text, 0, INT64_MAX / MILLISECOND, &ms)) {
		*time = MAX(ms * MILLISECOND, 1);
		return true;
	}
	web_request_refuse(request, MHD_HTTP_BAD_REQUEST,
			   "The range cannot be read: `%s` must be a Unix time in milliseconds.",
			   name);
	return false;
}

static bool is_cancelled(void *request)
{
	return web_request_is_cancelled(request);
}

/* False once it has refused the request. */
static bool read_query(struct web_request *request, struct history_query *query)
{
	const char *service = web_request_argument(request, "service");
	uint64_t end;

	*query = (struct history_query){ .service = service && *service ? service : NULL,
					 .is_cancelled = is_cancelled,
					 .context = request };
	if (!read_time(request, "to", &query->until))
		return false;
	end = query->until ?: clock_unix();
	query->since = end - MIN(end, DEFAULT_RANGE);
	if (!read_time(request, "from", &query->since))
		return false;
	if (query->since >= end)
		web_request_refuse(
			request, MHD_HTTP_BAD_REQUEST,
			query->until ? "The range ends before it starts. Choose a later end."
				     : "The range starts in the future. Choose an earlier start.");
	return query->since < end;
}

static int gather(const struct site *site, const struct history_query *query,
		  struct recording **recording, struct error *error)
{
	struct recording *unwritten;
	int err;

	hub_refresh(site->hub);
	unwritten = hub_copy_unwritten(site->hub);
	if (!unwritten)
		return fail_no_memory(error);
	err = history_read_live(&site->history, unwritten, query, recording, error);
	recording_free(unwritten);
	return err;
}

/* Both return the status to answer with. */
static unsigned write_download(const struct site *site, struct web_request *request,
			       const struct format *format, struct recording *recording,
			       struct error *error)
{
	struct excerpt excerpt = { .event = web_request_argument(request, "event"),
				   .route = web_request_argument(request, "route"),
				   .pid = web_request_argument(request, "pid"),
				   .thread = web_request_argument(request, "thread") };
	int err = excerpt_cut(recording, &excerpt, format, error);

	if (err == -ENODATA || err == -EINVAL)
		return err == -ENODATA ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST;
	err = err ?: format->write(request->body, recording, &site->options, error);
	return err ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_OK;
}

static unsigned write_page_data(struct web_request *request, const struct recording *recording,
				struct error *error)
{
	return html_write_data(request->body, recording, error) ? MHD_HTTP_INTERNAL_SERVER_ERROR
								: MHD_HTTP_OK;
}

/* As a download of `format`, or where that is NULL as the page's data. */
static void answer_with_range(const struct site *site, struct web_request *request,
			      const struct format *format)
{
	/* A long range takes memory, so one is read at a time. */
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	unsigned status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	struct error error = { "Out of memory." };
	struct recording *recording = NULL;
	struct history_query query;

	if (!read_query(request, &query) || !web_request_lock(request, &turn))
		return;
	if (gather(site, &query, &recording, &error) == 0 && !web_request_is_cancelled(request))
		status = format ? write_download(site, request, format, recording, &error)
				: write_page_data(request, recording, &error);
	if (status != MHD_HTTP_OK)
		web_request_refuse(request, status, "%s", error.message);
	recording_free(recording);
	pthread_mutex_unlock(&turn);
}

void page_api_recording(const struct site *site, struct web_request *request)
{
	request->content_type = JSON_TYPE;
	answer_with_range(site, request, NULL);
}

void page_api_download(const struct site *site, struct web_request *request)
{
	const struct format *format;
	struct error error;
	char name[32];

	snprintf(name, sizeof(name), "history.%s", web_request_argument(request, "format") ?: "");
	format = format_for_path(name, &error);
	if (!format) {
		web_request_refuse(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);
		return;
	}
	request->content_type = "application/octet-stream";
	request->is_compressed = text_ends_with(format->extensions[0], ".gz") ||
				 strcmp(format->extensions[0], ".nodeprof") == 0;
	snprintf(request->file_name, sizeof(request->file_name), "nodeprof-%llu%s",
		 clock_unix() / SECOND, format->extensions[0]);
	answer_with_range(site, request, format);
}
