/* Event loops that were blocked, saturated or stopped. */
#include <string.h>

#include "model/startup_event.h"
#include "report/findings/rules/rules.h"
#include "report/words.h"

#define SATURATED_UTILIZATION 0.9
/* Stalls are critical from either of these on. Saturation is a warning from that share. */
#define CRITICAL_STALL (250 * MILLISECOND)
#define SERIOUS_SHARE 0.05
/* A process that is younger and serves nothing is starting up, or a tool: it is meant to be busy.
 */
#define SETTLED_AGE (60 * SECOND)
/* The code that listens goes on for a moment. */
#define STARTUP_MARGIN (50 * MILLISECOND)

struct stall_sum {
	struct culprit all;
	uint64_t delayed;
	const struct event *ongoing;
};

struct loop {
	struct loop_key {
		uint64_t pid;
		uint64_t thread; /* a string of `names` */
	} key;
	struct subject subject;
	struct stall_sum blocked, saturated, stopped;
	struct culprit others[MAX_OTHER_CULPRITS]; /* the heaviest first */
	double utilization;
	bool serves; /* requests were seen on this very thread */
};

struct culprit_entry {
	struct {
		uint32_t loop, cause, function;
	} key;
	struct culprit culprit;
};

struct survey {
	const struct inquiry *inquiry;
	struct span range;
	struct strings names;
	struct table loops, culprits;
	const struct event *startup; /* of a command, or NULL */
};

static bool is_worker(const struct loop *loop)
{
	return loop->subject.thread && strcmp(loop->subject.thread, "main") != 0;
}

/* Its time counts as far as it lies in the range, but the longest is the longest in all. */
static void add_to_culprit(const struct survey *survey, struct culprit *culprit,
			   const struct event *event)
{
	struct span span = { event->time, event->time + event->duration_ns };

	culprit->count++;
	culprit->total_ns += span_length(span_common(span, survey->range));
	if (!culprit->longest || event->duration_ns > culprit->longest->duration_ns)
		culprit->longest = event;
}

static void add_stall(const struct survey *survey, struct stall_sum *sum, const struct event *event)
{
	add_to_culprit(survey, &sum->all, event);
	sum->delayed += event->stall->delayed_count;
	if (event->stall->ongoing)
		sum->ongoing = event;
}

static struct loop *loop_for(struct survey *survey, uint32_t pid, const char *thread)
{
	struct loop_key key = { pid, strings_intern(&survey->names, thread) };
	struct loop *loop = key.thread == STRING_FAILED ? NULL : table_get(&survey->loops, &key);

	if (loop && !loop->subject.pid) {
		loop->subject = subject_of_process(survey->inquiry, pid);
		loop->subject.thread = thread && *thread ? thread : NULL;
	}
	return loop;
}

static uint32_t blamed_function(const struct stacks *stacks, const struct event *event)
{
	uint32_t stack = stall_is_caused_by_code(event) ? event->stack : STACK_EMPTY;
	uint32_t blamed = innermost_application_frame(stacks, stack);

	if (!blamed)
		blamed = stacks_innermost_js(stacks, stack);
	return blamed ? stacks_location(stacks, stacks_node(stacks, blamed)->location)->function
		      : NO_FUNCTION;
}

static const struct event *find_startup(const struct recording *recording)
{
	vec_for_each(event, &recording->events)
		if (strcmp(event->name, STARTUP_EVENT) == 0)
			return event;
	return NULL;
}

/* Nothing can wait for a loop that does not listen yet, and the start-up has its own finding. */
static bool is_part_of_startup(const struct survey *survey, const struct event *stall)
{
	const struct event *startup = survey->startup;

	return startup && stall->pid == startup->pid && !stall->stall->delayed_count &&
	       stall->time + stall->duration_ns <=
		       startup->time + startup->duration_ns + STARTUP_MARGIN;
}

static bool survey_stall(struct survey *survey, const struct event *event)
{
	struct loop *loop = loop_for(survey, event->pid, event->stall->thread);
	struct culprit_entry wanted, *entry;

	if (!loop || stall_is_job(event) || is_part_of_startup(survey, event))
		return loop;
	loop->serves |= event_number(event, STALL_SERVES, FIELD_BOOLEAN);
	if (event->stall->cause == STALL_STOPPED || event->stall->saturated) {
		add_stall(survey, event->stall->saturated ? &loop->saturated : &loop->stopped,
			  event);
		return true;
	}
	add_stall(survey, &loop->blocked, event);
	wanted = (struct culprit_entry){
		{ table_index(&survey->loops, loop), stall_leading_cause(event),
		  blamed_function(&survey->inquiry->recording->stacks, event) }
	};
	entry = table_get(&survey->culprits, &wanted.key);
	if (entry)
		add_to_culprit(survey, &entry->culprit, event);
	return entry != NULL;
}

static bool survey_utilization(struct survey *survey)
{
	const struct inquiry *inquiry = survey->inquiry;

	for_each_series_of(METRIC_LOOP_UTILIZATION, series, inquiry->metrics) {
		struct subject subject = subject_of_series(inquiry, series);
		struct loop *loop = loop_for(survey, subject.pid, subject.thread);

		if (!loop)
			return false;
		loop->utilization = trend_of(&inquiry->trends, series)->mean;
	}
	return true;
}

static void survey_routes(struct survey *survey)
{
	const struct recording *recording = survey->inquiry->recording;

	table_for_each(const struct sample, sample, &recording->samples) {
		if (!*recording_text(recording, sample->key.route))
			continue;

		const char *thread = recording_text(recording, sample->key.thread);
		struct loop_key key = { sample->key.pid, strings_find(&survey->names, thread) };
		struct loop *loop = table_find(&survey->loops, &key);

		if (loop)
			loop->serves = true;
	}
}

/* The longest stall may be a one-off, so the other places that cost the most are named too. */
static void rank_culprit(struct loop *loop, struct culprit culprit)
{
	if (culprit.longest == loop->blocked.all.longest)
		return;
	array_for_each(other, loop->others) {
		struct culprit lighter = *other;

		if (other->count && culprit.total_ns <= other->total_ns)
			continue;
		*other = culprit;
		culprit = lighter;
	}
}

static struct finding finding_of(const struct inquiry *inquiry, const struct loop *loop,
				 const struct stall_sum *sum, enum rule rule)
{
	uint64_t watched = watched_time(inquiry, &loop->subject);
	double share = MIN(share_of(sum->all.total_ns, watched), 1);
	uint64_t longest = sum->all.count ? sum->all.longest->duration_ns : 0;

	return (struct finding){
		rule,
		longest >= CRITICAL_STALL || share >= SERIOUS_SHARE ? SEVERITY_CRITICAL
								    : SEVERITY_WARNING,
		1 + share,
		loop->subject,
		.count = sum->all.count,
		.delayed = sum->delayed,
		.total_ns = sum->all.total_ns,
		.longest_ns = longest,
		.period_ns = watched,
		.share = share,
		.quota_cores = throttling_quota(inquiry, &loop->subject),
		.event = sum->all.longest,
		.ongoing = sum->ongoing,
	};
}

static void judge_stalls(const struct inquiry *inquiry, const struct loop *loop)
{
	struct finding finding = finding_of(inquiry, loop, &loop->blocked, RULE_STALL);

	finding.method = finding.event->stall->method;
	finding.route = finding.event->stall->route;
	finding.profile = "stall";
	finding.stack = finding.event->stack;
	memcpy(finding.others, loop->others, sizeof(finding.others));
	findings_add(inquiry->findings, &finding);
}

/* All the threads of a process stop together, so the main one speaks for them. */
static void judge_stops(const struct inquiry *inquiry, const struct loop *loop)
{
	struct finding finding = finding_of(inquiry, loop, &loop->stopped, RULE_STOPPED);

	finding.subject.thread = NULL;
	findings_add(inquiry->findings, &finding);
}

static bool is_settled(const struct inquiry *inquiry, const struct subject *subject)
{
	double started = process_value(inquiry, METRIC_PROCESS_START_TIME, subject);

	return started + to_seconds(SETTLED_AGE) < to_seconds(inquiry->recording->end) &&
	       process_value(inquiry, METRIC_TARGET_UP, subject) > 0;
}

static void judge_saturation(const struct inquiry *inquiry, const struct loop *loop)
{
	struct finding finding = finding_of(inquiry, loop, &loop->saturated, RULE_SATURATED);
	double stalled = share_of(loop->blocked.all.total_ns + loop->stopped.all.total_ns,
				  finding.period_ns);
	bool is_busy = loop->utilization >= SATURATED_UTILIZATION &&
		       stalled <= loop->utilization / 2 && (loop->serves || !is_worker(loop));
	bool has_queue = loop->saturated.delayed || (is_busy && loop->serves);

	if (!is_busy && !finding.count)
		return;
	if (is_busy) {
		finding.share = loop->utilization;
		finding.total_ns = 0;
	}
	finding.weight = finding.share;
	finding.has_queue = has_queue;
	finding.severity =
		finding.share >= SERIOUS_SHARE && (has_queue || is_settled(inquiry, &loop->subject))
			? SEVERITY_WARNING
			: SEVERITY_NOTICE;
	finding.profile = "cpu";
	findings_add(inquiry->findings, &finding);
}

static bool take_survey(struct survey *survey)
{
	struct stalls stalls;
	bool ok = summarize_stalls(survey->inquiry->recording, &stalls) == 0;

	vec_for_each(event, &stalls.events)
		ok = ok && survey_stall(survey, *event);
	vec_free(&stalls.events);
	if (!ok || !survey_utilization(survey))
		return false;
	survey_routes(survey);
	table_for_each(const struct culprit_entry, entry, &survey->culprits)
		rank_culprit(table_at(&survey->loops, entry->key.loop), entry->culprit);
	return true;
}

void judge_loops(const struct inquiry *inquiry)
{
	struct span asked = inquiry->recording->coverage.asked;
	struct survey survey = { inquiry,
				 { asked.start, asked.end ?: UINT64_MAX },
				 .loops = TABLE_OF(struct loop, key),
				 .culprits = TABLE_OF(struct culprit_entry, key) };

	survey.startup = find_startup(inquiry->recording);
	strings_init(&survey.names);
	if (take_survey(&survey)) {
		table_for_each(const struct loop, loop, &survey.loops) {
			if (loop->blocked.all.count)
				judge_stalls(inquiry, loop);
			if (loop->stopped.all.count && !is_worker(loop))
				judge_stops(inquiry, loop);
			judge_saturation(inquiry, loop);
		}
	} else {
		inquiry->findings->out_of_memory = true;
	}
	table_free(&survey.loops);
	table_free(&survey.culprits);
	strings_free(&survey.names);
}
