/* The JavaScript frames of a thread's stack, from a copy of it. */
#pragma once

#include "stack.h"
#include "target/thread_sample.h"
#include "v8/isolate.h"

/*
 * Fills in the frames and flags of `record`, from the innermost function to where native code
 * called JavaScript. `isolate_words` are those before its heap. False where there are none.
 */
bool v8_frames_read(struct v8_heap *reader, const struct v8_object_layout *objects,
		    const struct thread_sample *sample, const v8_words *isolate_words,
		    struct stack_record *record);
