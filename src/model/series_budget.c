#include "model/series_budget.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

const struct series_limits recording_series_limits = {
	.detailed = MAX_SERIES,
	.coarse = 2000,
	.guaranteed = 1000,
	.pool = 50000,
};

struct usage {
	uint32_t service;
	size_t detailed, coarse;
};

void series_budget_init(struct series_budget *budget, const struct series_limits *limits)
{
	*budget = (struct series_budget){ limits, TABLE_OF(struct usage, service) };
}

void series_budget_free(struct series_budget *budget)
{
	table_free(&budget->services);
	budget->pool_used = 0;
}

/* Readings and series of one process are bounded by the processes, and drop reasons by the source.
 */
static bool takes_room(enum metric_id metric)
{
	return !metric_catalog[metric].is_reading && metric_catalog[metric].labels[0] &&
	       !metric_is_of_process(metric) && metric != METRIC_DROPPED;
}

static bool has_few_values(const char *label)
{
	static const char *const labels[] = {
		LABEL_METHOD,	   LABEL_STATUS,     LABEL_THREAD, LABEL_KIND,
		LABEL_EVENT,	   LABEL_REASON,     "url_scheme", "held",
		"cause",	   "role",	     "direction",  "db_system_name",
		"rpc_system_name", LABEL_RPC_STATUS,
	};

	array_for_each(known, labels)
		if (strcmp(*known, label) == 0)
			return true;
	return false;
}

static bool is_detail(const struct series_name *name, size_t index)
{
	const char *value = name->labels[index];

	return value && *value && strcmp(value, OVERFLOW_LABEL) != 0 &&
	       !has_few_values(metric_catalog[name->metric].labels[index]);
}

static bool is_detailed(const struct series_name *name)
{
	for (size_t i = 0; metric_catalog[name->metric].labels[i]; i++)
		if (is_detail(name, i))
			return true;
	return false;
}

static size_t weigh(const struct series_budget *budget, const struct series_name *name)
{
	return budget->limits->weigh ? budget->limits->weigh(name, budget->limits->context) : 1;
}

static struct usage usage_of(const struct series_budget *budget, uint32_t service)
{
	const struct usage *usage = table_find(&budget->services, &service);

	return usage ? *usage : (struct usage){ service };
}

static size_t taken_from_pool(const struct series_budget *budget, size_t used, size_t weight)
{
	return MAX(used + weight, budget->limits->guaranteed) -
	       MAX(used, budget->limits->guaranteed);
}

static bool has_room(const struct series_budget *budget, uint32_t service,
		     const struct series_name *name)
{
	struct usage usage = usage_of(budget, service);
	size_t weight = weigh(budget, name);
	size_t pooled = taken_from_pool(budget, usage.detailed, weight);

	if (!is_detailed(name))
		return usage.coarse + weight <= budget->limits->coarse;
	return usage.detailed + weight <= budget->limits->detailed &&
	       (!pooled || budget->pool_used + pooled <= budget->limits->pool);
}

bool series_budget_coarsen(const struct series_budget *budget, uint32_t service,
			   struct series_name *name)
{
	bool is_first_step = is_detailed(name), has_changed = false;

	if (!takes_room(name->metric) || has_room(budget, service, name))
		return false;
	for (size_t i = 0; metric_catalog[name->metric].labels[i]; i++) {
		if (is_first_step && !is_detail(name, i))
			continue;
		has_changed |= strcmp(name->labels[i] ?: "", OVERFLOW_LABEL) != 0;
		name->labels[i] = OVERFLOW_LABEL;
	}
	return has_changed;
}

int series_budget_charge(struct series_budget *budget, uint32_t service,
			 const struct series_name *name)
{
	struct usage *usage;
	size_t weight;

	if (!takes_room(name->metric))
		return 0;
	usage = table_get(&budget->services, &service);
	if (!usage)
		return -ENOMEM;
	weight = weigh(budget, name);
	if (!is_detailed(name)) {
		usage->coarse += weight;
		return 0;
	}
	budget->pool_used += taken_from_pool(budget, usage->detailed, weight);
	usage->detailed += weight;
	return 0;
}

bool series_budget_is_ample(const struct series_budget *budget, uint32_t service)
{
	return usage_of(budget, service).detailed < budget->limits->detailed / 2 &&
	       budget->pool_used < budget->limits->pool / 2;
}
