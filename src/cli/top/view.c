#include "cli/top/view.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/labels.h"
#include "model/merge.h"
#include "report/findings/findings.h"
#include "report/findings/wording.h"

struct words time_of_day_words(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / SECOND);
	struct words words;
	struct tm local;

	strftime(words.text, sizeof(words.text), "%H:%M:%S", localtime_r(&seconds, &local));
	return words;
}

static struct words short_place(const struct stacks *stacks, const struct event *event)
{
	const struct stall *stall = event->stall;

	if (stall->saturated)
		return words_of("many short callbacks");
	return words_of("%s%s  %s",
			event_number(event, STALL_COMMON_CALLER, FIELD_BOOLEAN) ? "under " : "",
			place_words(stacks, event->stack).text,
			route_words(stall->method, stall->route).text);
}

static void note_stall(struct top_view *view, const struct recording *recording,
		       const struct event *event)
{
	const char *thread = event->stall->thread;
	bool is_main = !thread || strcmp(thread, "main") == 0;
	size_t index = 0;

	while (index < view->stall_count && (view->stalls[index].id != event->stall->id ||
					     view->stalls[index].tid != event->tid))
		index++;
	/* It moves to the front from its old place, or pushes the oldest out. */
	if (index == view->stall_count && view->stall_count < TOP_STALLS)
		view->stall_count++;
	memmove(view->stalls + 1, view->stalls, MIN(index, TOP_STALLS - 1) * sizeof(*view->stalls));
	view->stalls[0] = (struct top_stall){
		.id = event->stall->id,
		.time = event->time,
		.duration_ns = event->duration_ns,
		.delayed_count = event->stall->delayed_count,
		.pid = event->pid,
		.tid = event->tid,
		.is_ongoing = event->stall->ongoing,
		.is_saturated = event->stall->saturated,
		.is_job = stall_is_job(event),
		.is_new = true,
		.cause = event->stall->cause,
		.place = short_place(&recording->stacks, event),
		.thread = safe_words(thread ? thread : ""),
		.text = stall_words(&recording->stacks, event),
	};
	if (!is_main || recording->processes.count > 1)
		view->stalls[0].loop =
			words_of("%s of %u: ", view->stalls[0].thread.text, event->pid);
}

/* Before its first report, a stall's function is known only from the thread's latest sample. */
static struct words latest_place(const struct recording *recording, uint64_t pid,
				 const char *thread, uint64_t since)
{
	for (size_t i = recording->ticks.count;
	     i-- > 0 && recording->ticks.items[i].time >= since;) {
		const struct sample *sample =
			table_at(&recording->samples, recording->ticks.items[i].sample);

		if (sample->key.pid == pid &&
		    strcmp(recording_text(recording, sample->key.thread), thread) == 0 &&
		    stacks_innermost_js(&recording->stacks, sample->key.stack))
			return words_of(", in %s",
					place_words(&recording->stacks, sample->key.stack).text);
	}
	return (struct words){ "" };
}

/* The stall in progress on that loop, where it has been reported. */
static const struct top_stall *ongoing_stall(const struct top_view *view,
					     const struct series_name *loop)
{
	for (size_t i = 0; i < view->stall_count; i++) {
		const struct top_stall *stall = &view->stalls[i];

		if (stall->is_ongoing && stall->pid == series_pid(loop) &&
		    strcmp(stall->thread.text, series_label(loop, LABEL_THREAD)) == 0)
			return stall;
	}
	return NULL;
}

static struct words banner_words(const struct top_view *view, const struct recording *recording)
{
	const struct top_stall *stall;
	struct series_name loop = { 0 };
	struct words which = { "" };
	const char *thread;
	uint64_t age = 0;

	for_each_series_of(METRIC_LOOP_BLOCKED, series, &recording->metrics) {
		struct series_name name = metrics_name(&recording->metrics, series);

		stall = ongoing_stall(view, &name);
		/* A worker is blocked only where requests wait for it. */
		if (to_uint64(series->value * SECOND) > age &&
		    (stall ? !stall->is_job
			   : strcmp(series_label(&name, LABEL_THREAD), "main") == 0)) {
			age = to_uint64(series->value * SECOND);
			loop = name;
		}
	}
	if (!age)
		return which;
	thread = series_label(&loop, LABEL_THREAD);
	if (strcmp(thread, "main") != 0 || recording->processes.count > 1)
		which = words_of(" (%s of %s %u)", thread, loop.service, series_pid(&loop));
	stall = ongoing_stall(view, &loop);
	if (!stall)
		return words_of(
			"LOOP BLOCKED%s for %s%s", which.text, duration_text(age).text,
			latest_place(recording, series_pid(&loop), thread, recording->end - age)
				.text);
	if (stall->cause == STALL_STOPPED)
		return words_of("PROCESS STOPPED%s for %s", which.text, duration_text(age).text);
	return words_of("LOOP %s%s for %s, %s", stall->is_saturated ? "SATURATED" : "BLOCKED",
			which.text, duration_text(age).text, stall->text.text);
}

static bool was_shown(const struct top_view *view, uint64_t identity)
{
	for (size_t i = 0; i < view->finding_count; i++)
		if (view->findings[i].identity == identity)
			return true;
	return false;
}

/* Stalls have the banner and a list of their own. */
static int list_findings(struct top_view *view, const struct recording *window)
{
	struct top_finding listed[TOP_FINDINGS];
	struct finding_text text;
	struct findings findings;
	int err = findings_collect(window, &findings);
	size_t count = 0;

	vec_for_each(finding, &findings.list) {
		uint64_t identity = finding_identity(finding);

		if (count == TOP_FINDINGS || finding->severity == SEVERITY_NOTICE ||
		    finding->rule == RULE_STALL || finding->rule == RULE_STOPPED ||
		    finding->blind_spot == BLIND_TO_RANGE)
			continue;
		finding_word(window, finding, &text);
		listed[count++] = (struct top_finding){ identity, !was_shown(view, identity),
							words_of("%s", text.lines[0]) };
	}
	memcpy(view->findings, listed, count * sizeof(*listed));
	view->finding_count = count;
	findings_free(&findings);
	return err;
}

static void list_functions(struct top_view *view, const struct recording *window,
			   const struct profile_summary *summary)
{
	bool is_too_few = is_handful(&window->profiles.items[0], summary->total);

	vec_for_each(cost, &summary->functions) {
		if (!cost->self || view->function_count == TOP_FUNCTIONS || is_too_few)
			break;

		struct frame frame = stacks_frame(&window->stacks, cost->hottest_stack);

		if ((frame.kind != FRAME_JS) == view->ranks_native)
			view->functions[view->function_count++] = (struct top_function){
				share_of(cost->self, summary->total),
				share_of(cost->total, summary->total),
				frame_origin(&frame) == ORIGIN_APPLICATION,
				frame_words(&frame),
			};
	}
	view->ranked = words_of("%s, last %s, %s%s", window->profiles.items[0].event,
				duration_text(recording_duration(window)).text,
				weight_words(summary->total, window->profiles.items[0].unit).text,
				is_too_few ? ": too few to rank" : "");
}

int top_view_rank(struct top_view *view)
{
	struct recording *window = recording_new();
	struct profile_summary summary = { 0 };
	int err = window ? 0 : -ENOMEM;

	for (size_t i = 0; i < TOP_WINDOW && !err; i++) {
		const struct recording *second = view->window[(view->updates + i) % TOP_WINDOW];

		if (second)
			err = recording_merge(window, second, NULL, NULL);
	}
	view->function_count = 0;
	if (!err)
		err = list_findings(view, window);
	if (!err && window->profiles.count) {
		err = summarize_profile(window, 0, &summary);
		list_functions(view, window, &summary);
	}
	profile_summary_free(&summary);
	recording_free(window);
	return err;
}

int top_view_update(struct top_view *view, struct recording *recording)
{
	struct recording **slot = &view->window[view->updates++ % TOP_WINDOW];
	const struct metrics *metrics = &recording->metrics;

	recording_free(*slot);
	*slot = recording;
	view->time = recording->end;
	view->subject = recording->processes.count ? subject_words(recording)
						   : words_of("no Node.js process yet");
	view->lost += to_uint64(metrics_sum(metrics, SERIES(METRIC_LOST_SAMPLES, NULL)));
	top_rows_update(view->rows, recording);
	for (size_t i = 0; i < view->stall_count; i++)
		view->stalls[i].is_new = false;
	vec_for_each(event, &recording->events)
		if (event->stall &&
		    (event->stall->cause != STALL_STOPPED || event->tid == event->pid))
			note_stall(view, recording, event);
	view->banner = banner_words(view, recording);
	return top_view_rank(view);
}

void top_view_free(struct top_view *view)
{
	array_for_each(second, view->window)
		recording_free(*second);
}
