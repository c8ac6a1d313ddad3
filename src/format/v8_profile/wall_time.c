#include "format/v8_profile/wall_time.h"

#include <math.h>

#include "base/clock.h"

static int add_sample(struct wall_time *wall, struct call_tree *tree, const struct json *id,
		      const struct json *line, double time_us)
{
	struct timed_sample sample = { input_microseconds(time_us), wall->samples.count };
	struct call_node *node;
	int err = call_tree_find(tree, id, &node);

	if (err)
		return err;
	sample.is_idle = node->is_idle;
	sample.key = line ? call_node_on_line(tree, node, input_uint32(line))
			  : call_node_take_hits(tree, node, &(uint64_t){ 1 });
	return vec_push(&wall->samples, sample) ? 0 : -ENOMEM;
}

int wall_time_add(struct wall_time *wall, struct call_tree *tree, const struct sample_lists *lists,
		  double *clock_us)
{
	const struct json *times = lists->stamps ?: lists->deltas, *time = NULL, *line = NULL;
	size_t count = json_count(lists->nodes);
	bool has_lines = json_count(lists->lines) == count;

	if (json_count(times) != count)
		return input_invalid(wall->input, "it has %zu samples, but %zu %s", count,
				     json_count(times),
				     lists->stamps ? "timestamps" : "timeDeltas");
	json_for_each(id, lists->nodes) {
		int err;

		time = json_next(times, time);
		line = has_lines ? json_next(lists->lines, line) : NULL;
		*clock_us = json_double(time, NAN) + (lists->stamps ? 0 : *clock_us);
		if (!isfinite(*clock_us))
			return input_invalid(wall->input, "the time at byte %td is not a number",
					     time->text - wall->input->bytes);
		err = add_sample(wall, tree, id, line, *clock_us);
		if (err)
			return err;
	}
	return 0;
}

static int compare_samples(const void *left, const void *right)
{
	const struct timed_sample *a = left, *b = right;

	return COMPARE(a->time_us, b->time_us) ?: COMPARE(a->order, b->order);
}

static int weigh(struct wall_time *wall, const struct timed_sample *sample, uint64_t us)
{
	int index;

	if (sample->is_idle) {
		wall->idle_us += us;
		return 0;
	}
	if (!us)
		return 0;
	wall->busy_count++;
	index = input_add_sample(wall->input, &sample->key, us);
	if (index < 0)
		return index;
	return recording_add_tick(
		wall->input->recording,
		&(struct tick){ sample->time_us * MICROSECOND, index, MIN(us, UINT32_MAX) });
}

int wall_time_end_thread(struct wall_time *wall, double start_us, double end_us)
{
	const struct timed_sample *samples = wall->samples.items;
	uint64_t start = input_microseconds(start_us), end = input_microseconds(end_us), last;
	size_t count = wall->samples.count;
	int err = 0;

	if (!count)
		return 0;
	/* V8 writes some samples late, with a negative delta. */
	vec_sort(&wall->samples, compare_samples);
	last = samples[count - 1].time_us;
	if (!end && count > 1)
		end = last + (last - samples[0].time_us) / (count - 1);
	end = MAX(end, last);
	for (size_t i = 0; i < count && !err; i++)
		err = weigh(wall, &samples[i],
			    (i + 1 < count ? samples[i + 1].time_us : end) - samples[i].time_us);
	start = start ? MIN(start, samples[0].time_us) : samples[0].time_us;
	input_cover(wall->input, start * MICROSECOND, end * MICROSECOND);
	wall->samples.count = 0;
	return err;
}

int wall_time_finish(struct wall_time *wall, int err)
{
	struct profile profile = { WALL_EVENT, UNIT_MICROSECONDS };

	vec_free(&wall->samples);
	if (wall->busy_count)
		profile.period_ns = wall->input->total_weight * MICROSECOND / wall->busy_count;
	err = err ?: recording_add_profile(wall->input->recording, &profile);
	return err ?: input_note_idle(wall->input, 0, wall->idle_us);
}
