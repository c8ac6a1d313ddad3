/*
 * Names a recorded stack after corrupting the recording. The first byte picks a Node version, and
 * each further eight are one change to its memory or its constants.
 */
#include <glob.h>
#include <string.h>

#include "base/clock.h"
#include "replay/recording.h"
#include "v8/deopt_exit.h"

#define MAX_RECORDINGS 16
#define MAX_CHANGES 64
#define WORDS_IN_BLOCK (V8_BLOCK_SIZE / 8)

enum change_kind {
	SET_BYTE,
	COPY_WORD,
	SET_SMALL_INTEGER,
	SET_CONSTANT,
	CHANGE_KINDS
};

struct change {
	uint8_t kind, offset;
	uint16_t block;
	uint32_t value;
};

struct undo {
	void *place;
	uint64_t bytes;
	size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct v8_recording *pick_recording(uint8_t choice)
{
	static struct v8_recording recordings[MAX_RECORDINGS];
	static size_t count;
	glob_t paths;

	if (!count) {
		if (glob(RECORDING_DIRECTORY "/*.gz", 0, NULL, &paths))
			abort();
		for (; count < MIN(paths.gl_pathc, MAX_RECORDINGS); count++)
			if (!v8_recording_load(&recordings[count], paths.gl_pathv[count]))
				abort();
		globfree(&paths);
	}
	return count ? &recordings[choice % count] : NULL;
}

static uint8_t *block_bytes(struct v8_recording *recording, uint32_t index)
{
	return ((struct recorded_block *)table_at(&recording->blocks,
						  index % recording->blocks.count))
		->bytes;
}

static struct undo apply(struct v8_recording *recording, struct change change)
{
	uint8_t *bytes = block_bytes(recording, change.block);
	struct undo undo = { bytes + change.offset % WORDS_IN_BLOCK * 8, 0, 8 };
	uint64_t value = change.value;

	switch (change.kind % CHANGE_KINDS) {
	case SET_BYTE:
		undo = (struct undo){ bytes + change.offset, 0, 1 };
		break;
	case COPY_WORD: /* which makes cycles, and objects of the wrong type */
		memcpy(&value,
		       block_bytes(recording, change.value >> 8) +
			       change.value % WORDS_IN_BLOCK * 8,
		       8);
		break;
	case SET_SMALL_INTEGER:
		value <<= 32;
		break;
	default:
		undo = (struct undo){ &recording->constants
					       .items[change.block % recording->constants.count]
					       .value,
				      0, 4 };
	}
	memcpy(&undo.bytes, undo.place, undo.size);
	memcpy(undo.place, &value, undo.size);
	return undo;
}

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
	struct v8_recording *recording = size ? pick_recording(data[0]) : NULL;
	struct undo undos[MAX_CHANGES];
	struct v8_namer *namer = NULL;
	struct v8_layout layout;
	size_t count = 0;

	if (!recording)
		return 0;
	for (; count < MIN((size - 1) / sizeof(struct change), MAX_CHANGES); count++) {
		struct change change;

		memcpy(&change, data + 1 + count * sizeof(change), sizeof(change));
		undos[count] = apply(recording, change);
	}
	if (!v8_layout_derive(&recording->constants, &layout, NULL))
		namer = v8_namer_new(&recording->memory, &layout, &recording->tables,
				     (struct v8_map_source){});
	if (namer)
		name_stack(recording, &layout, namer, SECOND);
	/* And again, with what it has cached from the corrupt memory. */
	while (count--)
		memcpy(undos[count].place, &undos[count].bytes, undos[count].size);
	if (namer)
		name_stack(recording, &layout, namer, 2 * SECOND);
	v8_namer_free(namer);
	return 0;
}
