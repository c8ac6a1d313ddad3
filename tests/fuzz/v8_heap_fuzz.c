/* Names a recorded stack after corrupting the recording. */
#include "base/clock.h"
#include "fuzz/corruption.h"
#include "v8/deopt_exit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_stack(struct v8_recording *recording, const struct v8_layout *layout,
		       struct v8_namer *namer, uint64_t time)
{
	struct frame frames[MAX_RECORDED_FRAMES];
	struct v8_deopt deopt;

	vec_for_each(site, &recording->sites) {
		struct v8_sample sample = v8_recording_sample(recording, layout, site);

		sample.time = time;
		for (size_t count = v8_recording_name(namer, &sample, site->is_generated, frames);
		     count--;)
			if (strlen(frames[count].name) > 4 * MAX_NAME_LENGTH)
				abort();
		if (site->is_generated)
			v8_name_deopt(namer, &sample, &deopt);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct v8_namer *namer = NULL;
	struct v8_recording *recording;
	struct corruption corruption;
	struct v8_layout layout;

	if (!corrupt(RECORDING_DIRECTORY "/*.gz", data, size, &corruption))
		return 0;
	recording = corruption.recording;
	if (!v8_layout_derive(&recording->constants, &layout, NULL))
		namer = v8_namer_new(&recording->memory, &layout, &recording->tables,
				     (struct v8_map_source){});
	if (namer)
		name_stack(recording, &layout, namer, SECOND);
	/* And again, with what it has cached from the corrupt memory. */
	restore(&corruption);
	if (namer)
		name_stack(recording, &layout, namer, 2 * SECOND);
	v8_namer_free(namer);
	return 0;
}
