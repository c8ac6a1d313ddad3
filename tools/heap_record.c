/*
 * Records an idle Node's heap for the replay tests: heap_record PID OUTPUT <EXPECTATIONS
 *
 * A whole heap is megabytes, so blocks are dropped for as long as the expectations still hold.
 */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "replay/await_replay.h"
#include "replay/usage_replay.h"
#include "v8/process.h"

#define MAX_LINE 1024

static bool census_holds(struct v8_recording *recording, bool explains)
{
	struct heap_replay replay;
	struct census census;
	char actual[MAX_LINE];
	bool is_met = heap_replay_open(&replay, recording);
	bool is_usage = recording->expected.count &&
			text_starts_with(recording->expected.items[0], USAGE_PREFIX);

	census_init(&census);
	if (is_met && !is_usage)
		heap_replay_census(&replay, &census, NULL, NULL);
	vec_for_each(expected, &recording->expected) {
		if (is_usage)
			usage_replay_describe(&replay, *expected, actual, sizeof(actual));
		else
			heap_replay_describe(&census, *expected, actual, sizeof(actual));
		if (strcmp(actual, *expected) == 0)
			continue;
		is_met = false;
		if (explains)
			fprintf(stderr, "expected %s\n   found %s\n", *expected, actual);
	}
	census_free(&census);
	return is_met;
}

static bool holds(struct v8_recording *recording, bool explains)
{
	return (await_replay_is_for(recording) ? await_replay_holds : census_holds)(recording,
										    explains);
}

/* Drops the `count` blocks before index `end`, unless they are needed. */
static void try_without(struct v8_recording *recording, uint32_t end, uint32_t count)
{
	struct table all = recording->blocks, fewer = TABLE_OF(struct recorded_block, address);

	for (uint32_t i = 0; i < all.count; i++)
		if (i >= end || i + count < end)
			memcpy(table_get(&fewer, table_at(&all, i)), table_at(&all, i),
			       all.entry_size);
	recording->blocks = fewer;
	if (holds(recording, false)) {
		table_free(&all);
	} else {
		table_free(&fewer);
		recording->blocks = all;
	}
}

/* References into what was dropped would make the recording look like a torn copy. */
static void clear_loose_ends(struct v8_recording *recording)
{
	table_for_each(struct recorded_block, block, &recording->blocks) {
		for (size_t at = 0; at < V8_BLOCK_SIZE; at += sizeof(uint64_t)) {
			uint64_t word, target;

			memcpy(&word, block->bytes + at, sizeof(word));
			target = word / V8_BLOCK_SIZE * V8_BLOCK_SIZE;
			if (!v8_is_pointer(word) || table_find(&recording->blocks, &target))
				continue;
			memset(block->bytes + at, 0, sizeof(word));
			if (!holds(recording, false))
				memcpy(block->bytes + at, &word, sizeof(word));
		}
	}
}

static void shrink(struct v8_recording *recording)
{
	for (uint32_t count = recording->blocks.count / 8; count; count /= 2)
		for (uint32_t end = recording->blocks.count; end; end -= MIN(end, count))
			try_without(recording, end, count);
	if (!text_starts_with(recording->expected.items[0], USAGE_PREFIX))
		clear_loose_ends(recording);
}

int main(int argc, char **argv)
{
	struct error error = { "usage: heap_record PID OUTPUT <EXPECTATIONS" };
	struct v8_recording recording;
	struct v8_process process;
	struct target *target;
	char line[MAX_LINE];

	if (argc != 3 || target_open(strtol(argv[1], NULL, 10), &target, &error) ||
	    v8_process_open(target, &process, &error)) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	v8_recording_init(&recording);
	recording.constants = process.constants;
	recording.platform = process.platform;
	while (fgets(line, sizeof(line), stdin))
		if (!vec_push(&recording.expected, strndup(line, strcspn(line, "\n"))))
			return EXIT_FAILURE;

	recording.live = &target->memory;
	if ((await_replay_is_for(&recording) && !await_replay_prepare(&recording, target)) ||
	    !holds(&recording, true))
		return EXIT_FAILURE;
	recording.live = NULL;
	shrink(&recording);
	return v8_recording_save(&recording, argv[2]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
