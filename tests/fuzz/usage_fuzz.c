/* Reads the totals and the handles of a corrupted heap, and takes the same bytes as a digest. */
#include "fuzz/corruption.h"
#include "model/census_digest.h"
#include "replay/usage_replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_as_digest(const uint8_t *data, size_t size)
{
	static struct census_digest digest;
	struct suspect suspects[MAX_DIGEST_ROWS];

	for (size_t at = 0; at < sizeof(digest); at += size)
		memcpy((char *)&digest + at, data, MIN(size, sizeof(digest) - at));
	census_digest_check(&digest);
	census_digest_suspects(&digest, data[0] & 1 ? &digest : NULL, suspects);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct corruption corruption;
	struct heap_replay replay;
	char text[128];

	if (!corrupt(USAGE_RECORDING_DIRECTORY "/*.gz", data, size, &corruption))
		return 0;
	if (heap_replay_open(&replay, corruption.recording))
		usage_replay_describe(&replay, USAGE_PREFIX "old", text, sizeof(text));
	restore(&corruption);
	take_as_digest(data, size);
	return 0;
}
