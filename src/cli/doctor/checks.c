#include "cli/doctor/checks.h"

#include <string.h>

#include "base/log.h"
#include "cli/live.h"
#include "report/summary.h"
#include "report/words.h"
#include "session/families.h"
#include "session/requirements.h"

#define SAMPLING_TIME SECOND
#define TOLERATED_UNNAMED_SHARE 0.05

/* The log's sink has no context. */
static struct {
	struct examination *examination;
	struct check *check;
} listener;

static const char *keep(struct examination *examination, const char *text)
{
	uint32_t id = strings_intern(&examination->texts, text);

	examination->out_of_memory |= id == STRING_FAILED;
	return id == STRING_FAILED ? "" : strings_text(&examination->texts, id);
}

static void say(struct examination *examination, struct check *check, enum verdict at_least,
		const char *message)
{
	const char *kept = keep(examination, message);

	check->verdict = MAX(check->verdict, at_least);
	vec_for_each(said, &check->messages)
		if (*said == kept)
			return;
	examination->out_of_memory |= !vec_push(&check->messages, kept);
}

static void file_check(struct examination *examination, struct checks *checks, struct check *check)
{
	if (vec_push(&checks->list, *check))
		return;
	examination->out_of_memory = true;
	vec_free(&check->messages);
	vec_free(&check->hooks);
}

/* What is said of the process as a whole comes again in each trial, and is told only once. */
static bool is_news(const struct examination *examination, const char *message)
{
	vec_for_each(check, &examination->target.list)
		vec_for_each(said, &check->messages)
			if (strcmp(*said, message) == 0)
				return false;
	return true;
}

static void hear_warning(enum log_level level, const char *line)
{
	if (level == LOG_LEVEL_WARNING && is_news(listener.examination, line))
		say(listener.examination, listener.check, VERDICT_PARTLY, line);
}

static bool check_host(struct examination *examination)
{
	bool all_met = true;

	for (const struct requirement *requirement = requirements; requirement->name;
	     requirement++) {
		struct check check = { requirement->name, .is_essential = true };
		struct error why;

		if (!all_met && requirement->needs_those_before)
			check.verdict = VERDICT_UNTRIED;
		else if (requirement->check(&why))
			say(examination, &check, VERDICT_FAILED, why.message);
		all_met = all_met && check.verdict == VERDICT_OK;
		file_check(examination, &examination->host, &check);
	}
	return all_met;
}

static void try_loading(struct examination *examination, const struct session_options *options,
			struct check *check)
{
	uint32_t event = EVENT_BIT(options->events.events[0].id);
	bool has_own_programs = false;
	struct session *session;
	struct error why;

	if (session_load(options, &session, &why)) {
		say(examination, check, VERDICT_FAILED, why.message);
		return;
	}
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		const struct family *family = all_families[id];

		if (!(family->events & event))
			continue;
		if (session->states[id])
			has_own_programs |= family->events != ALL_EVENTS;
		else
			say(examination, check, VERDICT_PARTLY,
			    words_of("its %s programs did not load. Add -p PID for the cause.",
				     family->name)
				    .text);
	}
	if (!has_own_programs)
		say(examination, check, VERDICT_FAILED, "no program for it was loaded.");
	session_unload(session);
}

static void read_hooks(struct examination *examination, const struct recording *recording,
		       struct check *check)
{
	size_t up = 0;

	table_for_each(const struct series, series, &recording->metrics.series) {
		struct series_name name = metrics_name(&recording->metrics, series);
		struct checked_hook hook = { .is_up = series->value > 0 };
		bool is_known = false;

		if (name.metric != METRIC_PROBE_UP)
			continue;
		hook.name = keep(examination, name.labels[1]);
		vec_for_each(known, &check->hooks)
			is_known |= known->name == hook.name && known->is_up == hook.is_up;
		if (is_known)
			continue;
		up += hook.is_up;
		examination->out_of_memory |= !vec_push(&check->hooks, hook);
	}
	if (up < check->hooks.count)
		check->verdict = up ? VERDICT_PARTLY : VERDICT_FAILED;
	vec_for_each(note, &recording->notes)
		if (is_news(examination, *note))
			say(examination, check, VERDICT_OK, *note);
}

static void judge_names(struct examination *examination, const struct recording *recording,
			struct check *check)
{
	struct profile_summary summary;

	examination->out_of_memory |= summarize_profile(recording, 0, &summary) != 0;
	if (summary.total)
		say(examination, check,
		    share_of(summary.unnamed, summary.total) > TOLERATED_UNNAMED_SHARE
			    ? VERDICT_PARTLY
			    : VERDICT_OK,
		    words_of("of %s, %s have a named JavaScript frame and %s an unnamed frame.",
			     plural_words(summary.total, "sample").text,
			     percent_words(1 - share_of(summary.outside_js, summary.total)).text,
			     percent_words(share_of(summary.unnamed, summary.total)).text)
			    .text);
	else
		say(examination, check, check->verdict ?: VERDICT_UNTRIED,
		    "the target was idle, so there was no stack to name. Try again under load.");
	profile_summary_free(&summary);
	vec_for_each(note, &recording->notes)
		say(examination, check, VERDICT_OK, *note);
	vec_for_each(process, &recording->processes) {
		struct process copy = { process->pid, keep(examination, process->service),
					keep(examination, process->version) };

		examination->out_of_memory |= !vec_push(&examination->processes, copy);
	}
}

/* NULL where it failed, which `check` then explains. */
static struct recording *try_recording(struct examination *examination,
				       const struct recorder_options *options, uint64_t duration,
				       struct check *check)
{
	struct recording *recording = NULL;
	struct recorder *recorder = NULL;
	struct error why;

	listener.examination = examination;
	listener.check = check;
	log_set_sink(hear_warning);
	if (recorder_load(options, &recorder, &why) || recorder_attach(recorder, &why)) {
		say(examination, check, VERDICT_FAILED, why.message);
	} else {
		for (uint64_t end = clock_monotonic() + duration;
		     live_continues(recorder, end, -1);)
			;
		recorder_stop(recorder);
		recording = recorder_take(recorder);
		examination->out_of_memory |= !recording;
	}
	recorder_free(recorder);
	log_set_sink(NULL);
	listener.check = NULL;
	return recording;
}

static void choose_only(struct recorder_options *options, enum event_id id)
{
	event_set_default(&options->session.events);
	event_set_parse(&options->session.events, event_types[id].example ?: event_types[id].name,
			NULL);
	options->session.events.events[0].config.stacks = true;
}

static bool check_target(struct examination *examination, struct recorder_options *options)
{
	struct check check = { "names", .is_essential = true };
	struct recording *recording;
	bool is_there;

	choose_only(options, EVENT_CPU);
	recording = try_recording(examination, options, SAMPLING_TIME, &check);
	is_there = recording && recording->processes.count;
	if (is_there)
		judge_names(examination, recording, &check);
	else
		check.name = "attach";
	if (recording && !is_there)
		say(examination, &check, VERDICT_FAILED,
		    "no Node.js process is there. 'nodeprof list' shows those that are running.");
	file_check(examination, &examination->target, &check);
	recording_free(recording);
	return is_there;
}

static void check_event(struct examination *examination, struct recorder_options *options,
			bool has_target, struct check *check)
{
	struct recording *recording;

	/* No current Node has probes of its own, so there is none to attach to. */
	if (!has_target || options->session.events.events[0].id == EVENT_USDT) {
		try_loading(examination, &options->session, check);
		if (has_target && check->verdict == VERDICT_OK)
			say(examination, check, VERDICT_OK,
			    "its programs load. \"nodeprof list -p PID -e 'usdt:*'\" shows the target's probes.");
		return;
	}
	recording = try_recording(examination, options, 0, check);
	if (recording)
		read_hooks(examination, recording, check);
	recording_free(recording);
}

int examine(const struct recorder_options *options, struct examination *examination)
{
	struct recorder_options trial = *options;
	bool can_load, has_target = live_has_targets(&options->targets);

	*examination = (struct examination){ 0 };
	strings_init(&examination->texts);
	can_load = check_host(examination);
	has_target = can_load && has_target && check_target(examination, &trial);
	for (enum event_id id = 0; id < EVENT_COUNT; id++) {
		struct check check = { event_types[id].name,
				       can_load ? VERDICT_OK : VERDICT_UNTRIED,
				       event_types[id].by_default };

		log_status("nodeprof: trying %s", check.name);
		choose_only(&trial, id);
		if (can_load)
			check_event(examination, &trial, has_target, &check);
		file_check(examination, &examination->events, &check);
	}
	log_clear_status();
	return examination->out_of_memory ? -ENOMEM : 0;
}

static void free_checks(struct checks *checks)
{
	vec_for_each(check, &checks->list) {
		vec_free(&check->messages);
		vec_free(&check->hooks);
	}
	vec_free(&checks->list);
}

void examination_free(struct examination *examination)
{
	free_checks(&examination->host);
	free_checks(&examination->target);
	free_checks(&examination->events);
	vec_free(&examination->processes);
	strings_free(&examination->texts);
}
