#include "service/compact_profile.h"

#include <endian.h>
#include <string.h>

#include "format/pprof/pprof.h"

#define FIRST_THRESHOLD (0.25 / MAX_COMPACT_SAMPLES)

struct compaction {
	const struct recording *whole;
	double *shares;	  /* by stack, with its callees: its share of each profile, summed */
	double threshold; /* a stack with less is cut back */
};

static int measure_shares(const struct recording *whole, double *shares)
{
	double *totals = calloc(whole->profiles.count + 1, sizeof(*totals));

	if (!totals)
		return -ENOMEM;
	table_for_each(const struct sample, sample, &whole->samples)
		totals[sample->key.profile] += (double)sample->weight;
	table_for_each(const struct sample, sample, &whole->samples)
		if (sample->weight)
			shares[sample->key.stack] +=
				(double)sample->weight / totals[sample->key.profile];
	for (uint32_t stack = stacks_count(&whole->stacks); --stack;)
		shares[stacks_node(&whole->stacks, stack)->caller] += shares[stack];
	free(totals);
	return 0;
}

static uint32_t cut_back(const struct compaction *compaction, struct stack_importer *importer,
			 uint32_t stack)
{
	uint32_t kept = stack;

	while (kept != STACK_EMPTY && compaction->shares[kept] < compaction->threshold)
		kept = stacks_node(importer->from, kept)->caller;
	if (kept == stack)
		return stack_import(importer, stack);
	return stacks_push(importer->to, stack_import(importer, kept),
			   &(struct frame){ .name = NAME_OTHER_CALLEES, .kind = FRAME_MARKER });
}

/* One process stands for each service, and is numbered by the id of that name. */
static int add_sample(const struct compaction *compaction, struct stack_importer *importer,
		      struct recording *compact, const struct sample *sample)
{
	const struct process *process = recording_find_process(compaction->whole, sample->key.pid);
	struct sample_key key = { .profile = sample->key.profile,
				  .pid = process ? recording_intern(compact, process->service) : 0,
				  .stack = cut_back(compaction, importer, sample->key.stack) };

	if (key.pid == STRING_FAILED ||
	    (process && recording_add_process(compact, &(struct process){ key.pid, process->service,
									  process->version }) < 0))
		return -ENOMEM;
	return recording_add_sample(compact, &key, sample->weight) < 0 ? -ENOMEM : 0;
}

static int fill(const struct compaction *compaction, struct recording *compact)
{
	const struct recording *whole = compaction->whole;
	struct stack_importer importer = { .to = &compact->stacks, .from = &whole->stacks };
	int err = 0;

	compact->start = whole->start;
	compact->end = whole->end;
	vec_for_each(profile, &whole->profiles)
		if (recording_add_profile(compact, profile) < 0)
			err = -ENOMEM;
	vec_for_each(note, &whole->notes)
		err = err ?: recording_add_note(compact, *note);
	table_for_each(const struct sample, sample, &whole->samples)
		if (!err && sample->weight)
			err = add_sample(compaction, &importer, compact, sample);
	stack_importer_free(&importer);
	return err;
}

/* A gzip stream ends with it. */
static uint32_t uncompressed_size(const char *bytes, size_t size)
{
	uint32_t little_endian;

	memcpy(&little_endian, bytes + size - sizeof(little_endian), sizeof(little_endian));
	return le32toh(little_endian);
}

static int write_if_small(FILE *out, const struct recording *compact)
{
	const struct write_options options = { .labels_service_only = true };
	char *bytes = NULL;
	size_t size = 0;
	FILE *draft = open_memstream(&bytes, &size);
	int err = draft ? pprof_write(draft, compact, &options, NULL) : -ENOMEM;

	if (draft && (fclose(draft) || size < sizeof(uint32_t)))
		err = -ENOMEM;
	if (!err && uncompressed_size(bytes, size) > MAX_COMPACT_BYTES)
		err = -EFBIG;
	if (!err)
		fwrite(bytes, 1, size, out);
	free(bytes);
	return err;
}

/* -EFBIG where the threshold is too low. */
static int attempt(FILE *out, const struct compaction *compaction)
{
	struct recording *compact = recording_new();
	int err = compact ? fill(compaction, compact) : -ENOMEM;

	if (!err)
		err = compact->samples.count > MAX_COMPACT_SAMPLES ? -EFBIG
								   : write_if_small(out, compact);
	recording_free(compact);
	return err;
}

int compact_profile_write(FILE *out, const struct recording *recording)
{
	struct compaction compaction = { recording,
					 calloc(stacks_count(&recording->stacks), sizeof(double)) };
	int err = compaction.shares ? measure_shares(recording, compaction.shares) : -ENOMEM;

	err = err ?: attempt(out, &compaction);
	while (err == -EFBIG && compaction.threshold <= compaction.shares[STACK_EMPTY]) {
		compaction.threshold = MAX(2 * compaction.threshold, FIRST_THRESHOLD);
		err = attempt(out, &compaction);
	}
	free(compaction.shares);
	return err;
}
