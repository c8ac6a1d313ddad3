#include "v8/awaiting.h"

#include "v8/bytecode.h"
#include "v8/census/walk.h"
#include "v8/function.h"
#include "v8/properties.h"
#include "v8/request.h"
#include "v8/string.h"

#define WORD 8
#define WALK_TRIES 3
/* Between two async functions there can be any number of .then() and the like. */
#define MAX_PROMISE_HOPS 64
#define MAX_CHAIN 512
#define MAX_METHOD_LENGTH 16
#define PARAMETERS_SEARCHED 4

/* V8 exports the types of these objects but none of their fields. Each hop checks the type. */
#define PROMISE_REACTIONS (3 * WORD)
#define PROMISE_FLAGS (4 * WORD)
#define PROMISE_STATE_MASK 3
#define CALL_FUNCTION (3 * WORD)
#define CALL_CONTEXT (4 * WORD)
#define CALL_POSITION (6 * WORD)
#define CALL_CONTINUATION (8 * WORD) /* negative while it runs, and once it has finished */
#define CALL_REGISTERS (9 * WORD)    /* its parameters come first */
#define CALL_PROMISE (10 * WORD)     /* for an async generator, its queue of next() calls */
#define QUEUED_PROMISE (4 * WORD)
#define CAPABILITY_PROMISE WORD
/* From a reaction's link to the next. */
#define REACTION_FULFIL (2 * WORD)
#define REACTION_PROMISE (3 * WORD)

struct search {
	struct v8_shapes shapes;
	struct v8_requests requests;
	struct v8_awaiting *awaiting;
};

static bool is_call(const struct v8_object_layout *layout, int type)
{
	return type == layout->type.async_function || type == layout->type.async_generator;
}

static bool is_pending(struct v8_shapes *shapes, uint64_t promise)
{
	uint64_t flags = v8_field(&shapes->reader, promise, PROMISE_FLAGS);

	return v8_type(&shapes->reader, promise) == shapes->objects->type.promise &&
	       v8_is_smi(flags) && !(v8_smi(flags) & PROMISE_STATE_MASK);
}

/* Where the link of a promise's only reaction is, as if it were an object. 0 for none or several.
 */
static uint64_t sole_reaction(struct v8_shapes *shapes, uint64_t promise)
{
	struct v8_heap *reader = &shapes->reader;
	uint64_t reaction = v8_field(reader, promise, PROMISE_REACTIONS);
	uint64_t first = v8_field(reader, reaction, WORD);
	int32_t type = shapes->objects->type.promise_reaction;

	if (!is_pending(shapes, promise) || v8_type(reader, reaction) != type)
		return 0;
	/* From V8 12 the data of AsyncLocalStorage comes before the link. */
	reaction += v8_is_smi(first) || v8_type(reader, first) == type ? WORD : 2 * WORD;
	return v8_field(reader, reaction, 0) ? 0 : reaction;
}

static uint64_t promise_in(struct v8_shapes *shapes, uint64_t object)
{
	if (v8_type(&shapes->reader, object) == shapes->objects->type.promise_capability)
		object = v8_field(&shapes->reader, object, CAPABILITY_PROMISE);
	return v8_type(&shapes->reader, object) == shapes->objects->type.promise ? object : 0;
}

/*
 * V8's own handlers are told apart by their contexts: an await's has the function to resume, a
 * resolve function's has its promise, and that of Promise.all() has its capability after a count.
 */
static uint64_t find_awaiter(struct v8_shapes *shapes, uint64_t promise)
{
	struct v8_heap *reader = &shapes->reader;
	uint64_t reaction;

	for (int hop = 0; hop < MAX_PROMISE_HOPS && (reaction = sole_reaction(shapes, promise));
	     hop++) {
		uint64_t handler = v8_field(reader, reaction, REACTION_FULFIL);
		uint64_t shared = v8_field(reader, handler, reader->layout->function.shared);
		uint64_t context = v8_field(reader, handler, shapes->objects->function_context);
		uint64_t first = v8_field(reader, context, V8_EXTENSION_SLOT * WORD);

		promise = 0;
		if (v8_type(reader, shared) == reader->layout->type.shared &&
		    !v8_shared_id(reader, shared).script) {
			if (is_call(shapes->objects, v8_type(reader, first)))
				return first;
			promise = promise_in(
				shapes, v8_is_smi(first) ? v8_field(reader, context,
								    (V8_EXTENSION_SLOT + 1) * WORD)
							 : first);
		}
		promise =
			promise ?: promise_in(shapes, v8_field(reader, reaction, REACTION_PROMISE));
	}
	return 0;
}

static void find_request(struct search *search, const struct v8_object *object,
			 struct v8_awaiting_call *call)
{
	struct v8_heap *reader = &search->shapes.reader;
	uint64_t registers = v8_object_field(object, CALL_REGISTERS);
	struct v8_request request = {};

	for (uint32_t i = 0; i < PARAMETERS_SEARCHED && !request.url; i++)
		request = v8_request_of(&search->requests, v8_array_at(reader, registers, i));
	if (!request.url)
		request = v8_request_in_scope(&search->requests,
					      v8_object_field(object, CALL_CONTEXT));
	call->method = v8_string_text(reader, request.method, MAX_METHOD_LENGTH);
	call->url = v8_string_text(reader, request.url, MAX_REQUEST_URL);
}

static void try_as_primer(struct search *search, uint64_t shared)
{
	struct v8_heap *reader = &search->shapes.reader;
	struct v8_function_id id = v8_shared_id(reader, shared);

	/* The script may have forgotten a function that is garbage. */
	if (v8_shared_in_script(reader, v8_shared_script(reader, shared), id) == shared &&
	    v8_bytecode_shows_encoding(reader, shared))
		search->awaiting->primer =
			(struct v8_frame){ shared, id, reader->layout->bytecode.data,
					   V8_FRAME_AWAITING };
}

static int add_call(void *context, const struct v8_object *object)
{
	struct search *search = context;
	struct v8_heap *reader = &search->shapes.reader;
	uint64_t continuation, promise, shared;
	struct v8_awaiting_call *call;
	struct v8_function_id id;

	if (object->shape.type == reader->layout->type.shared && !search->awaiting->primer.kind)
		try_as_primer(search, object->address);
	if (!is_call(search->shapes.objects, object->shape.type))
		return 0;
	continuation = v8_object_field(object, CALL_CONTINUATION);
	if (!v8_is_smi(continuation) || v8_smi(continuation) < 0)
		return 0;
	v8_heap_refresh(reader);
	promise = v8_object_field(object, CALL_PROMISE);
	if (object->shape.type == search->shapes.objects->type.async_generator)
		promise = v8_field(reader, promise, QUEUED_PROMISE);
	shared = v8_field(reader, v8_object_field(object, CALL_FUNCTION),
			  reader->layout->function.shared);
	id = v8_shared_id(reader, shared);
	if (!is_pending(&search->shapes, promise) || !id.script)
		return 0;
	if (search->awaiting->calls.count >= MAX_AWAITING_CALLS) {
		search->awaiting->uncounted++;
		return 0;
	}
	call = table_get(&search->awaiting->calls, &object->address);
	if (!call || call->frame.kind)
		return call ? 0 : -ENOMEM;
	call->frame = (struct v8_frame){ shared, id, v8_smi(v8_object_field(object, CALL_POSITION)),
					 V8_FRAME_AWAITING };
	call->awaiter = find_awaiter(&search->shapes, promise);
	find_request(search, object, call);
	return 0;
}

static int walk_once(const struct v8_source *source, struct v8_awaiting *awaiting)
{
	struct search *search = calloc(1, sizeof(*search));
	struct v8_walk walk = { source, .visit = add_call, .context = search };
	int err;

	*awaiting = (struct v8_awaiting){ TABLE_OF(struct v8_awaiting_call, address) };
	if (!search)
		return -ENOMEM;
	walk.shapes = &search->shapes;
	search->shapes.reader = (struct v8_heap){ source->memory, source->layout };
	search->shapes.objects = source->objects;
	search->awaiting = awaiting;
	v8_requests_init(&search->requests, &search->shapes.reader, source->objects);
	err = v8_walk(&walk);
	awaiting->is_approximate = walk.met_scavenge || walk.met_major_collection;
	v8_requests_free(&search->requests);
	free(search);
	return err ?: walk.met_major_collection;
}

int v8_awaiting_find(const struct v8_source *source, struct v8_awaiting *awaiting)
{
	int result = walk_once(source, awaiting);

	/* A scavenge moves only calls that have just begun, but a major collection moves any. */
	for (int tries = 1; result > 0 && tries < WALK_TRIES; tries++) {
		v8_awaiting_free(awaiting);
		result = walk_once(source, awaiting);
	}
	table_for_each(struct v8_awaiting_call, call, &awaiting->calls) {
		struct v8_awaiting_call *awaiter = table_find(&awaiting->calls, &call->awaiter);

		if (awaiter)
			awaiter->is_awaiter = true;
	}
	return MIN(result, 0);
}

const struct v8_awaiting_call *v8_awaiting_request(const struct v8_awaiting *awaiting,
						   const struct v8_awaiting_call *call)
{
	const struct v8_awaiting_call *with_request = NULL;

	for (int depth = 0; call && depth < MAX_CHAIN; depth++) {
		if (call->method && call->url)
			with_request = call;
		call = table_find(&awaiting->calls, &call->awaiter);
	}
	return with_request;
}

void v8_awaiting_free(struct v8_awaiting *awaiting)
{
	table_for_each(struct v8_awaiting_call, call, &awaiting->calls) {
		free(call->method);
		free(call->url);
	}
	table_free(&awaiting->calls);
}
