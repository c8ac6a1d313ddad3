/* What was not measured, so that the lack of other findings is never taken for health. */
#include <string.h>

#include "report/findings/rules/rules.h"
#include "report/words.h"

#define UNNAMED_SHARE 0.5
#define LOST_SHARE 0.2
/* Below this it is what the internet sends to any open port. */
#define NOT_UNDERSTOOD_SHARE 0.2
/* CPU time of so many sampling periods surely gives a sample. */
#define PERIODS_WITH_A_SAMPLE 100

static void add(const struct inquiry *inquiry, enum blind_spot spot, struct finding finding)
{
	finding.rule = RULE_NOT_MEASURED;
	finding.severity = spot == BLIND_TO_GAPS || spot == BLIND_TO_TRAFFIC ? SEVERITY_NOTICE
									     : SEVERITY_WARNING;
	finding.weight = 1;
	finding.blind_spot = spot;
	findings_add(inquiry->findings, &finding);
}

static bool is_empty(const struct recording *recording)
{
	return !recording->samples.count && !recording->events.count &&
	       !recording->coverage.watches.count &&
	       !metrics_has(&recording->metrics, SERIES(METRIC_TARGET_UP, NULL));
}

static void judge_coverage(const struct inquiry *inquiry)
{
	const struct recording *recording = inquiry->recording;
	struct finding missing = { .period_ns = span_length(recording_range(recording)) };
	struct finding lost = { 0 };
	span_list gaps;

	inquiry->findings->out_of_memory |= summarize_gaps(recording, &gaps) != 0;
	vec_for_each(gap, &gaps) {
		missing.count++;
		missing.total_ns += span_length(*gap);
	}
	vec_free(&gaps);
	missing.share = share_of(missing.total_ns, missing.period_ns);
	if (is_empty(recording))
		add(inquiry, BLIND_TO_RANGE, (struct finding){ .period_ns = missing.period_ns });
	else if (missing.count)
		add(inquiry, BLIND_TO_GAPS, missing);

	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		lost.count = coverage_lost_segments(&recording->coverage, kind);
		lost.loss = kind;
		if (lost.count)
			add(inquiry, BLIND_TO_SEGMENTS, lost);
	}
}

/* One finding for each event of a service, however many of its hooks are down. */
static void judge_hooks(const struct inquiry *inquiry)
{
	struct table told = SET_OF(uint64_t);

	for_each_series_of(METRIC_PROBE_UP, series, inquiry->metrics) {
		struct series_name name = metrics_name(inquiry->metrics, series);
		struct finding finding = { .subject.service = name.service,
					   .hook = series_label(&name, LABEL_HOOK),
					   .profile = series_label(&name, LABEL_EVENT) };
		uint64_t identity = finding_identity(&finding);

		if (trend_of(&inquiry->trends, series)->lowest >= 1 || table_find(&told, &identity))
			continue;
		inquiry->findings->out_of_memory |= !table_get(&told, &identity);
		add(inquiry, BLIND_TO_EVENT, finding);
	}
	table_free(&told);
}

struct naming {
	uint32_t pid;
	uint64_t all, unnamed;
};

/*
 * By stack. A stripped library's frames are unnamed too, but say whose they are; code that V8 made
 * and nodeprof could not name says nothing.
 */
static bool *find_unknown_code(const struct stacks *stacks)
{
	bool *is_unknown = calloc(stacks_count(stacks), sizeof(*is_unknown));

	for (uint32_t id = 1; is_unknown && id < stacks_count(stacks); id++) {
		struct frame frame = stacks_frame(stacks, id);

		/* What matters is whether the innermost JavaScript has a name. */
		is_unknown[id] =
			frame.kind == FRAME_UNNAMED && strcmp(frame.name, NAME_UNKNOWN) == 0;
		if (frame.kind != FRAME_JS)
			is_unknown[id] |= is_unknown[stacks_node(stacks, id)->caller];
	}
	return is_unknown;
}

static void judge_names(const struct inquiry *inquiry, uint32_t index)
{
	const struct recording *recording = inquiry->recording;
	const struct profile *profile = &recording->profiles.items[index];
	struct table processes = TABLE_OF(struct naming, pid);
	bool *is_unknown = find_unknown_code(&recording->stacks), ok = is_unknown;

	table_for_each(const struct sample, sample, &recording->samples) {
		if (!ok || sample->key.profile != index)
			continue;

		struct naming *process = table_get(&processes, &sample->key.pid);

		ok = process;
		if (!process)
			break;
		process->all += sample->weight;
		process->unnamed += is_unknown[sample->key.stack] ? sample->weight : 0;
	}
	table_for_each(const struct naming, process, &processes) {
		double share = share_of(process->unnamed, process->all);

		if (share > UNNAMED_SHARE && !is_handful(profile, process->all))
			add(inquiry, BLIND_TO_NAMES,
			    (struct finding){ .subject = subject_of_process(inquiry, process->pid),
					      .share = share,
					      .profile = profile->event });
	}
	inquiry->findings->out_of_memory |= !ok;
	table_free(&processes);
	free(is_unknown);
}

static double service_value(const struct metrics *metrics, enum metric_id metric,
			    const char *service)
{
	const struct series *series = metrics_find(metrics, SERIES(metric, service));

	return series ? series->value : 0;
}

static void judge_samples(const struct inquiry *inquiry, const struct profile *cpu)
{
	for_each_series_of(METRIC_SAMPLES, series, inquiry->metrics) {
		const char *service = metrics_name(inquiry->metrics, series).service;
		double lost = service_value(inquiry->metrics, METRIC_LOST_SAMPLES, service);
		double used = service_value(inquiry->metrics, METRIC_TARGET_CPU, service);
		struct finding finding = { .subject.service = service,
					   .count = to_uint64(lost),
					   .profile = cpu->event };
		bool is_unsampled = !series->value && !lost && cpu->period_ns &&
				    used >= to_seconds(PERIODS_WITH_A_SAMPLE * cpu->period_ns);

		if (is_unsampled)
			finding.total_ns = to_uint64(used * SECOND + 0.5);
		else
			finding.share = share_of(finding.count, to_uint64(lost + series->value));
		if (is_unsampled || (finding.share >= LOST_SHARE && finding.count >= HANDFUL))
			add(inquiry, BLIND_TO_SAMPLES, finding);
	}
}

static void judge_traffic(const struct inquiry *inquiry)
{
	for_each_series_of(METRIC_DROPPED, series, inquiry->metrics) {
		struct series_name name = metrics_name(inquiry->metrics, series);
		struct finding finding = { .subject.service = name.service,
					   .count = to_uint64(series->value) };

		if (strcmp(series_label(&name, LABEL_REASON), "http_not_understood") != 0 ||
		    !finding.count)
			continue;
		finding.out_of =
			to_uint64(metrics_sum(inquiry->metrics, SERIES(METRIC_CONNECTIONS_OPENED,
								       name.service, "server")));
		finding.out_of = MAX(finding.out_of, finding.count);
		finding.share = share_of(finding.count, finding.out_of);
		if (finding.share >= NOT_UNDERSTOOD_SHARE)
			add(inquiry, BLIND_TO_TRAFFIC, finding);
	}
}

void judge_blind_spots(const struct inquiry *inquiry)
{
	const struct recording *recording = inquiry->recording;
	int cpu = recording_find_profile(recording, "cpu");

	judge_coverage(inquiry);
	judge_hooks(inquiry);
	judge_traffic(inquiry);
	if (recording->profiles.count)
		judge_names(inquiry, MAX(cpu, 0));
	if (cpu >= 0)
		judge_samples(inquiry, &recording->profiles.items[cpu]);
}
