#include <string.h>

#include "format/history/segment_lines.h"
#include "model/merge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct recording *segment = recording_new(), *part = recording_new();
	char *text = strndup((const char *)data, size);
	struct error error;

	if (segment && part && text && !segment_lines_read(text, segment, &error))
		recording_merge(part, segment, &(struct merge_filter){ segment->start + 1 },
				&error);
	recording_free(segment);
	recording_free(part);
	free(text);
	return 0;
}
