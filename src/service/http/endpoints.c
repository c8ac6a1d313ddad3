#include "service/http/endpoints.h"

#include <microhttpd.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "format/pprof/pprof.h"
#include "format/prometheus/prometheus.h"
#include "service/compact_profile.h"
#include "service/config.h"
#include "service/http/page_api.h"
#include "service/http/scrapers.h"

#define DEFAULT_PROFILE_SECONDS 30 /* as in Go */

static bool prefers_protobuf(const struct web_request *request)
{
	double protobuf =
		web_request_preference(request, "Accept", "application/vnd.google.protobuf");

	return protobuf > 0 && protobuf >= web_request_preference(request, "Accept", "text/plain");
}

static int write_metrics(const struct site *site, struct web_request *request,
			 const struct metrics *totals)
{
	if (prefers_protobuf(request)) {
		request->content_type = PROMETHEUS_PROTOBUF_TYPE;
		return prometheus_write_protobuf(request->body, totals, &site->options);
	}
	request->content_type = PROMETHEUS_TEXT_TYPE;
	prometheus_write_text(request->body, totals, &site->options);
	return 0;
}

/* Prometheus and the agents that imitate it send this header. Anyone else gets every count at once.
 */
static uint64_t note_if_scraper(const struct web_request *request)
{
	if (!web_request_header(request, "X-Prometheus-Scrape-Timeout-Seconds"))
		return UINT64_MAX;
	return scrapers_note_scrape(
		(struct scraper_id){ request->connection, web_request_origin(request) },
		clock_monotonic());
}

static void answer_metrics(const struct site *site, struct web_request *request)
{
	/* However many scrape at once, the totals are copied for one at a time. */
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	struct metrics totals;

	hub_refresh(site->hub);
	if (!web_request_lock(request, &turn))
		return;
	metrics_init(&totals);
	if (hub_copy_totals_for_scraper(site->hub, note_if_scraper(request), &totals) ||
	    write_metrics(site, request, &totals))
		web_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "Out of memory.");
	metrics_free(&totals);
	pthread_mutex_unlock(&turn);
}

static void answer_health(const struct site *site, struct web_request *request)
{
	if (hub_is_sampling(site->hub))
		fputs("ok\n", request->body);
	else
		web_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "Sampling has stopped.");
}

static bool is_cancelled(void *request)
{
	return web_request_is_cancelled(request);
}

static void answer_profile(const struct site *site, struct web_request *request)
{
	const char *seconds_text = web_request_argument(request, "seconds");
	const char *service = web_request_argument(request, "service");
	const char *compact_text = web_request_argument(request, "compact");
	uint64_t seconds = DEFAULT_PROFILE_SECONDS;
	struct recording *recording;
	bool is_compact = false;
	struct error error;
	int err;

	if (seconds_text && !text_to_u64(seconds_text, 1, MAX_PROFILE_SECONDS, &seconds)) {
		web_request_refuse(request, MHD_HTTP_BAD_REQUEST,
				   "seconds must be a whole number from 1 to the limit of %d.",
				   MAX_PROFILE_SECONDS);
		return;
	}
	if (compact_text && config_parse_flag(compact_text, &is_compact, &error)) {
		web_request_refuse(request, MHD_HTTP_BAD_REQUEST, "compact must be yes or no.");
		return;
	}
	request->content_type = "application/octet-stream";
	request->is_compressed = true;
	text_copy(request->file_name, sizeof(request->file_name), "profile.pb.gz");

	err = hub_record(site->hub,
			 &(struct profile_order){ seconds * SECOND,
						  service && *service ? service : NULL,
						  is_cancelled, request },
			 &recording);
	if (!err) {
		recording_sort(recording);
		err = is_compact ? compact_profile_write(request->body, recording)
				 : pprof_write(request->body, recording, &site->options, NULL);
		recording_free(recording);
	}
	if (err == -EBUSY)
		web_request_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS,
				   "The limit of %d profiles at once is reached. Try again later.",
				   MAX_WINDOWS);
	else if (err)
		web_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s.", strerror(-err));
}

static const struct endpoint {
	const char *path;
	enum audience audience;
	void (*answer)(const struct site *site, struct web_request *request);
} table[] = {
	{ "/metrics", AUDIENCE_ANYONE, answer_metrics },
	{ "/healthz", AUDIENCE_ANYONE, answer_health },
	{ "/debug/pprof/profile", AUDIENCE_TOKEN, answer_profile },
	{ "/", AUDIENCE_BROWSER, page_api_page },
	{ "/api/services", AUDIENCE_TOKEN, page_api_services },
	{ "/api/recording", AUDIENCE_TOKEN, page_api_recording },
	{ "/api/download", AUDIENCE_TOKEN, page_api_download },
};

static void answer_unknown(const struct site *site, struct web_request *request)
{
	(void)site;
	web_request_refuse(request, MHD_HTTP_NOT_FOUND, "No such path. These exist:");
	array_for_each(endpoint, table)
		fprintf(request->body, "%s\n", endpoint->path);
}

void endpoints_answer(struct web_request *request, void *context)
{
	const struct endpoints *endpoints = context;
	struct endpoint found = { .audience = AUDIENCE_ANYONE, .answer = answer_unknown };

	array_for_each(endpoint, table)
		if (strcmp(endpoint->path, request->path) == 0)
			found = *endpoint;
	if (found.answer == answer_metrics && endpoints->metrics_need_token)
		found.audience = AUDIENCE_TOKEN;
	if (auth_admits(&endpoints->site.auth, found.audience, request))
		found.answer(&endpoints->site, request);
}
