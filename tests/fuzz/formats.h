/* What the fuzz targets of the file formats share. */
#pragma once

#include <string.h>

#include "files/formats.h"
#include "model/merge.h"
#include "report/html/diff_page.h"

/* Above it a writer spends its time on repeating one sample. */
#define MAX_FUZZED_WEIGHT 10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
	if (!condition)
		abort();
}

/* What was read must be written without fault, and read again with the same total. */
static inline void write_and_read_again(const struct format *format,
					const struct recording *recording)
{
	uint64_t total = recording_total_weight(recording, 0);
	struct recording *again;
	struct error error;
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	require(format->write(out, recording, &(struct write_options){ 0 }, &error) == 0);
	fclose(out);
	/* Folded stacks of odd enough names can pass for another format, or for a comment. */
	if (format->read && format_parse("again", bytes, size, &again, &error) == 0) {
		require(format == format_at(0) || format->holds == HOLDS_EVENTS ||
			recording_total_weight(again, 0) == total);
		require(format->holds != HOLDS_EVENTS ||
			again->events.count == recording->events.count);
		recording_free(again);
	}
	free(bytes);
}

static inline void merge_and_compare(const struct recording *recording)
{
	struct recording *merged = recording_new();
	FILE *out = fopen("/dev/null", "we");
	struct diff diff;

	require(recording_merge(merged, recording, NULL, NULL) == 0);
	require(recording_merge(merged, recording,
				&(struct merge_filter){ .since = recording->start + 1000 },
				NULL) == 0);
	if (diff_compute(&diff, recording, merged, NULL, DIFF_AUTOMATIC, NULL) == 0)
		require(diff_write_html(out, &diff) == 0);
	diff_free(&diff);
	fclose(out);
	recording_free(merged);
}

/* Only input of the one format is worth keeping, or every target would drift to the simplest. */
static inline int fuzz_recognised(bool (*recognises)(const struct input *), const uint8_t *data,
				  size_t size)
{
	const struct format *format;
	struct recording *recording;
	char *text = calloc(1, size + 1);
	bool is_other =
		recognises && !recognises(&(struct input){ memcpy(text, data, size), size });

	free(text);
	if (is_other || format_parse("input", data, size, &recording, NULL))
		return 0;
	for (size_t i = 0; (format = format_at(i)); i++) {
		uint64_t total = recording_total_weight(recording, 0);

		/* The page is large, and so slow to write. */
		if ((total < MAX_FUZZED_WEIGHT || total > MAX_TICKS) &&
		    (strcmp(format->extensions[0], ".html") != 0 || size % 16 == 0))
			write_and_read_again(format, recording);
	}
	merge_and_compare(recording);
	recording_free(recording);
	return 0;
}

static inline int fuzz_format(const char *extension, const uint8_t *data, size_t size)
{
	return fuzz_recognised(format_for_path(extension, NULL)->recognises, data, size);
}
