/* Takes a census or a dump of a corrupted heap, and writes what comes of it. */
#include <stdio.h>

#include "format/census/heapsnapshot.h"
#include "format/census/transfer.h"
#include "fuzz/corruption.h"
#include "replay/heap_replay.h"
#include "report/heap/heap_report.h"
#include "v8/awaiting.h"
#include "v8/uv_handles.h"

/* As in the product, where what is free decides. */
#define FREE_MEMORY (96 * MIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int write_snapshot(void *out, struct heap_graph *graph)
{
	heapsnapshot_write(out, graph);
	return 0;
}

/* With one byte changed on the way, and against itself, so that growth is worked out too. */
static void transfer_and_report(const struct census *census, uint32_t damage, FILE *out)
{
	struct thread_census thread = { "main" };
	struct process_census process = { .threads = { &thread, 1 } };
	struct heap_report report = { { 1, "service", "" }, &process, &process };
	char *bytes;
	size_t size;
	FILE *stream = open_memstream(&bytes, &size);

	census_transfer_write(stream, census);
	fclose(stream);
	bytes[damage % size] ^= (char)(damage >> 24);
	stream = fmemopen(bytes, size, "r");
	census_init(&thread.census);
	if (!census_transfer_read(stream, &thread.census)) {
		heap_report_print(out, &report);
		heap_report_write_json(out, &report);
	}
	census_free(&thread.census);
	fclose(stream);
	free(bytes);
}

static void dump(struct heap_replay *replay)
{
	struct v8_heap reader = { &replay->memory, &replay->layout };
	uint64_t handles[UV_HANDLE_TYPES] = {};
	struct v8_awaiting awaiting;

	v8_awaiting_find(&replay->source, &awaiting);
	v8_awaiting_free(&awaiting);
	uv_handles_count(&reader, &replay->source.isolate, handles);
}

static bool fits(const struct v8_source *source)
{
	v8_pages pages = {};
	bool is_small = !v8_pages_list(source->memory, &source->spaces, &pages) &&
			v8_census_memory_needed(&pages) <= FREE_MEMORY;

	vec_free(&pages);
	return is_small;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct corruption corruption;
	struct heap_replay replay;
	struct census census;
	uint32_t damage = 0;
	FILE *out;

	if (!corrupt(HEAP_RECORDING_DIRECTORY "/*.gz", data, size, &corruption))
		return 0;
	memcpy(&damage, data + size - MIN(size, sizeof(damage)), MIN(size, sizeof(damage)));
	out = fopen("/dev/null", "w");
	census_init(&census);
	if (heap_replay_open(&replay, corruption.recording)) {
		if (data[0] >= 192)
			dump(&replay);
		else if (data[0] >= 128 || !fits(&replay.source))
			v8_census_by_walk(&replay.source, &census);
		else
			heap_replay_census(&replay, &census, write_snapshot, out);
		transfer_and_report(&census, damage, out);
	}
	census_free(&census);
	fclose(out);
	restore(&corruption);
	return 0;
}
