/*
 * The allowance is a share of the targets' CPU time, or of one CPU where they use less: an idle
 * process would otherwise allow nothing. Over it, whatever costs most gives way, a step at a time.
 *
 * Sampling slows down, and a family that can thins out. Both lose only precision, and step back up
 * when there is room. An event that the user added is shed, once the excess is more than a burst. A
 * default event never is: where counting alone costs too much, nodeprof goes on and says so.
 */
#include "session/overhead.h"

#include "events/cpu.h"
#include "session/attachment.h"
#include "session/core.h"

#define WINDOW (9 * SECOND / 10)
#define WINDOWS_TO_STEP_DOWN 2
#define WINDOWS_TO_STEP_UP 5
#define MIN_FREQUENCY 5
#define THINNING_STEP 4
#define THINNEST 16
/* Giving up what costs less than this part of the allowance would only lose its results. */
#define NEGLIGIBLE_PART 8
#define EXCESS_TO_SHED (250 * MILLISECOND)

struct spending {
	uint64_t total_ns, allowed_ns;
	uint64_t sampling_ns;  /* with the agent's, most of which goes on naming samples */
	uint64_t thinnable_ns; /* of the families that can thin out */
	/* The dearest of those that can be shed. */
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
	*overhead = (struct overhead){ session, clock_own_cpu(), sampler_cpu(),
				       now,	sampler_cpu(),	 .thinning = 1 };
}

static bool can_be_shed(const struct family *family)
{
	for (enum event_id id = 0; id < EVENT_COUNT; id++)
		if (family->events & EVENT_BIT(id) && event_types[id].by_default)
			return false;
	return family->events;
}

static void add_costs(struct spending *spending, struct tracee *tracee)
{
	const struct costs *costs = &attachment_of(tracee)->costs;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		const struct family *family = tracee->session->families[id];
		uint64_t ns = costs->family_ns[id];

		spending->total_ns += ns;
		if (id == FAMILY_CPU) {
			spending->sampling_ns += ns;
		} else if (family->thin_out) {
			spending->thinnable_ns += ns;
		} else if (tracee->states[id] && ns > spending->family_ns && can_be_shed(family)) {
			spending->tracee = tracee;
			spending->family = id;
			spending->family_ns = ns;
		}
	}
}

static struct spending collect(struct session *session, uint64_t agent_ns, uint64_t elapsed_ns)
{
	struct spending spending = { .total_ns = agent_ns };
	uint64_t target_ns = 0;

	for_each_tracee(entry, session) {
		add_costs(&spending, entry->tracee);
		target_ns += attachment_of(entry->tracee)->costs.target_ns;
	}
	if (session->states[FAMILY_CPU])
		spending.sampling_ns += agent_ns;
	spending.allowed_ns = MAX(target_ns, elapsed_ns) * session->options.max_overhead / 100;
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
	for_each_tracee(entry, session)
		tracee_warn(
			entry->tracee,
			"to stay under --max-overhead %g%%, sampling changed to %.3g Hz. Weights are still in samples at %u Hz.",
			session->options.max_overhead, (double)frequency / weight, frequency);
}

/* A process that has next to no part in the cost keeps its detail. */
static void apply_thinning(const struct overhead *overhead, const struct spending *spending)
{
	struct session *session = overhead->session;
	uint64_t least_ns =
		spending->thinnable_ns / NEGLIGIBLE_PART / MAX(session->tracees.count, 1);

	for_each_tracee(entry, session) {
		const struct costs *costs = &attachment_of(entry->tracee)->costs;

		for (enum family_id id = 0; id < FAMILY_COUNT; id++)
			if (entry->tracee->states[id] && session->families[id]->thin_out)
				session->families[id]->thin_out(
					entry->tracee,
					costs->family_ns[id] > least_ns ? overhead->thinning : 1);
	}
}

static void shed_if_due(struct overhead *overhead, const struct spending *spending)
{
	struct session *session = overhead->session;
	struct error why;

	overhead->excess_ns += MIN(spending->total_ns - spending->allowed_ns, spending->family_ns);
	if (!spending->tracee || overhead->excess_ns < EXCESS_TO_SHED)
		return;
	error_describe(
		&why,
		"to stay under --max-overhead %g%%, the %s probes no longer watch process %u, and their counts stop here. Raise the limit to keep them.",
		session->options.max_overhead, session->families[spending->family]->name,
		spending->tracee->pid);
	attachment_shed(spending->tracee, spending->family, &why);
	overhead->excess_ns = 0;
}

static void own_up(const struct session *session)
{
	for_each_tracee(entry, session)
		tracee_warn(
			entry->tracee,
			"counting alone costs more than --max-overhead %g%%. nodeprof goes on, so that its counters stay exact; fewer events (-e) would cost less.",
			session->options.max_overhead);
}

static void step_down(struct overhead *overhead, const struct spending *spending)
{
	struct session *session = overhead->session;
	uint32_t weight = core_control(session)->sample_weight;
	uint64_t negligible_ns = spending->allowed_ns / NEGLIGIBLE_PART;
	uint64_t sampling_ns = session->options.frequency >= 2 * weight * MIN_FREQUENCY
				       ? spending->sampling_ns
				       : 0;
	uint64_t thinnable_ns = overhead->thinning < THINNEST ? spending->thinnable_ns : 0;

	if (spending->family_ns > MAX(sampling_ns, thinnable_ns)) {
		shed_if_due(overhead, spending);
		return;
	}
	if (++overhead->windows_over < WINDOWS_TO_STEP_DOWN)
		return;
	overhead->windows_over = 0;
	if (MAX(sampling_ns, thinnable_ns) <= negligible_ns)
		own_up(session);
	else if (thinnable_ns > sampling_ns)
		overhead->thinning *= THINNING_STEP;
	else
		set_sample_weight(overhead, 2 * weight);
}

/* Only where it would still be under the allowance if what it restores cost twice as much. */
static void step_up(struct overhead *overhead, const struct spending *spending)
{
	uint32_t weight = core_control(overhead->session)->sample_weight;
	uint64_t room_ns = spending->allowed_ns - spending->total_ns;
	bool can_speed_up = weight > 1 && 2 * spending->sampling_ns <= room_ns;
	bool can_restore = overhead->thinning > 1 && spending->thinnable_ns <= room_ns;

	overhead->windows_with_room =
		can_speed_up || can_restore ? overhead->windows_with_room + 1 : 0;
	if (overhead->windows_with_room < WINDOWS_TO_STEP_UP)
		return;
	if (can_restore)
		overhead->thinning = 1;
	else
		set_sample_weight(overhead, weight / 2);
}

static void enforce(struct overhead *overhead, const struct spending *spending)
{
	if (spending->total_ns > spending->allowed_ns) {
		overhead->windows_with_room = 0;
		step_down(overhead, spending);
	} else {
		overhead->windows_over = 0;
		overhead->excess_ns = 0;
		step_up(overhead, spending);
	}
	apply_thinning(overhead, spending);
	for_each_tracee(entry, overhead->session)
		attachment_of(entry->tracee)->costs = (struct costs){ 0 };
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
	spending = collect(session, agent_ns - overhead->window_agent_ns,
			   now - overhead->window_start);
	enforce(overhead, &spending);
	overhead->window_start = now;
	overhead->window_agent_ns = agent_ns;
}
