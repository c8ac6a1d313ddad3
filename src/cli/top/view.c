#include "cli/top/view.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/merge.h"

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
	return words_of("%s  %s", place_words(stacks, event->stack).text,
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

static struct words banner_words(const struct top_view *view, const struct recording *recording)
{
	const struct series *oldest = NULL;
	struct series_name name;
	struct words which = { "" }, place;
	const char *verdict = "BLOCKED";
	uint64_t pid = 0, age;

	table_for_each(const struct series, series, &recording->metrics.series)
		if (series->key.metric == METRIC_LOOP_BLOCKED &&
		    series->value > (oldest ? oldest->value : 0))
			oldest = series;
	if (!oldest)
		return which;
	name = metrics_name(&recording->metrics, oldest);
	age = to_uint64(oldest->value * SECOND);
	text_to_u64(name.labels[0], 0, UINT32_MAX, &pid);
	if (strcmp(name.labels[1], "main") != 0 || recording->processes.count > 1)
		which = words_of(" (%s of %s)", name.labels[1], name.labels[0]);
	place = latest_place(recording, pid, name.labels[1], recording->end - age);
	for (size_t i = view->stall_count; i-- > 0;) {
		const struct top_stall *stall = &view->stalls[i];

		if (!stall->is_ongoing || stall->pid != pid ||
		    strcmp(stall->thread.text, name.labels[1]) != 0)
			continue;
		place = words_of(", %s", stall->text.text);
		verdict = stall->is_saturated ? "SATURATED" : "BLOCKED";
	}
	return words_of("LOOP %s%s for %s%s", verdict, which.text, duration_text(age).text,
			place.text);
}

static void list_functions(struct top_view *view, const struct recording *window,
			   const struct profile_summary *summary)
{
	vec_for_each(cost, &summary->functions) {
		if (!cost->self || view->function_count == TOP_FUNCTIONS)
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
	view->ranked = words_of("%s, last %s, %s", window->profiles.items[0].event,
				duration_text(recording_duration(window)).text,
				weight_words(summary->total, window->profiles.items[0].unit).text);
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
		if (event->stall)
			note_stall(view, recording, event);
	view->banner = banner_words(view, recording);
	return top_view_rank(view);
}

void top_view_free(struct top_view *view)
{
	array_for_each(second, view->window)
		recording_free(*second);
}
