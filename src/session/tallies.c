#include "session/tallies.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#define BATCH 512
/* A program takes microseconds, unless it was preempted. Then its half waits for the next drain. */
#define WAIT_STEP_US 100
#define WAIT_STEPS 200

static bool is_quiet(const struct control *control, uint32_t half)
{
	for (int lane = 0; lane < WRITER_LANES; lane++)
		if (__atomic_load_n(&control->writers[lane].count[half], __ATOMIC_SEQ_CST))
			return false;
	return true;
}

int tallies_retire(struct tallies *tallies)
{
	struct control *control = tallies->control;

	if (!tallies->has_retired)
		__atomic_store_n(&control->half, control->half ^ 1, __ATOMIC_SEQ_CST);
	tallies->has_retired = true;

	for (int step = 0; step < WAIT_STEPS; step++) {
		if (is_quiet(control, control->half ^ 1))
			return control->half ^ 1;
		usleep(WAIT_STEP_US);
	}
	return -EBUSY;
}

int tallies_drain(struct tallies *tallies,
		  void (*visit)(void *context, const struct tally_key *key,
				const struct tally *tally),
		  void *context)
{
	int fd = tallies->fds[tallies->control->half ^ 1], err = 0;
	struct tally_key keys[BATCH];
	struct tally values[BATCH];
	uint32_t position = 0;

	while (!err) {
		uint32_t count = BATCH;

		err = bpf_map_lookup_and_delete_batch(fd, &position, &position, keys, values,
						      &count, NULL);
		if (err && err != -ENOENT)
			return err;
		for (uint32_t i = 0; i < count; i++)
			visit(context, &keys[i], &values[i]);
	}
	tallies->has_retired = false;
	return 0;
}
