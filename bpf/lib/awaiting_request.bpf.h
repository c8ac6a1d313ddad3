/*
 * The HTTP request for which a chain of awaits works, as the descriptor of its connection.
 *
 * A handler has the request, or something that wraps it, as a parameter or a variable. The search
 * starts from the outermost function, since an inner one may be handling another's request.
 */
#pragma once

#include "lib/awaits.bpf.h"

#define SEARCHED_HOLDERS 6
#define SEARCHED_PARAMETERS 4
#define SEARCHED_SCOPES 2
#define MAX_WRAPPERS 2
#define NO_DESCRIPTOR (-1)

/* Which embedder field points at Node's C++ object has changed twice. */
#define FIRST_WRAP_FIELD (3 * V8_WORD)
#define LAST_WRAP_FIELD (5 * V8_WORD)
/* In a uv_stream_t, whose layout is libuv's ABI. */
#define STREAM_DATA 0
#define STREAM_DESCRIPTOR 184

/* The IncomingMessage that `value` is or wraps: a response, Koa's context, Fastify's request... */
GLOBAL_FUNCTION uint64_t request_message_of(struct v8_reader *reader, uint64_t value)
{
	if (!reader || !v8_is_object(value))
		return 0;
	/* V8 14 puts some variables in a box. */
	if (reader->layout.awaits.type.context_cell &&
	    v8_load_type(reader, value) == reader->layout.awaits.type.context_cell)
		value = v8_load_field(reader, value, V8_WORD);
	for (int wrappers = 0; wrappers <= MAX_WRAPPERS && value; wrappers++) {
		uint64_t inner = v8_any_property(reader, value, V8_KEY("httpVersionMajor"),
						 V8_KEY("raw"), V8_KEY("req"));

		if (reader->found_key == V8_KEY("httpVersionMajor"))
			return value;
		value = inner;
	}
	return 0;
}

PORTABLE_INLINE int request_descriptor_of_handle(struct v8_reader *reader, uint64_t handle)
{
	for (uint64_t field = FIRST_WRAP_FIELD; field <= LAST_WRAP_FIELD; field += V8_WORD) {
		uint64_t wrap = v8_load_field(reader, handle, field), stream;

		/* A read that faults is dear, so what is clearly no address is not tried. */
		if (v8_is_small_integer(wrap) || wrap % V8_WORD)
			continue;
		stream = v8_load_word(reader, wrap + reader->layout.awaits.wrap_handle);
		/* The stream is a member of the same object, and points back at it. */
		if (stream - wrap < 4096 && v8_load_word(reader, stream + STREAM_DATA) == wrap)
			return (int)v8_load_word(reader, stream + STREAM_DESCRIPTOR);
	}
	return NO_DESCRIPTOR;
}

/* Only while `message` is the request being answered there, since connections are reused. */
GLOBAL_FUNCTION int request_descriptor_of(struct v8_reader *reader, uint64_t message)
{
	uint64_t socket, response, handle;

	if (!reader)
		return NO_DESCRIPTOR;
	socket = v8_own_property(reader, message, V8_KEY("socket"));
	response = v8_own_property(reader, socket, V8_KEY("_httpMessage"));
	if (!v8_is_same(reader, v8_own_property(reader, response, V8_KEY("req")), message))
		return NO_DESCRIPTOR;
	handle = v8_own_property(reader, socket, V8_KEY("kHandle") | V8_SYMBOL);
	/* A TLS handle is laid over the TCP one. */
	return request_descriptor_of_handle(
		reader, v8_own_property(reader, handle, V8_KEY("_parent")) ?: handle);
}

PORTABLE_INLINE int request_descriptor_of_value(struct v8_reader *reader, uint64_t value)
{
	uint64_t message = request_message_of(reader, value);

	return message ? request_descriptor_of(reader, message) : NO_DESCRIPTOR;
}

PORTABLE_INLINE bool is_inner_context(struct await_chain *chain, uint64_t context)
{
	uint32_t type = v8_type_of(&chain->reader, context);

	return is_context_type(chain, type) &&
	       type != chain->reader.layout.awaits.type.native_context &&
	       type != chain->reader.layout.awaits.type.script_context;
}

/* Leaves `context` in chain->context, or 0 as its `outer`. A module's variables are everyone's. */
GLOBAL_FUNCTION int request_search_scope(struct await_chain *chain, uint64_t context)
{
	int descriptor = NO_DESCRIPTOR;

	if (!chain)
		return NO_DESCRIPTOR;
	chain->context.outer = 0;
	if (!is_inner_context(chain, context))
		return NO_DESCRIPTOR;
	LOAD_OBJECT(chain->context, context);
	if (!is_inner_context(chain, chain->context.outer))
		return NO_DESCRIPTOR;
	/* Its length counts `scope` and `outer` too. */
	chain->context.length = v8_length(chain->context.length);
	for (uint32_t i = 0; i < CONTEXT_VARIABLES && i + 2 < chain->context.length; i++) {
		descriptor = request_descriptor_of_value(
			&chain->reader,
			chain->context.variables[at_most(i, CONTEXT_VARIABLES - 1)]);
		if (descriptor >= 0)
			break;
	}
	return descriptor;
}

GLOBAL_FUNCTION int request_search_parameters(struct v8_reader *reader, uint64_t registers,
					      uint64_t receiver)
{
	uint32_t count;

	if (!reader)
		return NO_DESCRIPTOR;
	count = v8_length(v8_load_field(reader, registers, V8_ARRAY_LENGTH));
	for (uint32_t i = 0; i < SEARCHED_PARAMETERS && i < count; i++) {
		int descriptor = request_descriptor_of_value(
			reader, v8_load_field(reader, registers, V8_ARRAY_DATA + i * V8_WORD));

		if (descriptor >= 0)
			return descriptor;
	}
	return request_descriptor_of_value(reader, receiver);
}

/* After awaits_follow(). Negative where no request was found. */
GLOBAL_FUNCTION int request_find_descriptor(struct await_chain *chain)
{
	if (!chain || !chain->reader.layout.awaits.wrap_handle)
		return NO_DESCRIPTOR;
	for (uint32_t i = 0; i < SEARCHED_HOLDERS && i < chain->holder_count; i++) {
		const struct holder *holder =
			&chain->holders[bounded(chain->holder_count - 1 - i, KEPT_HOLDERS)];
		int descriptor = request_search_parameters(&chain->reader, holder->registers,
							   holder->receiver);

		chain->context.outer = holder->context;
		for (int scopes = 0; scopes < SEARCHED_SCOPES && descriptor < 0; scopes++)
			descriptor = request_search_scope(chain, chain->context.outer);
		if (descriptor >= 0)
			return descriptor;
	}
	return NO_DESCRIPTOR;
}
