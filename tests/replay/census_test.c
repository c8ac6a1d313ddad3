/* A census of each recorded heap, also while its collector seems to run. */
#include "unit/unit.h"

#include <glob.h>
#include <string.h>

#include "base/clock.h"
#include "format/census/heapsnapshot.h"
#include "format/census/transfer.h"
#include "replay/heap_replay.h"

#define VERSIONS 6

static struct v8_recording recordings[VERSIONS];

/* Memory in which a collection ends just before each of some reads of a page. */
struct collecting {
	struct memory memory;
	struct heap_replay *replay;
	bool is_major;
	unsigned page_reads, first, last;
};

static int load(void **state)
{
	glob_t paths;

	(void)state;
	assert_int_equal(glob(HEAP_RECORDING_DIRECTORY "/*.gz", 0, NULL, &paths), 0);
	assert_int_equal(paths.gl_pathc, VERSIONS);
	for (size_t i = 0; i < VERSIONS; i++)
		assert_true(v8_recording_load(&recordings[i], paths.gl_pathv[i]));
	globfree(&paths);
	return 0;
}

static int unload(void **state)
{
	(void)state;
	array_for_each(recording, recordings)
		v8_recording_free(recording);
	return 0;
}

static void assert_expected(const struct census *census, const struct v8_recording *recording)
{
	char actual[1024];

	assert_true(recording->expected.count > 0);
	vec_for_each(expected, &recording->expected) {
		heap_replay_describe(census, *expected, actual, sizeof(actual));
		assert_string_equal(actual, *expected);
	}
}

static int write_snapshot(void *out, struct heap_graph *graph)
{
	heapsnapshot_write(out, graph);
	return 0;
}

static void finds_classes_and_holders_and_no_data(void **state)
{
	(void)state;
	array_for_each(recording, recordings) {
		struct heap_replay replay;
		struct census census;
		char *snapshot;
		size_t size;
		FILE *out = open_memstream(&snapshot, &size);

		census_init(&census);
		assert_true(heap_replay_open(&replay, recording));
		assert_int_equal(heap_replay_census(&replay, &census, write_snapshot, out), 0);
		fclose(out);
		assert_expected(&census, recording);
		assert_int_equal(strings_find(&census.names, "Dropped"), STRING_FAILED);
		assert_non_null(strstr(snapshot, "\"#jobs\""));
		assert_null(strstr(snapshot, "topSecret"));
		free(snapshot);
		census_free(&census);
	}
}

static void a_walk_counts_without_holders(void **state)
{
	(void)state;
	array_for_each(recording, recordings) {
		struct heap_replay replay;
		struct census census;
		char actual[64];

		census_init(&census);
		assert_true(heap_replay_open(&replay, recording));
		assert_int_equal(v8_census_by_walk(&replay.source, &census), 0);
		heap_replay_describe(&census, "Session", actual, sizeof(actual));
		assert_string_equal(actual, "Session 4");
		assert_false(census.overlapped_scavenge);
		census_free(&census);
	}
}

static int read_while_collecting(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct collecting *heap = container_of(memory, struct collecting, memory);
	const struct v8_spaces *spaces = &heap->replay->source.spaces;
	uint64_t counts = spaces->heap + spaces->gc_counts;
	int err = memory_read(&heap->replay->memory, address, out, size);
	uint32_t numbers[2], ended;

	heap->page_reads += size > 128 * KIB;
	if (address > counts || address + size != counts + sizeof(numbers) ||
	    heap->page_reads < heap->first)
		return err;
	ended = MIN(heap->page_reads, heap->last) - heap->first + 1;
	memcpy(numbers, (char *)out + (counts - address), sizeof(numbers));
	numbers[0] += heap->is_major ? ended : 0;
	numbers[1] += ended;
	memcpy((char *)out + (counts - address), numbers, sizeof(numbers));
	return err;
}

/* Returns how many pages it read. */
static unsigned count_during(struct collecting heap, uint64_t patience_ns, int expected_result)
{
	struct heap_replay replay;
	struct census census;

	assert_true(heap_replay_open(&replay, &recordings[VERSIONS - 1]));
	heap.memory.read = read_while_collecting;
	heap.replay = &replay;
	replay.source.memory = &heap.memory;
	replay.source.patience_ns = patience_ns;
	census_init(&census);
	assert_int_equal(heap_replay_census(&replay, &census, NULL, NULL), expected_result);
	if (!expected_result)
		assert_expected(&census, replay.recording);
	census_free(&census);
	return heap.page_reads;
}

static void a_collection_repeats_what_it_overlaps(void **state)
{
	unsigned all = count_during((struct collecting){ .first = UINT32_MAX }, 0, 0);
	struct collecting at_the_end = { .first = all, .last = all };

	(void)state;
	/* A scavenge costs the young pages, and a major collection all. */
	assert_in_range(count_during(at_the_end, 60 * SECOND, 0), all + 1, 2 * all - 1);
	count_during(at_the_end, 0, -EAGAIN);
	at_the_end.is_major = true;
	assert_int_equal(count_during(at_the_end, 60 * SECOND, 0), 2 * all);
	count_during((struct collecting){ .first = 1, .last = UINT32_MAX }, 50 * MILLISECOND,
		     -EAGAIN);
	count_during((struct collecting){ .is_major = true, .first = 1, .last = UINT32_MAX },
		     50 * MILLISECOND, -EAGAIN);
}

static void a_transfer_arrives_whole_or_is_refused(void **state)
{
	struct census sent, received;
	struct heap_replay replay;
	char *bytes;
	size_t size;
	FILE *stream = open_memstream(&bytes, &size);

	(void)state;
	census_init(&sent);
	assert_true(heap_replay_open(&replay, recordings));
	assert_int_equal(heap_replay_census(&replay, &sent, NULL, NULL), 0);
	census_transfer_write(stream, &sent);
	fclose(stream);
	for (size_t cut = 0; cut < size; cut += 97) {
		stream = fmemopen(bytes, size - cut, "r");
		census_init(&received);
		assert_int_equal(census_transfer_read(stream, &received), cut ? -EBADMSG : 0);
		if (!cut)
			assert_expected(&received, recordings);
		census_free(&received);
		fclose(stream);
	}
	free(bytes);
	census_free(&sent);
}

static void a_long_path_keeps_both_ends(void **state)
{
	struct census_path path = {};

	(void)state;
	for (uint32_t name = 1; name <= 40; name++)
		census_path_add(&path, (struct census_step){ STEP_OBJECT, name });
	assert_int_equal(path.length, MAX_PATH_STEPS);
	for (uint32_t i = 0; i < MAX_PATH_STEPS; i++)
		assert_int_equal(path.steps[i].name, i < 7 ? i + 1 : i > 7 ? i + 29 : 0);
	assert_int_equal(path.steps[7].kind, STEP_GAP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_classes_and_holders_and_no_data),
		cmocka_unit_test(a_walk_counts_without_holders),
		cmocka_unit_test(a_collection_repeats_what_it_overlaps),
		cmocka_unit_test(a_transfer_arrives_whole_or_is_refused),
		cmocka_unit_test(a_long_path_keeps_both_ends),
	};

	return cmocka_run_group_tests(tests, load, unload);
}
