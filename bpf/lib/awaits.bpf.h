/*
 * From a microtask to the async functions that wait for it, as V8 finds them for Error.stack.
 *
 * Pointers lead only from what is awaited to its awaiter: a promise has a reaction, whose handler
 * resumes a function, which has a promise of its own. V8 exports the types of these objects but
 * none of their fields, so each hop checks the type, and a wrong layout ends the chain.
 */
#pragma once

#include "lib/v8_objects.bpf.h"

#define MAX_AWAITERS 64
/* Between two async functions there can be any number of .then() and the like. */
#define MAX_PROMISE_HOPS 128
#define MAX_REACTIONS 4 /* of one promise */
#define KEPT_HOLDERS 8

#define PROMISE_STATE_MASK (3ULL << 32)
#define QUEUED_PROMISE (4 * V8_WORD)
#define CAPABILITY_PROMISE V8_WORD

struct v8_promise {
	uint64_t header[3], reactions, flags;
};

struct v8_async_call {
	uint64_t header[3], function, context, receiver, position, resume_mode, continuation;
	uint64_t registers; /* its parameters come first */
	uint64_t promise;   /* for an async generator, its queue of next() calls */
};

/* From V8 12 the data of AsyncLocalStorage comes first in a task and in a reaction. */
struct v8_reaction {
	uint64_t next, on_rejected, on_fulfilled, promise;
};

struct v8_reaction_task {
	uint64_t argument, context, handler, promise;
};

#define CONTEXT_VARIABLES 10

struct v8_context {
	uint64_t map, length, scope, outer, variables[CONTEXT_VARIABLES];
};

/* A function on the chain, by the places in which it may hold a request. Any may be 0. */
struct holder {
	uint64_t context, receiver, registers;
};

/* What waits for a handler to run: an async function that it resumes, or else a promise. */
struct successor {
	uint64_t call, promise;
	uint64_t closure; /* the handler's context, where it is the application's */
};

struct await_chain {
	struct v8_reader reader;
	uint64_t promise; /* the next to follow. Not 0 at the end where the chain was too long. */
	uint32_t frame_count, holder_count;
	bool starts_with_resumed; /* the first frame is the function that the task itself resumes */
	bool has_forked;       /* past a promise with several reactions, where Error.stack ends */
	bool names_past_forks; /* set by the caller: frames go on there */
	struct successor successor, chosen;
	struct v8_frame frames[MAX_AWAITERS];
	struct holder holders[KEPT_HOLDERS]; /* a ring of the outermost */
	union {
		struct v8_promise state;
		struct v8_async_call call;
		struct v8_reaction reaction;
		struct v8_reaction_task task;
	};
	struct v8_context context;
};

#define LOAD_OBJECT(into, object) read_user(NULL, &(into), sizeof(into), (object)-1)

PORTABLE_INLINE bool is_context_type(const struct await_chain *chain, uint32_t type)
{
	return type >= chain->reader.layout.awaits.type.first_context &&
	       type <= chain->reader.layout.awaits.type.last_context;
}

PORTABLE_INLINE void add_holder(struct await_chain *chain, struct holder holder)
{
	chain->holders[bounded(chain->holder_count++, KEPT_HOLDERS)] = holder;
}

/* `object` itself, or a capability's; else 0. */
GLOBAL_FUNCTION uint64_t awaits_promise_in(struct v8_reader *reader, uint64_t object)
{
	uint32_t type;

	if (!reader)
		return 0;
	type = v8_load_type(reader, object);
	if (type == reader->layout.awaits.type.capability) {
		object = v8_load_field(reader, object, CAPABILITY_PROMISE);
		type = v8_load_type(reader, object);
	}
	return type == reader->layout.awaits.type.promise ? object : 0;
}

/* Adds a function that is to be resumed, and returns its own promise. */
GLOBAL_FUNCTION uint64_t awaits_add_call(struct await_chain *chain, uint64_t call)
{
	struct v8_reader *reader;
	struct v8_frame *frame;
	uint32_t type;

	if (!chain)
		return 0;
	reader = &chain->reader;
	type = v8_load_type(reader, call);
	if (type != reader->layout.awaits.type.async_function &&
	    type != reader->layout.awaits.type.async_generator)
		return 0;
	LOAD_OBJECT(chain->call, call);
	if (type == reader->layout.awaits.type.async_generator)
		chain->call.promise = v8_load_field(reader, chain->call.promise, QUEUED_PROMISE);
	add_holder(chain, (struct holder){ chain->call.context, chain->call.receiver,
					   chain->call.registers });
	if (chain->has_forked && !chain->names_past_forks)
		return chain->call.promise;

	frame = &chain->frames[bounded(chain->frame_count++, MAX_AWAITERS)];
	*frame = (struct v8_frame){ .bytecode_offset = chain->call.position >> 32,
				    .kind = V8_FRAME_AWAITING };
	frame->object = v8_load_field(reader, chain->call.function, reader->layout.function_shared);
	frame->id = v8_read_id(NULL, &reader->layout, frame->object);
	return chain->call.promise;
}

PORTABLE_INLINE bool is_builtin(struct v8_reader *reader, uint64_t function)
{
	uint64_t shared = v8_load_field(reader, function, reader->layout.function_shared);

	return (uint32_t)v8_load_field(reader, shared, reader->layout.shared_literal_id) ==
	       V8_NO_LITERAL;
}

/*
 * Sets chain->successor. V8's own handlers are told apart by their contexts: an await's has the
 * function to resume, a resolve function's has its promise, and that of Promise.all() has its
 * capability after a count. Any other settles `own`, which .then() made.
 */
GLOBAL_FUNCTION int awaits_find_successor(struct await_chain *chain, uint64_t handler, uint64_t own)
{
	struct v8_reader *reader;
	uint64_t context, first;
	uint32_t type;

	if (!chain)
		return 0;
	reader = &chain->reader;
	chain->successor = (struct successor){};
	context = v8_load_field(reader, handler, reader->layout.objects.function_context);
	type = v8_type_of(reader, context);
	first = v8_load_field(reader, context, offsetof(struct v8_context, variables[0]));
	/* The types are in the order of their names, and AwaitContext is the first. */
	if (type == reader->layout.awaits.type.first_context) {
		chain->successor.call = first;
		return 0;
	}
	if (is_context_type(chain, type) && is_builtin(reader, handler)) {
		if (v8_is_small_integer(first))
			first = v8_load_field(reader, context,
					      offsetof(struct v8_context, variables[1]));
		chain->successor.promise = awaits_promise_in(reader, first);
	} else if (is_context_type(chain, type)) {
		chain->successor.closure = context;
	}
	if (!chain->successor.promise)
		chain->successor.promise = awaits_promise_in(reader, own);
	return 0;
}

/* Returns the next promise. */
PORTABLE_INLINE uint64_t take_successor(struct await_chain *chain, const struct successor *next)
{
	if (next->closure)
		add_holder(chain, (struct holder){ next->closure });
	return next->call ? awaits_add_call(chain, next->call) : next->promise;
}

PORTABLE_INLINE bool load_reaction(struct await_chain *chain, uint64_t reaction)
{
	uint32_t type = chain->reader.layout.awaits.type.reaction;

	if (v8_type_of(&chain->reader, reaction) != type)
		return false;
	LOAD_OBJECT(chain->reaction, reaction + V8_WORD);
	if (chain->reaction.next && v8_type_of(&chain->reader, chain->reaction.next) != type)
		LOAD_OBJECT(chain->reaction, reaction + 2 * V8_WORD);
	return true;
}

/*
 * The promise after chain->promise, or 0. Tracers and GraphQL servers add reactions that only
 * observe, and that nothing waits for in turn. Where just one of several is more, it is followed.
 */
GLOBAL_FUNCTION uint64_t awaits_next_promise(struct await_chain *chain)
{
	if (!chain ||
	    v8_type_of(&chain->reader, chain->promise) != chain->reader.layout.awaits.type.promise)
		return 0;
	LOAD_OBJECT(chain->state, chain->promise);
	if (chain->state.flags & PROMISE_STATE_MASK)
		return 0;
	chain->chosen = (struct successor){};
	chain->reaction.next = chain->state.reactions;
	for (int i = 0; i < MAX_REACTIONS && load_reaction(chain, chain->reaction.next); i++) {
		awaits_find_successor(chain, chain->reaction.on_fulfilled, chain->reaction.promise);
		if (!i && !chain->reaction.next)
			return take_successor(chain, &chain->successor);
		chain->has_forked = true;
		if (!chain->successor.call &&
		    !v8_load_field(&chain->reader, chain->successor.promise,
				   offsetof(struct v8_promise, reactions)))
			continue;
		if (chain->chosen.call || chain->chosen.promise)
			return 0;
		chain->chosen = chain->successor;
	}
	return chain->reaction.next ? 0 : take_successor(chain, &chain->chosen);
}

GLOBAL_FUNCTION uint64_t awaits_first_promise(struct await_chain *chain, uint64_t task)
{
	struct v8_reader *reader;
	uint32_t type;

	if (!chain)
		return 0;
	reader = &chain->reader;
	type = v8_type_of(reader, task);
	/* A call of some object's then(), such as a query builder's, to settle this promise. */
	if (type == reader->layout.awaits.type.thenable_task)
		return awaits_promise_in(reader, v8_load_field(reader, task, 2 * V8_WORD))
			       ?: awaits_promise_in(reader,
						    v8_load_field(reader, task, 3 * V8_WORD));
	if (type != reader->layout.awaits.type.fulfil_task &&
	    type != reader->layout.awaits.type.reject_task)
		return 0;
	LOAD_OBJECT(chain->task, task + V8_WORD);
	if (is_context_type(chain, v8_type_of(reader, chain->task.handler)))
		LOAD_OBJECT(chain->task, task + 2 * V8_WORD);
	awaits_find_successor(chain, chain->task.handler, chain->task.promise);
	return take_successor(chain, &chain->successor);
}

static long awaits_hop(uint32_t index, struct await_chain **chain)
{
	(void)index;
	if (!(*chain)->promise || (*chain)->frame_count >= MAX_AWAITERS)
		return 1;
	(*chain)->promise = awaits_next_promise(*chain);
	return 0;
}

/* Set chain->reader.layout first. The frames are innermost first. */
GLOBAL_FUNCTION int awaits_follow(struct await_chain *chain, uint64_t task)
{
	if (!chain)
		return 0;
	chain->frame_count = chain->holder_count = 0;
	chain->has_forked = false;
	chain->promise = awaits_first_promise(chain, task);
	chain->starts_with_resumed = chain->frame_count;
	repeat(MAX_PROMISE_HOPS, awaits_hop, &chain);
	return 0;
}
