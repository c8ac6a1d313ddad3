#include "service/totals.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/*
 * A service's counts outlast its processes, so that a restart does not reset them. A script that
 * ran briefly and served nothing is no service, and is soon forgotten.
 */
#define LASTING_AFTER (60 * SECOND)
#define LASTING_KEPT_FOR (600 * SECOND)
#define BRIEF_KEPT_FOR (10 * SECOND)

struct service {
	uint64_t name_hash;
	uint64_t first_seen, last_seen;
	bool is_lasting;
};

/* How long nodeprof_target_up stays 0, for a process that was ever shown as 1. */
#define END_SHOWN_FOR (60 * SECOND)

struct running {
	uint64_t pid_hash;
	uint64_t last_seen;
};

void totals_init(struct totals *totals)
{
	metrics_init(&totals->metrics);
	totals->services = TABLE_OF(struct service, name_hash);
	totals->processes = TABLE_OF(struct running, pid_hash);
}

void totals_free(struct totals *totals)
{
	metrics_free(&totals->metrics);
	table_free(&totals->services);
	table_free(&totals->processes);
}

static uint64_t hash_of(const char *name)
{
	return hash_bytes(name, strlen(name));
}

static int notice(struct totals *totals, const struct series_name *name, double value, uint64_t now)
{
	struct service *service =
		table_get(&totals->services, &(uint64_t){ hash_of(name->service) });
	struct running *process;

	if (!service)
		return -ENOMEM;
	service->first_seen = service->first_seen ?: now;
	service->last_seen = now;
	service->is_lasting |= name->metric == METRIC_HTTP_SERVER_REQUESTS && value;
	if (name->metric != METRIC_TARGET_UP || !value)
		return 0;

	service->is_lasting |= now - service->first_seen >= LASTING_AFTER;
	process = table_get(&totals->processes, &(uint64_t){ hash_of(name->labels[0]) });
	if (!process)
		return -ENOMEM;
	process->last_seen = now;
	return 0;
}

static void forget(struct totals *totals, uint64_t now)
{
	for (uint32_t i = totals->services.count; i-- > 0;) {
		struct service *service = table_at(&totals->services, i);

		if (now - service->last_seen >
		    (service->is_lasting ? LASTING_KEPT_FOR : BRIEF_KEPT_FOR))
			table_remove(&totals->services, service);
	}
	for (uint32_t i = totals->processes.count; i-- > 0;) {
		struct running *process = table_at(&totals->processes, i);

		if (now - process->last_seen > END_SHOWN_FOR)
			table_remove(&totals->processes, process);
	}
}

static bool is_kept(const struct series_name *name, void *context)
{
	const struct totals *totals = context;

	if (!table_find(&totals->services, &(uint64_t){ hash_of(name->service) }) &&
	    *name->service && strcmp(name->service, OWN_SERVICE) != 0)
		return false;
	if (name->metric == METRIC_TARGET_UP)
		return table_find(&totals->processes, &(uint64_t){ hash_of(name->labels[0]) });
	return !metric_catalog[name->metric].is_reading;
}

int totals_update(struct totals *totals, const struct metrics *news, uint64_t now)
{
	int err = 0;

	table_for_each(const struct series, series, &news->series) {
		struct series_name name = metrics_name(news, series);

		err = err ?: notice(totals, &name, series->value, now);
	}
	forget(totals, now);
	err = err ?: metrics_retain(&totals->metrics, is_kept, totals);
	/* A process is up only if the news says so. */
	table_for_each(struct series, series, &totals->metrics.series)
		if (series->key.metric == METRIC_TARGET_UP)
			series->value = 0;
	return metrics_merge(&totals->metrics, news) ?: err;
}
