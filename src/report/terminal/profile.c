/* The report's tables of functions and routes. */
#include <string.h>

#include "model/db_marks.h"
#include "report/summary.h"
#include "report/terminal/parts.h"
#include "report/words.h"

#define MAX_ROWS 10
#define MAX_MINOR_ROWS 5
#define SMALLEST_SHARE 0.005
#define SMALLEST_TIER_SHARE 0.05

static double percent(uint64_t part, const struct profile_summary *summary)
{
	return 100 * share_of(part, summary->total);
}

static void write_tiers(const struct report *report, const struct function_cost *cost)
{
	bool any = false;

	for (enum tier tier = TIER_COUNT - 1; tier > TIER_UNKNOWN; tier--) {
		double share = share_of(cost->tiers[tier], cost->self);

		if (share < SMALLEST_TIER_SHARE)
			continue;
		fprintf(report->out, "%s%s%s %.0f%%", report->dim, any ? ", " : "  (",
			tier_name(tier), 100 * share);
		any = true;
	}
	if (any)
		fprintf(report->out, ")%s", report->reset);
}

static size_t write_functions(const struct report *report, const struct profile_summary *summary,
			      bool is_sampled, bool javascript, size_t limit)
{
	const char *title = javascript ? "JavaScript, with the native code that it calls"
				       : "native and kernel code";
	const struct stacks *stacks = &report->recording->stacks;
	size_t rows = 0;

	vec_for_each(cost, &summary->functions) {
		if (rows == limit || share_of(cost->self, summary->total) < SMALLEST_SHARE)
			break;

		struct frame frame = stacks_frame(stacks, cost->hottest_stack);
		/* A call or a wait is nearly always in Node's own code, so its caller is the news.
		 */
		struct words name = javascript && !is_sampled
					    ? place_words(stacks, cost->hottest_stack)
					    : frame_words(&frame);
		bool is_own = frame_origin(&frame) == ORIGIN_APPLICATION;

		if ((frame.kind == FRAME_JS) != javascript)
			continue;
		if (!rows++)
			fprintf(report->out, "%s    self   total  %s%s\n", report->dim, title,
				report->reset);
		fprintf(report->out, "  %5.1f%%  %5.1f%%  %s%s%s%s", percent(cost->self, summary),
			percent(cost->total, summary), is_own ? report->bold : "", name.text,
			is_own ? report->reset : "", frame.kind == FRAME_KERNEL ? " [kernel]" : "");
		if (is_sampled)
			write_tiers(report, cost);
		fputc('\n', report->out);
	}
	return rows;
}

static void write_routes(const struct report *report, const struct profile_summary *summary)
{
	uint64_t rest = summary->total - summary->without_route;

	if (!summary->routes.count)
		return;
	report_heading(report, "CPU by route", "");
	for (size_t i = 0; i < MIN(summary->routes.count, MAX_ROWS); i++) {
		const struct route_cost *cost = &summary->routes.items[i];

		fprintf(report->out, "  %5.1f%%  %s%s\n", percent(cost->weight, summary),
			report_service(report, cost->key.service).text,
			safe_words(cost->key.route).text);
		rest -= cost->weight;
	}
	if (rest)
		fprintf(report->out, "  %5.1f%%  %s\n", percent(rest, summary),
			plural_words(summary->routes.count - MAX_ROWS, "other route").text);
	fprintf(report->out,
		"  %5.1f%%  not attributed (in callbacks, unawaited work, other threads)\n",
		percent(summary->without_route, summary));
}

static void write_summary(const struct report *report, const struct profile *profile,
			  const struct profile_summary *summary, bool is_first)
{
	bool is_cpu = strcmp(profile->event, "cpu") == 0;
	bool is_wall = strcmp(profile->event, "wall") == 0;
	bool is_sampled = is_cpu || is_wall || profile->unit == UNIT_SAMPLES;
	struct words title = words_of("Hottest functions%s%s", is_cpu ? "" : " for ",
				      is_cpu ? "" : profile->event);
	size_t rows;

	if (is_wall)
		title = words_of("Hottest functions by wall-clock time, without idle time");
	report_heading(report, title.text, weight_words(summary->total, profile->unit).text);
	rows = write_functions(report, summary, is_sampled, true,
			       is_first ? MAX_ROWS : MAX_MINOR_ROWS);
	/* Every stack of our other events ends in the same hook. Other tools' files have no pids.
	 */
	if (!rows || is_sampled || !report->recording->processes.count)
		write_functions(report, summary, is_sampled, false,
				rows ? MAX_MINOR_ROWS : MAX_ROWS);
	if (strcmp(profile->event, "gc") == 0 && summary->outside_js)
		fprintf(report->out,
			"  %s of collections began with no JavaScript on the stack; -e alloc shows who makes the garbage.\n",
			percent_words(share_of(summary->outside_js, summary->total)).text);
	if (is_cpu)
		write_routes(report, summary);
}

/* Counts, since shares of so few would be chance. */
static void write_handful(const struct report *report, const struct profile_summary *summary)
{
	const struct stacks *stacks = &report->recording->stacks;
	size_t rows = 0;

	fprintf(report->out, "\nOnly %s, too few for shares%s\n",
		plural_words(summary->total, "sample").text, summary->functions.count ? ":" : ".");
	vec_for_each(cost, &summary->functions) {
		if (!cost->self || rows++ == MAX_MINOR_ROWS)
			break;

		struct frame frame = stacks_frame(stacks, cost->hottest_stack);

		fprintf(report->out, "  %6s  %s\n", count_words(cost->self).text,
			frame_words(&frame).text);
	}
}

static bool was_idle(const struct recording *recording)
{
	return targets_cpu_time(recording) < recording_covered_time(recording, NULL, 0) / 100;
}

int report_profile(const struct report *report, uint32_t index)
{
	const struct profile *profile = &report->recording->profiles.items[index];
	struct profile_summary summary;
	int err;

	/* Beside other stacks, those of stalls would only repeat the findings. */
	if (index > 0 && strcmp(profile->event, "stall") == 0)
		return 0;
	if (strcmp(profile->event, "error") == 0 &&
	    recording_total_weight(report->recording, index))
		return report_errors(report, index);
	if (strcmp(profile->event, "await") == 0 &&
	    recording_total_weight(report->recording, index))
		return report_waits(report, index);
	if (strcmp(profile->event, DB_PROFILE) == 0)
		return report_statement_uses(report, index);
	err = summarize_profile(report->recording, index, &summary);
	if (!err && summary.total && is_handful(profile, summary.total))
		write_handful(report, &summary);
	else if (!err && summary.total)
		write_summary(report, profile, &summary, index == 0);
	else if (!err && index == 0)
		fprintf(report->out, "\nNo %s stacks were taken%s.\n",
			safe_words(profile->event).text,
			strcmp(profile->event, "cpu") == 0 && was_idle(report->recording)
				? ": the target was idle, or asleep"
				: "");
	profile_summary_free(&summary);
	return err;
}
