#include "replay/await_replay.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "names/symbolizer.h"
#include "v8/await_layout.h"
#include "v8/awaiting.h"

#define MICROTASK_CONSTANT "nodeprof_current_microtask" /* from the isolate */
#define WRAP_CONSTANT "nodeprof_wrap_handle"
#define MAX_CHAIN 8

/* What BPF's readers need in order to run here. */
struct task_struct;
static struct memory *current_memory;

static void read_user(struct task_struct *task, void *out, uint32_t size, uint64_t address)
{
	(void)task;
	if (memory_read(current_memory, address, out, size))
		memset(out, 0, size);
}

#include "lib/awaiting_request.bpf.h"

bool await_replay_is_for(const struct v8_recording *recording)
{
	return recording->expected.count &&
	       text_starts_with(recording->expected.items[0], "waiting ");
}

static void print_warning(void *context, const char *message)
{
	(void)context;
	fprintf(stderr, "%s\n", message);
}

bool await_replay_prepare(struct v8_recording *recording, struct target *target)
{
	struct symbolizer_options options = { .warn = print_warning, .follows_awaits = true };
	struct symbolizer *symbolizer;
	struct v8_await_layout awaits;
	struct heap_replay replay;

	if (symbolizer_open(target, &options, &symbolizer, NULL))
		return false;
	awaits = symbolizer_bpf_layout(symbolizer)->awaits;
	symbolizer_close(symbolizer);
	return heap_replay_open(&replay, recording) &&
	       vec_push(&recording->constants,
			(struct v8_constant){ WRAP_CONSTANT, awaits.wrap_handle }) &&
	       vec_push(&recording->constants,
			(struct v8_constant){ MICROTASK_CONSTANT,
					      awaits.main_root + awaits.current_microtask -
						      replay.source.isolate.address });
}

static struct source_map *no_source_map(void *context, const struct generated_script *script)
{
	(void)context;
	(void)script;
	return NULL;
}

static void add_frames(struct heap_replay *replay, const struct v8_frame *frames, size_t count,
		       char text[MAX_AWAIT_TEXT])
{
	struct v8_namer *namer =
		v8_namer_new(&replay->memory, &replay->layout, &replay->recording->tables,
			     (struct v8_map_source){ no_source_map });

	for (size_t i = 0; namer && i < count; i++) {
		struct v8_sample sample = { .tid = 1, .time = 1, .frame = frames[i] };
		struct frame frame = { NAME_UNKNOWN };
		size_t used = strlen(text);

		sample.frame.kind = V8_FRAME_FUNCTION;
		v8_name_function(namer, &sample, true, &frame);
		snprintf(text + used, MAX_AWAIT_TEXT - used, " %s:%u", frame.name, frame.line);
	}
	v8_namer_free(namer);
}

void await_replay_waiting(struct heap_replay *replay, char text[MAX_AWAIT_TEXT])
{
	struct v8_awaiting awaiting;

	text[0] = '\0';
	v8_awaiting_find(&replay->source, &awaiting);
	table_for_each(const struct v8_awaiting_call, innermost, &awaiting.calls) {
		const struct v8_awaiting_call *call = innermost, *outermost = NULL;
		struct v8_frame frames[MAX_CHAIN];
		size_t count = 0;

		for (; call && count < MAX_CHAIN;
		     call = table_find(&awaiting.calls, &call->awaiter)) {
			frames[count++] = call->frame;
			outermost = call;
		}
		if (innermost->is_awaiter || !outermost->method || !outermost->url ||
		    strcmp(outermost->url, "/running") == 0)
			continue;
		snprintf(text, MAX_AWAIT_TEXT, "waiting %s %.64s", outermost->method,
			 outermost->url);
		add_frames(replay, frames, count, text);
	}
	v8_awaiting_free(&awaiting);
}

void await_replay_running(struct heap_replay *replay, char text[MAX_AWAIT_TEXT])
{
	const v8_constants *constants = &replay->recording->constants;
	struct await_chain chain = {};
	struct v8_bpf_layout *layout = &chain.reader.layout;
	int32_t microtask = 0, wrap_handle = 0;

	text[0] = '\0';
	current_memory = &replay->memory;
	v8_layout_for_bpf(&replay->layout, layout);
	if (v8_await_layout_derive(constants, &replay->layout, &replay->objects, layout, NULL))
		return;
	v8_constants_find(constants, MICROTASK_CONSTANT, &microtask);
	v8_constants_find(constants, WRAP_CONSTANT, &wrap_handle);
	layout->awaits.wrap_handle = wrap_handle;

	awaits_follow(&chain,
		      v8_load_word(&chain.reader, replay->source.isolate.address + microtask));
	snprintf(text, MAX_AWAIT_TEXT, "running on %d", request_find_descriptor(&chain));
	add_frames(replay, chain.frames + chain.starts_with_resumed,
		   chain.frame_count - chain.starts_with_resumed, text);
}

bool await_replay_holds(struct v8_recording *recording, bool explains)
{
	char found[2][MAX_AWAIT_TEXT];
	struct heap_replay replay;
	bool holds = true;

	if (recording->expected.count != ARRAY_SIZE(found) || !heap_replay_open(&replay, recording))
		return false;
	await_replay_waiting(&replay, found[0]);
	await_replay_running(&replay, found[1]);
	for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
		if (strcmp(found[i], recording->expected.items[i]) == 0)
			continue;
		holds = false;
		if (explains)
			fprintf(stderr, "expected %s\n   found %s\n", recording->expected.items[i],
				found[i]);
	}
	return holds;
}
