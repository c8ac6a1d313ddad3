/* A .cpuprofile: V8's, the older form with a nested "head", or nodeprof's own. */
#include "format/cpuprofile/cpuprofile.h"

#include "base/clock.h"
#include "format/spelling.h"
#include "format/v8_profile/readers.h"

#define US_PER_SECOND 1e6

static int read_tree(struct call_tree *tree, const struct json *root)
{
	const struct json *head = json_get(root, "head"), *nodes = json_get(root, "nodes");
	int err = input_check_numbers(tree->input, root, KEYS("startTime", "endTime"));

	/* The v8-profiler packages write "typeId", and count from 1 in the newer form too. */
	tree->counts_from_one = head || json_get(root, "typeId");
	if (!head && json_type(nodes) != JSON_ARRAY)
		return input_invalid(tree->input, "it has no \"nodes\" as a .cpuprofile has");
	err = err ?: (head ? call_tree_add_nested(tree, head) : call_tree_add_list(tree, nodes));
	return err ?: call_tree_place(tree);
}

/* The older form has "startTime" and "endTime" in seconds. */
static double microseconds_at(const struct json *root, const char *key)
{
	return json_double(json_get(root, key), 0) * (json_get(root, "head") ? US_PER_SECOND : 1);
}

static int add_hits(struct call_tree *tree, struct call_node *node, uint64_t hits)
{
	int result = 0;

	for (uint64_t taken; hits && result >= 0; hits -= taken) {
		struct sample_key key;

		taken = hits;
		key = call_node_take_hits(tree, node, &taken);
		result = input_add_sample(tree->input, &key, taken);
	}
	return MIN(result, 0);
}

static int add_hit_counts(struct call_tree *tree, uint64_t *idle_hits)
{
	int err = 0;

	table_for_each(struct call_node, node, &tree->nodes) {
		int64_t hits = json_int(json_get(node->object, "hitCount"), 0);

		if (hits > 0 && node->is_idle)
			*idle_hits += MIN((uint64_t)hits, MAX_INPUT_WEIGHT);
		else if (hits > 0 && !err)
			err = add_hits(tree, node, hits);
	}
	return err;
}

static int count_samples(struct call_tree *tree, const struct json *samples)
{
	json_for_each(id, samples) {
		struct call_node *node;
		int err = call_tree_find(tree, id, &node);

		if (!err && !node->is_idle)
			err = add_hits(tree, node, 1);
		if (err)
			return err;
	}
	return 0;
}

/* Only one thread's times are real in it, so its weights are counted and its times are not kept. */
static int read_own(struct call_tree *tree, const struct json *root, const struct json *own)
{
	const struct json *samples = json_get(root, "samples");
	struct input *input = tree->input;
	struct profile profile = {
		json_string(json_get(own, "event")) ?: "cpu",
		weight_unit_named(json_string(json_get(own, "unit")), UNIT_SAMPLES),
		MAX(json_int(json_get(own, "period_ns"), 0), 0),
	};
	int err;

	if (json_int(json_get(own, "version"), 0) > CPUPROFILE_EXTENSION_VERSION)
		return input_invalid(input, "a newer nodeprof wrote it");
	input_cover(input, input_microseconds(microseconds_at(root, "startTime")) * MICROSECOND,
		    input_microseconds(microseconds_at(own, "end_us")) * MICROSECOND);
	err = recording_add_profile(input->recording, &profile) ?: read_tree(tree, root);
	if (err)
		return err;
	if (json_count(samples) && !json_is_true(json_get(own, "condensed")))
		return count_samples(tree, samples);
	return add_hit_counts(tree, &(uint64_t){ 0 });
}

/* With hit counts alone, all samples are taken to be equally long. */
static int read_untimed(struct call_tree *tree, const struct json *root)
{
	struct input *input = tree->input;
	uint64_t start = input_microseconds(microseconds_at(root, "startTime")) * MICROSECOND;
	uint64_t end = input_microseconds(microseconds_at(root, "endTime")) * MICROSECOND;
	struct profile profile = { WALL_EVENT, UNIT_SAMPLES };
	uint64_t idle_hits = 0;
	int err = read_tree(tree, root) ?: add_hit_counts(tree, &idle_hits);

	input_cover(input, start, end);
	if (end > start && input->total_weight + idle_hits)
		profile.period_ns = (end - start) / (input->total_weight + idle_hits);
	err = err ?: recording_add_profile(input->recording, &profile);
	return err ?: input_note_idle(input, 0, idle_hits);
}

int cpuprofile_add_thread(struct wall_time *wall, const struct json *root, struct sample_key key)
{
	struct call_tree tree = CALL_TREE(wall->input, .root_key = key);
	struct sample_lists lists = { json_get(root, "samples"), json_get(root, "timeDeltas"),
				      json_get(root, "timestamps"), json_get(root, "lines") };
	double start_us = microseconds_at(root, "startTime");
	int err =
		read_tree(&tree, root) ?: wall_time_add(wall, &tree, &lists, &(double){ start_us });

	call_tree_free(&tree);
	/* Beside timestamps, the start and the end are cut to whole seconds. */
	if (lists.stamps)
		return err ?: wall_time_end_thread(wall, 0, 0);
	return err ?: wall_time_end_thread(wall, start_us, microseconds_at(root, "endTime"));
}

int cpuprofile_read(struct input *input, const struct json *root)
{
	const struct json *own = json_get(root, "nodeprof");
	bool has_times = json_count(json_get(root, "samples")) &&
			 (!json_get(root, "head") || json_get(root, "timestamps"));
	struct call_tree tree = CALL_TREE(input);
	struct wall_time wall = { input };
	int err;

	if (!own && has_times)
		return wall_time_finish(
			&wall, cpuprofile_add_thread(&wall, root, (struct sample_key){ 0 }));
	err = own ? read_own(&tree, root, own) : read_untimed(&tree, root);
	call_tree_free(&tree);
	return err;
}
