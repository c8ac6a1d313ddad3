/* Follows the awaits of a corrupted heap, with BPF's readers or with dump's. */
#include "fuzz/corruption.h"
#include "replay/await_replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct corruption corruption;
	struct heap_replay replay;
	char text[MAX_AWAIT_TEXT];

	if (!corrupt(AWAIT_RECORDING_DIRECTORY "/*.gz", data, size, &corruption))
		return 0;
	/* dump's walks every page, so it gets fewer turns. */
	if (heap_replay_open(&replay, corruption.recording))
		(data[0] >= 192 ? await_replay_waiting : await_replay_running)(&replay, text);
	restore(&corruption);
	return 0;
}
