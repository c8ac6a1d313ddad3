#include "report/diff/diff.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "report/diff/match.h"
#include "report/summary.h"

/* In standard deviations. It is high because every function is a chance of a false alarm. */
#define NOISE_LIMIT 3.3
#define ROUNDING_ERROR 1e-9

struct side {
	const struct recording *recording;
	uint32_t index;
	const struct profile *profile;
	uint64_t total;
};

/* What one unit of weight stands for, or 0 where that is not a known time. */
static double unit_ns(const struct profile *profile)
{
	if (profile->unit == UNIT_MICROSECONDS)
		return MICROSECOND;
	return profile->unit == UNIT_SAMPLES ? (double)profile->period_ns : 0;
}

/* The weight of one sample, or 0 where that is not known. */
static double sample_weight(const struct profile *profile)
{
	if (profile->unit == UNIT_MICROSECONDS)
		return (double)profile->period_ns / MICROSECOND;
	return profile->unit == UNIT_SAMPLES || profile->unit == UNIT_COUNT;
}

/* Whether having no stacks of `event` means that none of it happened. */
static bool saw_none(const struct recording *recording, const char *event)
{
	/* An idle process says nothing of its code, and awaits are watched only now and then. */
	if (!strcmp(event, "cpu") || !strcmp(event, "wall") || !strcmp(event, "await"))
		return false;
	if (has_figures(recording))
		return metrics_sum(&recording->metrics, SERIES(METRIC_PROBE_UP, NULL, event)) > 0;
	return recording_find_profile(recording, event) >= 0;
}

static int choose_profile(struct side *side, const char *event, const char *which,
			  struct error *error)
{
	int index = recording_find_profile(side->recording, event);

	side->index = index;
	side->profile = index < 0 ? NULL : &side->recording->profiles.items[index];
	side->total = index < 0 ? 0 : recording_total_weight(side->recording, index);
	if (side->total || saw_none(side->recording, event))
		return 0;
	if (index < 0 && side->recording->samples.count)
		return fail(
			error, -ENODATA,
			"the %s file holds no stacks of '%s', but of '%s', which measures something else. Record both with the same tool and the same -e.",
			which, event, side->recording->profiles.items[0].event);
	return fail(
		error, -ENODATA,
		"the %s file holds no stacks of '%s'. Record both under load, with the same -e.",
		which, event);
}

static int choose_scales(struct diff *diff, const struct side *sides, struct error *error)
{
	const struct profile *before = sides[DIFF_BEFORE].profile,
			     *after = sides[DIFF_AFTER].profile;
	bool are_times = unit_ns(before) > 0 && unit_ns(after) > 0;
	bool is_same_unit = before->unit == after->unit;
	bool has_rates = (are_times || (is_same_unit && after->unit != UNIT_SAMPLES)) &&
			 diff->durations_ns[DIFF_BEFORE] && diff->durations_ns[DIFF_AFTER];
	const uint64_t *totals = diff->totals;
	double *scales = diff->scales;

	if (diff->basis == DIFF_AUTOMATIC)
		diff->basis = has_rates ? DIFF_BY_RATE : DIFF_BY_SHARE;
	if ((diff->basis == DIFF_BY_RATE && !has_rates) ||
	    (diff->basis == DIFF_BY_TOTAL && !are_times && !is_same_unit))
		return fail(
			error, -EINVAL,
			"the files do not both say how long and at what rate they were recorded. Use --by share, or record to .pb.gz.");
	diff->sample_weights[DIFF_BEFORE] = sample_weight(before);
	diff->sample_weights[DIFF_AFTER] = sample_weight(after);
	diff->knows_noise = sample_weight(before) > 0 && sample_weight(after) > 0;
	/* What a weight after is worth in weights before. */
	double worth = are_times ? unit_ns(after) / unit_ns(before) : 1;

	if (diff->basis == DIFF_BY_RATE)
		worth *= (double)diff->durations_ns[DIFF_BEFORE] /
			 (double)diff->durations_ns[DIFF_AFTER];
	else if (diff->basis == DIFF_BY_SHARE && totals[DIFF_BEFORE] && totals[DIFF_AFTER])
		worth = (double)totals[DIFF_BEFORE] / (double)totals[DIFF_AFTER];
	scales[DIFF_BEFORE] = 1 / ((double)totals[DIFF_BEFORE] ?: worth * (double)totals[DIFF_AFTER] ?: 1);
	scales[DIFF_AFTER] = scales[DIFF_BEFORE] * worth;
	return 0;
}

/* If nothing changed, each of the samples fell on a side by chance, as the sides' sizes have it. */
static bool is_noise(const struct diff *diff, uint64_t before_weight, uint64_t after_weight)
{
	double per_before = diff->sample_weights[DIFF_BEFORE],
	       per_after = diff->sample_weights[DIFF_AFTER];
	double after = (double)after_weight / per_after;
	double count = (double)before_weight / per_before + after;
	double all = (double)diff->totals[DIFF_BEFORE] / per_before +
		     (double)diff->totals[DIFF_AFTER] / per_after;
	double cost_before = diff->scales[DIFF_BEFORE] * per_before;
	double chance = cost_before / (cost_before + diff->scales[DIFF_AFTER] * per_after);
	double variance = count * chance * (1 - chance);

	/* Shares vary less as they near the whole. */
	if (diff->basis == DIFF_BY_SHARE)
		variance *= fmax(1 - count / all, 0);
	return fabs(after - count * chance) - 0.5 <= NOISE_LIMIT * sqrt(variance);
}

struct change diff_change(const struct diff *diff, uint64_t before, uint64_t after)
{
	struct change change = { (double)before * diff->scales[DIFF_BEFORE],
				 (double)after * diff->scales[DIFF_AFTER] };

	if (fabs(change.after - change.before) < ROUNDING_ERROR)
		change.verdict = CHANGE_NONE;
	else if (diff->knows_noise && is_noise(diff, before, after))
		change.verdict = CHANGE_NOISE;
	else
		change.verdict = change.after > change.before ? CHANGE_MORE : CHANGE_LESS;
	return change;
}

static bool names_threads(const struct side *side)
{
	table_for_each(const struct sample, sample, &side->recording->samples)
		if (sample->key.thread)
			return true;
	return !side->total;
}

/* Only the function: lines, tiers and inlining differ from run to run. */
static uint32_t add_function(struct stacks *to, const struct stacks *from, uint32_t id)
{
	const struct function *function = stacks_function(from, id);

	return stacks_add_location(to, &(struct frame){
					       .name = strings_text(&from->strings, function->name),
					       .file = strings_text(&from->strings, function->file),
					       .function_line = function->line,
					       .function_column = function->column,
					       .kind = function->kind,
				       });
}

/* The new id of every stack of one side, or NULL. `matches` may be NULL. */
static uint32_t *copy_stacks(struct stacks *to, const struct stacks *from, const uint32_t *matches,
			     const struct stacks *matched)
{
	uint32_t *stacks = calloc(stacks_count(from) + from->functions.count, sizeof(*stacks));
	uint32_t *locations;

	if (!stacks)
		return NULL;
	locations = stacks + stacks_count(from);
	for (uint32_t id = 0; id < from->functions.count; id++)
		locations[id] = matches && matches[id] != NO_MATCH
					? add_function(to, matched, matches[id])
					: add_function(to, from, id);
	for (uint32_t id = 1; id < stacks_count(from); id++) {
		const struct stack_node *node = stacks_node(from, id);

		stacks[id] = stacks_push_location(
			to, stacks[node->caller],
			locations[stacks_location(from, node->location)->function]);
	}
	return stacks;
}

static int copy_side(struct recording *both, const struct side *sides, enum diff_side which,
		     const uint32_t *matches)
{
	const struct side *side = &sides[which];
	bool keeps_threads =
		names_threads(&sides[DIFF_BEFORE]) && names_threads(&sides[DIFF_AFTER]);
	uint32_t *stacks = copy_stacks(&both->stacks, &side->recording->stacks, matches,
				       &sides[DIFF_AFTER].recording->stacks);
	struct profile profile = *side->profile;
	int result;

	profile.event = which == DIFF_BEFORE ? "before" : "after";
	result = stacks ? recording_add_profile(both, &profile) : -ENOMEM;
	table_for_each(const struct sample, sample, &side->recording->samples) {
		struct sample_key key = { .profile = which };

		if (result < 0 || sample->key.profile != side->index)
			continue;
		key.stack = stacks[sample->key.stack];
		if (keeps_threads)
			key.thread = recording_intern(
				both, recording_text(side->recording, sample->key.thread));
		result = recording_add_sample(both, &key, sample->weight);
	}
	free(stacks);
	return MIN(result, 0);
}

static int combine(struct diff *diff, const struct side *sides)
{
	uint32_t *matches = diff_match_functions(&sides[DIFF_BEFORE].recording->stacks,
						 &sides[DIFF_AFTER].recording->stacks);
	int err = -ENOMEM;

	diff->both = recording_new();
	if (diff->both && matches)
		err = copy_side(diff->both, sides, DIFF_BEFORE, matches);
	free(matches);
	return err ? err : copy_side(diff->both, sides, DIFF_AFTER, NULL);
}

static double growth(const struct change *change)
{
	return change->after - change->before;
}

static int compare_changes(const void *left, const void *right)
{
	const struct function_change *a = left, *b = right;
	int order = COMPARE(fabs(growth(&b->self)), fabs(growth(&a->self)));

	return order ? order : COMPARE(a->function, b->function);
}

static int compare_functions(struct diff *diff)
{
	uint32_t count = diff->both->stacks.functions.count;
	struct {
		uint64_t self[DIFF_SIDES], total[DIFF_SIDES];
	} *costs = calloc(count + 1, sizeof(*costs));
	int err = costs && vec_reserve(&diff->functions, count) ? 0 : -ENOMEM;

	for (enum diff_side side = 0; side < DIFF_SIDES && !err; side++) {
		struct profile_summary summary;

		err = summarize_profile(diff->both, side, &summary);
		vec_for_each(cost, &summary.functions) {
			costs[cost->function].self[side] = cost->self;
			costs[cost->function].total[side] = cost->total;
		}
		profile_summary_free(&summary);
	}
	for (uint32_t id = 0; id < count && !err; id++)
		diff->functions.items[diff->functions.count++] = (struct function_change){
			id,
			diff_change(diff, costs[id].self[DIFF_BEFORE], costs[id].self[DIFF_AFTER]),
			diff_change(diff, costs[id].total[DIFF_BEFORE], costs[id].total[DIFF_AFTER])
		};
	free(costs);
	vec_sort(&diff->functions, compare_changes);
	return err;
}

static int compare_stacks(struct diff *diff, struct side *sides, const char *event,
			  struct error *error)
{
	int err;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		err = choose_profile(&sides[side], event, side ? "second" : "first", error);
		if (err)
			return err;
		diff->totals[side] = sides[side].total;
	}
	/* A part of the history has no profile for what did not happen in it. */
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		sides[side].profile = sides[side].profile ?: sides[!side].profile;
	if (!sides[DIFF_BEFORE].profile)
		return fail(error, -ENODATA, "neither file holds stacks of '%s'.", event);
	err = choose_scales(diff, sides, error);
	if (err)
		return err;
	return combine(diff, sides) || compare_functions(diff) ? fail_no_memory(error) : 0;
}

int diff_compute(struct diff *diff, const struct recording *before, const struct recording *after,
		 const char *event, enum diff_basis basis, struct error *error)
{
	const char *compared = event
				       ?: before->profiles.count ? before->profiles.items[0].event
								 : "cpu";
	struct side sides[DIFF_SIDES] = { { before }, { after } };
	int err;

	*diff = (struct diff){ .basis = basis, .event = safe_words(compared) };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		diff->subjects[side] = subject_words(sides[side].recording);
		diff->durations_ns[side] = recording_duration(sides[side].recording);
	}
	if (measures_compare(&diff->measures, before, after))
		return fail_no_memory(error);
	err = compare_stacks(diff, sides, compared, &diff->without_stacks);
	if (!err || (err == -ENODATA && !event && diff->measures.rows.count))
		return 0;
	return fail(error, err, "%s", diff->without_stacks.message);
}

void diff_free(struct diff *diff)
{
	recording_free(diff->both);
	measures_free(&diff->measures);
	vec_free(&diff->functions);
	diff->both = NULL;
}

const char *diff_basis_words(const struct diff *diff)
{
	if (diff->basis == DIFF_BY_RATE)
		return "by cost per second";
	return diff->basis == DIFF_BY_TOTAL ? "by total cost" : "by share of each profile";
}

static bool exceeds(const struct change *change, double threshold)
{
	return change->verdict == CHANGE_MORE && growth(change) > threshold + ROUNDING_ERROR;
}

double diff_worst_growth(const struct diff *diff, double threshold,
			 const struct function_change **function)
{
	struct change whole =
		diff_change(diff, diff->totals[DIFF_BEFORE], diff->totals[DIFF_AFTER]);

	*function = NULL;
	vec_for_each(change, &diff->functions) {
		if (exceeds(&change->self, threshold)) {
			*function = change;
			return growth(&change->self);
		}
	}
	/* A caller that is new may only have been renamed, or put between two others. */
	vec_for_each(change, &diff->functions)
		if (change->total.before > 0 &&
		    exceeds(&change->total, *function ? growth(&(*function)->total) : threshold))
			*function = change;
	if (*function)
		return growth(&(*function)->total);
	return exceeds(&whole, threshold) ? growth(&whole) : 0;
}
