#include "format/pprof/unpack.h"

#include "format/pprof/pprof.h"

/* Two bytes can unpack to a hundred. */
static void *allocate_within(void *budget, size_t size)
{
	size_t *left = budget;
	void *memory = size < *left ? malloc(MAX(size, 1)) : NULL;

	*left = memory ? *left - size : 0;
	return memory;
}

static void release(void *budget, void *memory)
{
	(void)budget;
	free(memory);
}

static int check_shape(struct input *input, const Pprof__Profile *file)
{
	if (!file->n_strings || *file->strings[0] || !file->n_columns)
		return input_invalid(input, "it is not text, and lacks the tables that pprof has");
	if (file->nodeprof_version > PPROF_EXTENSION_VERSION)
		return input_invalid(input, "a newer nodeprof wrote it, in version %u",
				     file->nodeprof_version);
	if (file->n_columns > MAX_PPROF_COLUMNS)
		return fail(input->error, -EFBIG, "it has more than %d sample types, the limit",
			    MAX_PPROF_COLUMNS);
	for (size_t i = 0; i < file->n_samples; i++)
		if (file->samples[i]->n_values != file->n_columns)
			return input_invalid(input,
					     "sample %zu has %zu values for %zu sample types",
					     i + 1, file->samples[i]->n_values, file->n_columns);
	return 0;
}

int pprof_unpack(struct input *input, Pprof__Profile **file)
{
	const uint8_t *bytes = (const uint8_t *)input->bytes;
	size_t budget = MAX_UNPACKED_MEMORY;

	*file = pprof__profile__unpack(&(ProtobufCAllocator){ allocate_within, release, &budget },
				       input->size, bytes);
	if (*file)
		return check_shape(input, *file);
	if (!budget)
		return fail(input->error, -EFBIG,
			    "it needs more memory than there is, or than the limit of %lu MB",
			    MAX_UNPACKED_MEMORY / MIB);
	return input_invalid(input, "it is not text, and as pprof it is damaged or cut short");
}
