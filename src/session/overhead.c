/*
 * The allowance is a share of the targets' CPU time, or of one CPU where they use less: an idle
 * process would otherwise allow nothing. Over it, the dearest probe gives way. Sampling is slowed,
 * which loses only precision, and sped up again later. Any other probe can only be shed, so that
 * waits until the excess is more than a burst.
 */
#include "session/overhead.h"

#include "events/cpu.h"
#include "session/attachment.h"
#include "session/core.h"

#define WINDOW (9 * SECOND / 10)
#define WINDOWS_TO_SLOW_DOWN 2
#define WINDOWS_TO_SPEED_UP 30
#define MIN_FREQUENCY 5
#define EXCESS_TO_SHED (250 * MILLISECOND)
#define EXCESS_TO_SHED_DEFAULT_EVENT (5 * SECOND)

struct spending {
	uint64_t total_ns, target_ns;
	uint64_t sampling_ns; /* with the agent's, most of which goes on naming samples */
	/* The dearest of the others. */
	struct tracee *tracee;
	enum family_id family;
	uint64_t family_ns;
};

static uint64_t exempt_ns;

void overhead_exempt(uint64_t cpu_ns)
{
	exempt_ns += cpu_ns;
}

static uint64_t sampler_cpu(void)
{
	return clock_thread_cpu() - exempt_ns;
}

void overhead_begin(struct overhead *overhead, struct session *session, uint64_t now)
{
	*overhead =
		(struct overhead){ session, clock_own_cpu(), sampler_cpu(), now, sampler_cpu() };
}

static struct spending collect(struct session *session, uint64_t agent_ns)
{
	struct spending spending = { .total_ns = agent_ns };

	for_each_tracee(entry, session) {
		struct costs *costs = &attachment_of(entry->tracee)->costs;

		for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
			spending.total_ns += costs->family_ns[id];
			if (id == FAMILY_CPU) {
				spending.sampling_ns += costs->family_ns[id];
			} else if (id != FAMILY_CORE && entry->tracee->states[id] &&
				   costs->family_ns[id] > spending.family_ns) {
				spending.tracee = entry->tracee;
				spending.family = id;
				spending.family_ns = costs->family_ns[id];
			}
		}
		spending.target_ns += costs->target_ns;
		*costs = (struct costs){ 0 };
	}
	if (session->states[FAMILY_CPU])
		spending.sampling_ns += agent_ns;
	return spending;
}

/* Each sample then stands for `weight` of those that were asked for. */
static void set_sample_weight(struct overhead *overhead, uint32_t weight)
{
	struct session *session = overhead->session;
	uint32_t frequency = session->options.frequency;

	if (cpu_set_period(session, SECOND / frequency * weight))
		return;
	core_control(session)->sample_weight = weight;
	overhead->windows_over = overhead->windows_well_under = 0;
	for_each_tracee(entry, session)
		tracee_warn(
			entry->tracee,
			"to stay under --max-overhead %g%%, sampling changed to %.3g Hz. Weights are still in samples at %u Hz.",
			session->options.max_overhead, (double)frequency / weight, frequency);
}

static uint64_t excess_to_shed(const struct family *family)
{
	for (enum event_id id = 0; id < EVENT_COUNT; id++)
		if (family->events & EVENT_BIT(id) && event_types[id].by_default)
			return EXCESS_TO_SHED_DEFAULT_EVENT;
	return EXCESS_TO_SHED;
}

static void spend_less(struct overhead *overhead, const struct spending *spending,
		       uint64_t allowed_ns)
{
	struct session *session = overhead->session;
	uint32_t weight = core_control(session)->sample_weight;
	bool can_slow_down = session->options.frequency >= 2 * weight * MIN_FREQUENCY;
	struct error why;

	if (can_slow_down && spending->sampling_ns > spending->family_ns) {
		if (overhead->windows_over >= WINDOWS_TO_SLOW_DOWN)
			set_sample_weight(overhead, 2 * weight);
		return;
	}
	/* Shedding what costs next to nothing would only lose its results. */
	overhead->excess_ns += MIN(spending->total_ns - allowed_ns, spending->family_ns);
	if (!spending->tracee ||
	    overhead->excess_ns < excess_to_shed(session->families[spending->family]))
		return;
	error_describe(
		&why,
		"to stay under --max-overhead %g%%, the %s probes no longer watch process %u, and their counts stop here. Raise the limit to keep them.",
		session->options.max_overhead, session->families[spending->family]->name,
		spending->tracee->pid);
	attachment_shed(spending->tracee, spending->family, &why);
	overhead->excess_ns = 0;
}

static void enforce(struct overhead *overhead, const struct spending *spending, uint64_t elapsed_ns)
{
	struct session *session = overhead->session;
	uint64_t allowed_ns =
		MAX(spending->target_ns, elapsed_ns) * session->options.max_overhead / 100;
	uint32_t weight = core_control(session)->sample_weight;

	if (spending->total_ns > allowed_ns) {
		overhead->windows_over++;
		overhead->windows_well_under = 0;
		spend_less(overhead, spending, allowed_ns);
		return;
	}
	overhead->windows_over = 0;
	overhead->excess_ns = 0;
	if (weight == 1 || spending->total_ns + 2 * spending->sampling_ns > allowed_ns)
		overhead->windows_well_under = 0;
	else if (++overhead->windows_well_under >= WINDOWS_TO_SPEED_UP)
		set_sample_weight(overhead, weight / 2);
}

/* The service's queries, scrapes and history are its own cost, and no target's. */
static void charge_agent(struct overhead *overhead)
{
	struct session *session = overhead->session;
	uint64_t sampler_ns = sampler_cpu(), agent_ns = clock_own_cpu();
	uint64_t used_ns = agent_ns - overhead->agent_ns, for_targets_ns = used_ns;

	if (session->options.loses_privilege) {
		for_targets_ns = MIN(sampler_ns - overhead->sampler_ns, used_ns);
		metrics_add(&session->recording->metrics, SERIES(METRIC_OVERHEAD, OWN_SERVICE),
			    to_seconds(used_ns - for_targets_ns));
	}
	for_each_tracee(entry, session)
		tracee_add(entry->tracee, SERIES(METRIC_OVERHEAD, entry->tracee->service),
			   to_seconds(for_targets_ns) / session->tracees.count);
	overhead->agent_ns = agent_ns;
	overhead->sampler_ns = sampler_ns;
}

void overhead_account(struct overhead *overhead, uint64_t now)
{
	struct session *session = overhead->session;
	struct spending spending;
	uint64_t agent_ns;

	/* No process has been attached yet. */
	if (!session)
		return;
	charge_agent(overhead);
	if (!session->options.max_overhead || now - overhead->window_start < WINDOW)
		return;
	/* What other threads do, such as serving a page, no probe can save. */
	agent_ns = sampler_cpu();
	spending = collect(session, agent_ns - overhead->window_agent_ns);
	enforce(overhead, &spending, now - overhead->window_start);
	overhead->window_start = now;
	overhead->window_agent_ns = agent_ns;
}
