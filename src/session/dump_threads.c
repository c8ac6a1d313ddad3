#include "session/dump_threads.h"

#include <string.h>

#include "base/clock.h"
#include "v8/frames.h"

/* A tick can land between two frames, or in a collection, where no stack can be read. */
#define MAX_LOOKS 30
#define TICK_TIMEOUT_MS 100

struct look {
	struct v8_process *process;
	struct v8_thread thread;
	struct thread_sample sample;
	struct stack_record record;
	v8_words isolate_words;
};

uint32_t dump_name_stack(struct symbolizer *symbolizer, const struct stack_record *record,
			 struct stacks *stacks)
{
	struct frame frames[MAX_INLINED_FRAMES];
	uint32_t stack = STACK_EMPTY;

	if (record->flags & STACK_TRUNCATED)
		stack = stacks_push(stacks, stack,
				    &(struct frame){ NAME_TRUNCATED, .kind = FRAME_MARKER });
	for (size_t i = record->user_count; i-- > 0 && record->user[i].v8.kind;)
		for (size_t count = symbolizer_name(symbolizer, record, i, frames); count--;)
			if (frames[count].kind != FRAME_NATIVE)
				stack = stacks_push(stacks, stack, &frames[count]);
	return stack;
}

/* Returns 1 where `record` has its frames, and -ETIMEDOUT where another look is needed. */
static int look_once(struct look *look, enum dump_state *state)
{
	struct target *target = look->process->target;
	const struct v8_thread *thread = &look->thread;
	struct v8_heap reader = { &target->memory, &look->process->layout };
	uint64_t pointer = v8_thread_stack_pointer(target, thread->tid);
	bool is_waiting = v8_thread_has_on_stack(thread, pointer);
	int err;

	*state = is_waiting ? DUMP_BLOCKED : DUMP_RUNNING;
	if (!thread->tid)
		return -ESRCH;
	err = is_waiting ? thread_sample_read(&target->memory, pointer, thread->stack_end,
					      &look->sample)
			 : thread_sample_take(thread->tid, TICK_TIMEOUT_MS, &look->sample);
	err = err
		      ?: v8_words_read(&target->memory, thread->isolate.address,
				       thread->isolate.heap, &look->isolate_words);
	if (err)
		return err;
	if (is_waiting && v8_thread_stack_pointer(target, thread->tid) != pointer)
		return -ETIMEDOUT;
	if (is_waiting &&
	    !v8_entry_frame(&target->memory, &look->isolate_words, pointer, thread->stack_end)) {
		*state = DUMP_IDLE;
		return 0;
	}
	look->record.record = (struct record){ .tid = thread->tid, .time = clock_monotonic() };
	return v8_frames_read(&reader, &look->process->objects, &look->sample, &look->isolate_words,
			      &look->record)
		       ? 1
		       : -ETIMEDOUT;
}

static bool is_named(const struct stacks *stacks, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller)
		if (stacks_frame(stacks, stack).kind == FRAME_UNNAMED)
			return false;
	return true;
}

int dump_look_at_thread(struct v8_process *process, const struct v8_thread *thread,
			struct symbolizer *symbolizer, struct stacks *stacks,
			struct dump_thread *dumped)
{
	struct look *look = calloc(1, sizeof(*look));
	int result = -ETIMEDOUT;

	if (!look)
		return -ENOMEM;
	look->process = process;
	look->thread = *thread;
	for (int looks = 0; looks < MAX_LOOKS && result == -ETIMEDOUT; looks++) {
		result = look_once(look, &dumped->state);
		dumped->stack = result > 0 ? dump_name_stack(symbolizer, &look->record, stacks)
					   : STACK_EMPTY;
		if (dumped->stack == STACK_FAILED)
			result = -ENOMEM;
		else if (!is_named(stacks, dumped->stack))
			result = -ETIMEDOUT;
	}
	dumped->tid = thread->tid;
	vec_free(&look->isolate_words);
	free(look);
	if (result < 0 && result != -ETIMEDOUT)
		error_describe(&dumped->failure, "its stack (%s)", strerror(-result));
	return result == -ENOMEM ? result : 0;
}
