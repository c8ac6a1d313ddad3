/* From a file to the reader of its format: unpacking, text encodings, and the messages. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "files/formats.h"
#include "format/gzip.h"
#include "format/perf_script/perf_script.h"

static int unpack(struct input *input)
{
	size_t size;
	char *plain;
	int err;

	if (!gzip_recognises(input->bytes, input->size))
		return 0;
	err = gzip_unpack(input->bytes, input->size, MAX_INPUT_SIZE, &plain, &size, input->error);
	if (err)
		return err;
	free(input->bytes);
	input->bytes = plain;
	input->size = size;
	return 0;
}

static int decode_text(struct input *input)
{
	int err = text_decode(&input->bytes, &input->size);

	return err == -EILSEQ ? input_invalid(input, "its UTF-16 is damaged or cut short") : err;
}

/* Files that Node's users hold, and that need another tool first. */
static const struct {
	const char *start, *what, *remedy;
} unreadable[] = {
	{ "v8-version,", "an isolate log of node --prof",
	  "Convert it with the Node that wrote it: node --prof-process --preprocess FILE > ticks.json" },
	{ "PERFILE2", "perf's own data", "Convert it: perf script -F +pid -i FILE > perf.txt" },
	{ "{\"snapshot\":", "a heap snapshot, which holds objects and no stacks",
	  "Open it in the Memory panel of Chrome DevTools, or give a .heapprofile of node --heap-prof." },
};

/* Folded stacks have no mark to know them by, and come first in the table. */
static int read_by_content(struct input *input)
{
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++)
		if (format->recognises && format->recognises(input))
			return format->read(input);
	return perf_script_recognises(input) ? perf_script_read(input) : format_at(0)->read(input);
}

static int read_input(const char *name, struct input *input)
{
	const char *remedy = "Give a whole file of a kind that 'nodeprof report --help' names.";
	int err = input->recording && input->bytes ? unpack(input) : -ENOMEM;

	if (!err)
		err = decode_text(input);
	if (!err && strspn(input->bytes, " \t\r\n") == input->size)
		return fail(
			input->error, -ENODATA,
			"%s is empty. A process that is idle gives no samples: record it under load.",
			name);
	array_for_each(kind, unreadable)
		if (!err && text_starts_with(input->bytes, kind->start))
			return fail(input->error, -EINVAL, "cannot read %s: it is %s. %s", name,
				    kind->what, kind->remedy);
	if (!err)
		err = read_by_content(input);
	if (err == -ENOMEM)
		return fail_no_memory(input->error);
	if (err == -EFBIG)
		remedy = "Use a shorter recording.";
	if (err)
		return fail(input->error, err, "cannot read %s: %s. %s", name,
			    input->error->message, remedy);
	recording_sort(input->recording);
	return 0;
}

/* Takes over `bytes`. */
static int parse_owned(const char *name, char *bytes, size_t size, struct recording **recording,
		       struct error *error)
{
	struct error unheard;
	struct input input = { bytes, size, recording_new(), error ? error : &unheard };
	int err = read_input(name, &input);

	free(input.bytes);
	if (err)
		recording_free(input.recording);
	*recording = err ? NULL : input.recording;
	return err;
}

int format_parse(const char *name, const void *bytes, size_t size, struct recording **recording,
		 struct error *error)
{
	char *copy = calloc(1, size + 1);

	if (copy && size)
		memcpy(copy, bytes, size);
	return parse_owned(name, copy, size, recording, error);
}

int format_load(const char *path, struct recording **recording, struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	char *bytes = NULL;
	size_t size = 0;
	int err = is_stdin ? file_read_all(STDIN_FILENO, MAX_INPUT_SIZE, &bytes, &size)
			   : file_read_path(path, MAX_INPUT_SIZE, &bytes, &size);

	*recording = NULL;
	if (err == -EFBIG)
		return fail(
			error, err,
			"cannot read %s: it is larger than %lu MB, the limit. Use a shorter recording.",
			name, MAX_INPUT_SIZE / MIB);
	if (err)
		return fail(error, err, "cannot read %s: %s. Check the path and who may read it.",
			    name, strerror(-err));
	return parse_owned(name, bytes, size, recording, error);
}
