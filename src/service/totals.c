#include "service/totals.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "format/prometheus/prometheus.h"

/*
 * The series of one service may take this many bytes of a text scrape. None weighs less than
 * LIGHTEST_SERIES, so that whatever fits here also fits a recording.
 */
#define DETAILED_BYTES 12000000
#define COARSE_BYTES 1500000
#define GUARANTEED_BYTES 1000000
#define POOL_BYTES 50000000
#define LIGHTEST_SERIES (DETAILED_BYTES / MAX_SERIES)

/*
 * A service's counts outlast its processes, so that a restart does not reset them. A script that
 * ran briefly and served nothing is no service, and all but the count of its exits is soon
 * forgotten.
 */
#define LASTING_AFTER (60 * SECOND)
#define LASTING_KEPT_FOR (600 * SECOND)
#define BRIEF_KEPT_FOR (10 * SECOND)
/* How long nodeprof_target_up stays 0, for a process that was ever shown as 1. */
#define END_SHOWN_FOR (60 * SECOND)

struct service {
	uint64_t name_hash;
	uint64_t first_seen, last_seen;
	bool is_lasting, has_exits;
};

struct running {
	uint64_t pid_hash;
	uint64_t service_hash;
	uint64_t last_seen;
};

struct new_series {
	uint64_t name_hash;
	uint64_t made_at;
};

static size_t weigh(const struct series_name *name, const void *options)
{
	return MAX(prometheus_text_size(name, options), LIGHTEST_SERIES);
}

void totals_init(struct totals *totals, const struct write_options *options)
{
	*totals = (struct totals){
		.limits = { weigh, options, DETAILED_BYTES, COARSE_BYTES, GUARANTEED_BYTES,
			    POOL_BYTES },
		.services = TABLE_OF(struct service, name_hash),
		.processes = TABLE_OF(struct running, pid_hash),
		.new_series = TABLE_OF(struct new_series, name_hash),
	};
	metrics_init_within(&totals->metrics, &totals->limits);
	totals->metrics.is_public = true;
}

void totals_free(struct totals *totals)
{
	metrics_free(&totals->metrics);
	table_free(&totals->services);
	table_free(&totals->processes);
	table_free(&totals->new_series);
}

static uint64_t hash_of(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t hash_of_series(const struct series_name *name)
{
	uint64_t hash = hash_more(hash_of(name->service), &name->metric, sizeof(name->metric));

	for (size_t i = 0; metric_catalog[name->metric].labels[i]; i++)
		hash = hash_more(hash, name->labels[i], strlen(name->labels[i]) + 1);
	return hash;
}

static bool counts_exits(enum metric_id metric)
{
	return metric == METRIC_PROCESS_EXITS || metric == METRIC_PROCESS_RESTARTS;
}

static int notice(struct totals *totals, const struct series_name *name, double value)
{
	uint64_t service_hash = hash_of(name->service), now = totals->updated_at;
	struct service *service = table_get(&totals->services, &service_hash);
	struct running *process;

	if (!service)
		return -ENOMEM;
	if (!service->first_seen || now - service->last_seen > BRIEF_KEPT_FOR)
		service->first_seen = now;
	service->last_seen = now;
	service->is_lasting |= name->metric == METRIC_HTTP_SERVER_REQUESTS && value;
	service->has_exits |= counts_exits(name->metric) && value;
	if (name->metric != METRIC_TARGET_UP || !value)
		return 0;

	service->is_lasting |= now - service->first_seen >= LASTING_AFTER;
	process = table_get(&totals->processes,
			    &(uint64_t){ hash_of(series_label(name, LABEL_PID)) });
	if (!process)
		return -ENOMEM;
	process->service_hash = service_hash;
	process->last_seen = now;
	return 0;
}

static void forget_old(struct totals *totals)
{
	uint64_t now = totals->updated_at;

	for (uint32_t i = totals->services.count; i-- > 0;) {
		struct service *service = table_at(&totals->services, i);

		if (now - service->last_seen >
		    (service->is_lasting || service->has_exits ? LASTING_KEPT_FOR : BRIEF_KEPT_FOR))
			table_remove(&totals->services, service);
	}
	for (uint32_t i = totals->processes.count; i-- > 0;) {
		struct running *process = table_at(&totals->processes, i);

		if (now - process->last_seen > END_SHOWN_FOR)
			table_remove(&totals->processes, process);
	}
	for (uint32_t i = totals->new_series.count; i-- > 0;) {
		struct new_series *series = table_at(&totals->new_series, i);

		if (now - series->made_at > MAX_ZERO_SHOWN)
			table_remove(&totals->new_series, series);
	}
}

static const struct service *service_of(const struct totals *totals, const struct series_name *name)
{
	return table_find(&totals->services, &(uint64_t){ hash_of(name->service) });
}

/* Whether it stays for LASTING_KEPT_FOR after its service was last seen, or longer. */
static bool lasts(const struct totals *totals, const struct series_name *name)
{
	const struct service *service = service_of(totals, name);

	if (metric_catalog[name->metric].is_reading || metric_is_of_process(name->metric))
		return false;
	return !*name->service || strcmp(name->service, OWN_SERVICE) == 0 ||
	       (service && (service->is_lasting || counts_exits(name->metric)));
}

struct update {
	const struct totals *totals;
	const struct metrics *taken;
};

static bool stands(const struct metrics *taken, const struct series_name *name, const char *pid)
{
	return metric_catalog[name->metric].may_stand &&
	       !metrics_find(taken, SERIES(METRIC_HEAP_TOTAL, name->service, pid, "main")) &&
	       metrics_find(taken, SERIES(METRIC_HEAP_USED, name->service, pid, "main"));
}

static bool is_kept(const struct series_name *name, void *context)
{
	const struct update *update = context;
	const struct totals *totals = update->totals;
	const char *pid = series_label(name, LABEL_PID);
	const struct running *process;
	const struct service *service;

	if (lasts(totals, name))
		return true;
	service = service_of(totals, name);
	if (!service ||
	    (!service->is_lasting && totals->updated_at - service->last_seen > BRIEF_KEPT_FOR))
		return false;
	if (metric_catalog[name->metric].is_reading && name->metric != METRIC_TARGET_UP)
		return stands(update->taken, name, pid) || metrics_find(update->taken, name);
	if (!pid)
		return true;
	/* A process that now has another name has not ended, and is not shown so. */
	process = table_find(&totals->processes, &(uint64_t){ hash_of(pid) });
	return process && process->service_hash == service->name_hash;
}

/*
 * So that any scraper has seen a 0 before a route's first 500. A route that has only refused
 * requests may be a scanner's, and real series come first where room is short.
 */
static int expect_failure(struct metrics *metrics, const struct series *series)
{
	struct series_name name = metrics_name(metrics, series);
	int status = metric_label_index(name.metric, LABEL_STATUS);

	if (name.metric != METRIC_HTTP_SERVER_DURATION || *name.labels[status] == '4' ||
	    !series_budget_is_ample(&metrics->budget, series->key.service))
		return 0;
	name.labels[status] = "500";
	return metrics_series(metrics, &name) ? 0 : -ENOMEM;
}

static int welcome(struct totals *totals, const struct series *series)
{
	struct series_name name = metrics_name(&totals->metrics, series);
	struct new_series *entry;

	/* Any other might be gone before its count was shown. */
	if (!lasts(totals, &name))
		return 0;
	entry = table_get(&totals->new_series, &(uint64_t){ hash_of_series(&name) });
	if (!entry)
		return -ENOMEM;
	entry->made_at = totals->updated_at;
	return expect_failure(&totals->metrics, series);
}

int totals_update(struct totals *totals, const struct metrics *taken, uint64_t now)
{
	struct metrics *metrics = &totals->metrics;
	uint32_t first_new;
	int err = 0;

	totals->updated_at = now;
	table_for_each(const struct series, series, &taken->series) {
		struct series_name name = metrics_name(taken, series);

		err = err ?: notice(totals, &name, series->value);
	}
	forget_old(totals);
	err = err ?: metrics_retain(metrics, is_kept, &(struct update){ totals, taken });
	err = err ?: metrics_fold_like(metrics, taken);
	/* A process is up only if this take says so. */
	table_for_each(struct series, series, &metrics->series)
		if (series->key.metric == METRIC_TARGET_UP)
			series->value = 0;

	first_new = metrics->series.count;
	err = metrics_add_all(metrics, taken) ?: err;
	for (uint32_t i = first_new; i < metrics->series.count && !err; i++)
		err = welcome(totals, table_at(&metrics->series, i));
	return err;
}

int totals_inherit(struct totals *totals, const struct metrics *earlier, uint64_t now)
{
	int err = totals_update(totals, earlier, now);

	table_free(&totals->new_series);
	return err;
}

int totals_copy(const struct totals *totals, uint64_t zero_after, struct metrics *copy)
{
	int err;

	copy->is_unlimited = true;
	err = metrics_add_all(copy, &totals->metrics);
	if (err || !totals->new_series.count || zero_after >= totals->updated_at)
		return err;
	table_for_each(struct series, series, &copy->series) {
		struct series_name name = metrics_name(copy, series);
		const struct new_series *entry =
			table_find(&totals->new_series, &(uint64_t){ hash_of_series(&name) });

		if (!entry || entry->made_at <= zero_after)
			continue;
		series->value = 0;
		if (series->histogram)
			*series->histogram = (struct histogram){ 0 };
	}
	return 0;
}
