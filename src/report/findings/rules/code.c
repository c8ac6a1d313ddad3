/* Functions that stand out in a service's profiles. */
#include <string.h>

#include "report/findings/rules/rules.h"
#include "report/words.h"

#define HOT_FUNCTION_SHARE 0.2
#define REPEATED_DEOPTS 5
#define MAX_DEOPTIMISED 3 /* functions of one service */

typedef void (*profile_judge)(const struct inquiry *inquiry, const char *service,
			      const struct profile_summary *summary);

static void judge_hot_functions(const struct inquiry *inquiry, const char *service,
				const struct profile_summary *summary)
{
	const struct recording *recording = inquiry->recording;
	const struct profile *profile = &recording->profiles.items[summary->profile];

	vec_for_each(cost, &summary->functions) {
		double share = share_of(cost->self, summary->total);

		if (share < HOT_FUNCTION_SHARE || is_handful(profile, cost->self))
			break;
		if (stacks_function(&recording->stacks, cost->function)->kind == FRAME_JS)
			findings_add(inquiry->findings,
				     &(struct finding){ RULE_HOT_FUNCTION,
							SEVERITY_NOTICE,
							share,
							{ service },
							.share = share,
							.profile = profile->event,
							.stack = cost->hottest_stack });
	}
}

static const char *last_deopt_reason(const struct inquiry *inquiry, const char *service,
				     const char *function)
{
	for (size_t i = inquiry->recording->events.count; i-- > 0;) {
		const struct event *event = &inquiry->recording->events.items[i];
		const struct field *name = event_field(event, "function", FIELD_TEXT);
		const struct field *reason = event_field(event, "reason", FIELD_TEXT);

		if (name && reason && !strcmp(event->name, "deopt") &&
		    !strcmp(name->text, function) &&
		    subject_of_process(inquiry, event->pid).service == service)
			return reason->text;
	}
	return NULL;
}

static void judge_deopts(const struct inquiry *inquiry, const char *service,
			 const struct profile_summary *summary)
{
	size_t named = 0;

	vec_for_each(cost, &summary->functions) {
		if (cost->self < REPEATED_DEOPTS || named == MAX_DEOPTIMISED)
			break;

		struct frame frame = stacks_frame(&inquiry->recording->stacks, cost->hottest_stack);

		if (frame.kind != FRAME_JS)
			continue;
		named++;
		findings_add(inquiry->findings,
			     &(struct finding){
				     RULE_REPEATED_DEOPTS,
				     SEVERITY_WARNING,
				     0,
				     { service },
				     .reason = last_deopt_reason(inquiry, service, frame.name),
				     .count = cost->self,
				     .profile = "deopt",
				     .stack = cost->hottest_stack });
	}
}

struct service_weight {
	const char *service; /* interned, or NULL for the samples of no known service */
	uint64_t weight;
};

/* A summary is a pass over every stack, so services with too little to judge get none. */
static void judge_each_service(const struct inquiry *inquiry, const char *event,
			       profile_judge judge)
{
	const struct recording *recording = inquiry->recording;
	struct table services = TABLE_OF(struct service_weight, service);
	int profile = recording_find_profile(recording, event);
	bool ok = true;

	table_for_each(const struct sample, sample, &recording->samples) {
		if ((int)sample->key.profile != profile)
			continue;

		const char *service = subject_of_process(inquiry, sample->key.pid).service;
		struct service_weight *entry = table_get(&services, &service);

		ok &= entry != NULL;
		if (entry)
			entry->weight += sample->weight;
	}
	table_for_each(const struct service_weight, entry, &services) {
		struct profile_summary summary;

		if (is_handful(&recording->profiles.items[profile], entry->weight))
			continue;
		if (summarize_service_profile(recording, profile, entry->service ?: "", &summary))
			ok = false;
		else
			judge(inquiry, entry->service, &summary);
		profile_summary_free(&summary);
	}
	table_free(&services);
	inquiry->findings->out_of_memory |= !ok;
}

void judge_code(const struct inquiry *inquiry)
{
	judge_each_service(inquiry, "cpu", judge_hot_functions);
	judge_each_service(inquiry, "wall", judge_hot_functions);
	judge_each_service(inquiry, "deopt", judge_deopts);
}
