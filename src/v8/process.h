/* A Node process as its heaps' readers need it: V8's layout, and which thread runs each isolate. */
#pragma once

#include "sym/node_version.h"
#include "v8/census/copy.h"

struct v8_thread {
	struct v8_isolate isolate;
	pid_t tid;	    /* 0 for a worker that was neither seen waiting nor sampled */
	uint64_t stack_end; /* 0 where unknown */
};

struct v8_process {
	/*
	 * The target's memory, but Node's binary as its file has it. Reading Node's own sources
	 * through the target would add them to its resident memory.
	 */
	struct memory file_backed;
	struct target *target;
	struct binary *binary;
	uint64_t bias;
	char version[MAX_NODE_VERSION];
	v8_constants constants;
	struct v8_layout layout;
	struct v8_object_layout objects;
	uint64_t platform;
	VEC(struct v8_thread) threads; /* the main one, then workers in the order of their start */
};

/* -ENOEXEC where it is not Node. `target` must outlive it. */
int v8_process_open(struct target *target, struct v8_process *process, struct error *error);
void v8_process_close(struct v8_process *process);

/* Replaces `threads`, since workers come and go. */
int v8_process_find_threads(struct v8_process *process, struct error *error);

/* The stack pointer of a thread that is waiting in the kernel; 0 while it runs. */
uint64_t v8_thread_stack_pointer(const struct target *target, pid_t tid);

static inline bool v8_thread_has_on_stack(const struct v8_thread *thread, uint64_t pointer)
{
	return pointer > thread->isolate.stack_limit && pointer < thread->stack_end;
}

/* "main", or "worker-N". */
void v8_thread_label(const struct v8_process *process, const struct v8_thread *thread, char *label,
		     size_t size);

/* All that it takes to read its heap. Waits out a collection. `error` gets a clause. */
int v8_thread_source(struct v8_process *process, const struct v8_thread *thread,
		     struct v8_source *source, struct error *error);
