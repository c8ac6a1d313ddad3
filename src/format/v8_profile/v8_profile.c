#include "format/v8_profile/v8_profile.h"

#include <string.h>

#include "format/v8_profile/readers.h"

bool v8_profile_recognises(const struct input *input)
{
	const char *at = input->bytes + strspn(input->bytes, " \t\r\n");

	/* A frame of folded stacks may start with a bracket too. */
	return (*at == '{' || *at == '[') && strchr("\"{}", at[1 + strspn(at + 1, " \t\r\n")]);
}

static int read_document(struct input *input, const struct json *document)
{
	/* The inspector's answers to Profiler.stop and HeapProfiler.stopSampling have this key. */
	const struct json *root = json_get(document, "profile") ?: document;
	const struct json *events = json_get(root, "traceEvents") ?: root;

	if (json_get(json_next(events, NULL), "ph"))
		return devtools_trace_read(input, events);
	if (json_get(json_get(root, "head"), "selfSize"))
		return heapprofile_read(input, root);
	if (json_get(root, "nodes") || json_get(root, "head"))
		return cpuprofile_read(input, root);
	if (json_get(root, "code") && json_get(root, "ticks"))
		return tick_log_read(input, root);
	return input_invalid(
		input,
		"it is JSON, but has no \"nodes\" or \"head\" as a profile has, and no events as a trace has");
}

int v8_profile_read(struct input *input)
{
	struct json *document;
	int err = json_parse(input->bytes, input->size, &document, input->error);

	if (!err)
		err = read_document(input, document);
	free(document);
	return err;
}
