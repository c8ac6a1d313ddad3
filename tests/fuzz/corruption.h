/*
 * Corrupts a recording as a fuzzer's input says. The first byte picks a Node version, and each
 * further eight are one change to its memory or its constants.
 */
#pragma once

#include <glob.h>
#include <string.h>

#include "replay/recording.h"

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

struct corruption {
	struct v8_recording *recording;
	struct undo undos[MAX_CHANGES];
	size_t count;
};

static struct v8_recording *pick_recording(const char *pattern, uint8_t choice)
{
	static struct v8_recording recordings[MAX_RECORDINGS];
	static size_t count;
	glob_t paths;

	if (!count) {
		if (glob(pattern, 0, NULL, &paths))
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

/* Of the recordings that `pattern` matches, which is the same in every call. False for no input. */
static bool corrupt(const char *pattern, const uint8_t *data, size_t size, struct corruption *done)
{
	*done = (struct corruption){ size ? pick_recording(pattern, data[0]) : NULL };
	if (!done->recording)
		return false;
	for (; done->count < MIN((size - 1) / sizeof(struct change), MAX_CHANGES); done->count++) {
		struct change change;

		memcpy(&change, data + 1 + done->count * sizeof(change), sizeof(change));
		done->undos[done->count] = apply(done->recording, change);
	}
	return true;
}

static void restore(struct corruption *done)
{
	while (done->count) {
		const struct undo *undo = &done->undos[--done->count];

		memcpy(undo->place, &undo->bytes, undo->size);
	}
}
