/* Findings about event loops: stalls, and saturation. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/findings/findings.h"
#include "report/words.h"

#define SATURATED_UTILIZATION 0.9
/* Stalls are critical from either of these on. Saturation is a warning from that share. */
#define CRITICAL_STALL (250 * MILLISECOND)
#define SERIOUS_SHARE 0.05
#define MAX_OTHER_CULPRITS 2

struct stall_sum {
	uint64_t count, total_ns, delayed;
	const struct event *longest;
};

struct loop {
	struct loop_key {
		uint64_t pid;
		uint64_t thread; /* a string of `names` */
	} key;
	struct stall_sum blocked, saturated;
	const struct event *ongoing;
	double utilization;
};

/* The stalls of one loop that have the same cause and function. */
struct culprit {
	struct {
		uint32_t loop, cause, function;
	} key;
	struct stall_sum sum;
};

struct survey {
	const struct recording *recording;
	struct findings *findings;
	struct strings names;
	struct table loops, culprits;
};

static void add_stall(struct stall_sum *sum, const struct event *event)
{
	sum->count++;
	sum->total_ns += event->duration_ns;
	sum->delayed += event->stall->delayed_count;
	if (!sum->longest || event->duration_ns > sum->longest->duration_ns)
		sum->longest = event;
}

static struct loop *loop_for(struct survey *survey, uint64_t pid, const char *thread)
{
	struct loop_key key = { pid, strings_intern(&survey->names, thread) };

	return key.thread == STRING_FAILED ? NULL : table_get(&survey->loops, &key);
}

/* Losing the CPU, or a collection, befalls whatever code happens to be running. */
static bool is_caused_by_code(const struct event *event)
{
	return event->stall->cause == STALL_CPU || event->stall->cause == STALL_BLOCKED;
}

static uint32_t blamed_function(const struct stacks *stacks, const struct event *event)
{
	uint32_t stack = is_caused_by_code(event) ? event->stack : STACK_EMPTY;
	uint32_t blamed = innermost_application_frame(stacks, stack);

	if (!blamed)
		blamed = stacks_innermost_js(stacks, stack);
	return blamed ? stacks_location(stacks, stacks_node(stacks, blamed)->location)->function
		      : NO_FUNCTION;
}

static bool survey_stall(struct survey *survey, const struct event *event)
{
	struct loop *loop = loop_for(survey, event->pid, event->stall->thread);
	struct culprit wanted, *culprit;

	if (!loop)
		return false;
	if (event->stall->saturated) {
		add_stall(&loop->saturated, event);
		return true;
	}
	add_stall(&loop->blocked, event);
	if (event->stall->ongoing)
		loop->ongoing = event;
	wanted = (struct culprit){ { table_index(&survey->loops, loop), event->stall->cause,
				     blamed_function(&survey->recording->stacks, event) } };
	culprit = table_get(&survey->culprits, &wanted.key);
	if (culprit)
		add_stall(&culprit->sum, event);
	return culprit != NULL;
}

static bool survey_utilization(struct survey *survey)
{
	const struct metrics *metrics = &survey->recording->metrics;

	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);
		struct loop *loop;
		uint64_t pid;

		if (name.metric != METRIC_LOOP_UTILIZATION ||
		    !text_to_u64(name.labels[0], 0, UINT32_MAX, &pid))
			continue;
		loop = loop_for(survey, pid, name.labels[1]);
		if (!loop)
			return false;
		loop->utilization = loop_utilization(metrics, series);
	}
	return true;
}

/* "Event loop", and which one where there are several. */
static struct words loop_words(const struct survey *survey, const struct loop *loop)
{
	const struct process *process = recording_find_process(survey->recording, loop->key.pid);
	const char *thread = strings_text(&survey->names, loop->key.thread);
	bool is_worker = *thread && strcmp(thread, "main") != 0;
	struct words words = words_of("Event loop%s%s", is_worker ? " of " : "",
				      is_worker ? safe_words(thread).text : "");

	if (!process || survey->recording->processes.count == 1)
		return words;
	return words_of("%s in %s (%u)", words.text, safe_words(process->service).text,
			process->pid);
}

static void say_victims(struct survey *survey, struct finding *finding, const struct loop *loop)
{
	const struct stall *stall = loop->blocked.longest->stall;
	uint64_t others = loop->blocked.delayed - stall->delayed_count;
	struct words wait = { "" }, rest = { "" };

	if (stall->listed_count)
		wait = words_of(", by up to %s", duration_text(stall->delayed[0].queue_ns).text);
	if (others)
		rest = words_of("; the other stalls delayed %s", count_words(others).text);
	if (stall->delayed_count)
		finding_say(survey->findings, finding, "it delayed %s%s%s",
			    plural_words(stall->delayed_count, "request").text, wait.text,
			    rest.text);
	else if (others)
		finding_say(survey->findings, finding, "the other stalls delayed %s",
			    plural_words(others, "request").text);
}

/* The longest stall may be a one-off, so the other places that cost the most are named too. */
static void say_other_culprits(struct survey *survey, struct finding *finding,
			       const struct loop *loop)
{
	for (int said = 0; said < MAX_OTHER_CULPRITS; said++) {
		struct culprit *worst = NULL;

		table_for_each(struct culprit, culprit, &survey->culprits)
			if (culprit->key.loop == table_index(&survey->loops, loop) &&
			    culprit->sum.count && culprit->sum.longest != loop->blocked.longest &&
			    (!worst || culprit->sum.total_ns > worst->sum.total_ns))
				worst = culprit;
		if (!worst)
			return;
		finding_say(
			survey->findings, finding, "also %s, %s%s, %s",
			times_words(worst->sum.count).text, duration_text(worst->sum.total_ns).text,
			worst->sum.count > 1 ? " in all" : "",
			is_caused_by_code(worst->sum.longest)
				? stall_words(&survey->recording->stacks, worst->sum.longest).text
				: cause_words(worst->sum.longest->stall->cause).text);
		worst->sum.count = 0;
	}
}

static void say_if_starved(struct survey *survey, struct finding *finding,
			   const struct event *event)
{
	if (event->stall->cause == STALL_STARVED)
		finding_say(
			survey->findings, finding,
			"it could have run, but had no CPU: check its CPU quota, and other load on the host");
}

static void report_stalls(struct survey *survey, const struct loop *loop)
{
	const struct stacks *stacks = &survey->recording->stacks;
	const struct event *longest = loop->blocked.longest;
	uint64_t duration = recording_duration(survey->recording);
	double share = MIN(share_of(loop->blocked.total_ns, duration), 1);
	bool is_critical = longest->duration_ns >= CRITICAL_STALL || share >= SERIOUS_SHARE;
	struct finding *finding =
		findings_add(survey->findings, is_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
			     1 + share, longest->stack);
	struct words of_all = { "" };

	if (duration)
		of_all = words_of(" (%s of %s)", percent_words(share).text,
				  duration_text(duration).text);
	finding_say(survey->findings, finding, "%s blocked %s, %s in all%s%s",
		    loop_words(survey, loop).text, times_words(loop->blocked.count).text,
		    duration_text(loop->blocked.total_ns).text, of_all.text,
		    loop->ongoing ? ", and is still blocked" : "");
	finding_say(survey->findings, finding, "longest %s%s, %s",
		    longest->stall->began_before_attach || longest->stall->ongoing ? "at least "
										   : "",
		    duration_text(longest->duration_ns).text, stall_words(stacks, longest).text);
	say_victims(survey, finding, loop);
	if (loop->ongoing && loop->ongoing != longest)
		finding_say(survey->findings, finding, "now %s",
			    stall_words(stacks, loop->ongoing).text);
	say_other_culprits(survey, finding, loop);
	say_if_starved(survey, finding, longest);
}

static void report_saturation(struct survey *survey, const struct loop *loop)
{
	uint64_t duration = recording_duration(survey->recording);
	bool is_explained = share_of(loop->blocked.total_ns, duration) > loop->utilization / 2;
	bool is_busy = loop->utilization >= SATURATED_UTILIZATION && !is_explained;
	double share = is_busy ? loop->utilization : share_of(loop->saturated.total_ns, duration);
	struct finding *finding;

	if (!is_busy && !loop->saturated.count)
		return;
	finding = findings_add(survey->findings,
			       share >= SERIOUS_SHARE ? SEVERITY_WARNING : SEVERITY_NOTICE, share,
			       STACK_EMPTY);
	if (is_busy)
		finding_say(survey->findings, finding, "%s saturated: busy %s of the time",
			    loop_words(survey, loop).text, percent_words(loop->utilization).text);
	else
		finding_say(survey->findings, finding, "%s saturated %s, %s in all",
			    loop_words(survey, loop).text, times_words(loop->saturated.count).text,
			    duration_text(loop->saturated.total_ns).text);
	if (loop->saturated.count)
		finding_say(
			survey->findings, finding,
			"many short callbacks ran back to back, for up to %s; no one function is to blame",
			duration_text(loop->saturated.longest->duration_ns).text);
	if (loop->saturated.count && loop->saturated.longest->stall->cause == STALL_STARVED)
		say_if_starved(survey, finding, loop->saturated.longest);
	else
		finding_say(
			survey->findings, finding,
			"new work has to queue: make the hottest functions cheaper, or add processes");
}

void find_loop_trouble(const struct recording *recording, struct findings *findings)
{
	struct survey survey = { recording, findings, .loops = TABLE_OF(struct loop, key),
				 .culprits = TABLE_OF(struct culprit, key) };
	struct stalls stalls;
	bool ok = summarize_stalls(recording, &stalls) == 0;

	strings_init(&survey.names);
	vec_for_each(event, &stalls.events)
		ok = ok && survey_stall(&survey, *event);
	if (ok && survey_utilization(&survey)) {
		table_for_each(const struct loop, loop, &survey.loops) {
			if (loop->blocked.count)
				report_stalls(&survey, loop);
			report_saturation(&survey, loop);
		}
	} else {
		findings->out_of_memory = true;
	}
	vec_free(&stalls.events);
	table_free(&survey.loops);
	table_free(&survey.culprits);
	strings_free(&survey.names);
}
