#include "model/rare_stacks.h"

#include <errno.h>
#include <string.h>

#include "model/merge.h"

struct group_total {
	struct {
		uint32_t profile, service;
	} key;
	double weight;
};

static struct group_total *group_of(struct recording *recording, struct table *groups,
				    const struct sample *sample)
{
	const struct process *process = recording_find_process(recording, sample->key.pid);
	struct group_total wanted = { { sample->key.profile,
					recording_intern(recording,
							 process ? process->service : "") } };

	return table_get(groups, &wanted.key);
}

/* For each node, the shares of their groups that the stacks through it have, summed. */
static float *weigh_nodes(struct recording *recording)
{
	float *shares = calloc(stacks_count(&recording->stacks), sizeof(*shares));
	struct table groups = TABLE_OF(struct group_total, key);

	table_for_each(const struct sample, sample, &recording->samples) {
		struct group_total *group = shares ? group_of(recording, &groups, sample) : NULL;

		if (!group) {
			table_free(&groups);
			free(shares);
			return NULL;
		}
		group->weight += (double)sample->weight;
	}
	table_for_each(const struct sample, sample, &recording->samples)
		if (sample->weight)
			shares[sample->key.stack] +=
				(float)((double)sample->weight /
					group_of(recording, &groups, sample)->weight);
	for (uint32_t node = stacks_count(&recording->stacks) - 1; shares && node > 0; node--)
		shares[stacks_node(&recording->stacks, node)->caller] += shares[node];
	table_free(&groups);
	return shares;
}

static int compare_falling(const void *a, const void *b)
{
	return COMPARE(*(const float *)b, *(const float *)a);
}

struct shortener {
	struct stacks *stacks;
	const float *shares;
	float rare; /* this share, and any less */
};

static uint32_t push_frame_of(struct stacks *stacks, uint32_t caller, uint32_t stack)
{
	return stacks_push_location(stacks, caller, stacks_node(stacks, stack)->location);
}

static uint32_t shortened(const struct shortener *shortener, uint32_t stack)
{
	struct stacks *stacks = shortener->stacks;
	uint32_t common = stack, script = stacks_innermost_js(stacks, stack), rare_frames = 0,
		 result;
	bool is_script_rare = false;

	for (; common != STACK_EMPTY && shortener->shares[common] <= shortener->rare;
	     rare_frames++) {
		is_script_rare |= common == script && script != stack;
		common = stacks_node(stacks, common)->caller;
	}
	if (rare_frames <= 2U + is_script_rare)
		return stack;
	result = stacks_push(stacks, common,
			     &(struct frame){ .name = NAME_RARE_CALLS, .kind = FRAME_MARKER });
	if (is_script_rare)
		result = push_frame_of(stacks, result, script);
	return push_frame_of(stacks, result, stack);
}

static int move_samples(struct recording *recording, const struct shortener *shortener)
{
	struct table old = recording->samples;
	int result = 0;

	recording->samples = TABLE_OF(struct sample, key);
	table_for_each(const struct sample, sample, &old) {
		struct sample_key key = sample->key;

		key.stack = shortened(shortener, key.stack);
		if (result >= 0)
			result = recording_add_sample(recording, &key, sample->weight);
	}
	table_free(&old);
	return MIN(result, 0);
}

/* A copy has only the nodes that are still in use. */
static int drop_unused_nodes(struct recording *recording)
{
	struct recording *copy = recording_new(), old = *recording;
	int err;

	if (!copy)
		return -ENOMEM;
	copy->metrics.is_unlimited = recording->metrics.is_unlimited;
	copy->metrics.timeline.step = recording->metrics.timeline.step;
	err = recording_merge(copy, recording, NULL, NULL);
	if (!err) {
		*recording = *copy;
		*copy = old;
	}
	recording_free(copy);
	return err;
}

static int keep_commonest(struct recording *recording, uint32_t kept_nodes)
{
	uint32_t count = stacks_count(&recording->stacks);
	float *shares = weigh_nodes(recording), *sorted = calloc(count, sizeof(*sorted));
	int err = -ENOMEM;

	if (shares && sorted) {
		memcpy(sorted, shares, count * sizeof(*sorted));
		qsort(sorted, count, sizeof(*sorted), compare_falling);
		err = move_samples(recording, &(struct shortener){ &recording->stacks, shares,
								   sorted[kept_nodes] });
	}
	free(shares);
	free(sorted);
	return err ?: drop_unused_nodes(recording);
}

int rare_stacks_shorten(struct recording *recording, uint32_t most_nodes)
{
	int err = 0;

	if (stacks_count(&recording->stacks) <= most_nodes)
		return 0;
	/* Each shortened stack adds nodes of its own, so how many remain is known only afterwards.
	 */
	for (uint32_t kept = most_nodes / 8; !err && kept >= most_nodes / 128 && kept; kept /= 4)
		if (stacks_count(&recording->stacks) > most_nodes / 4 * 3)
			err = keep_commonest(recording, kept);
	return err;
}
