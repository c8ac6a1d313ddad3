/*
 * HTTP/1 inside TLS. Three functions of Node see the plaintext on entry, so no return is hooked:
 *
 *   TLS_HOOK_READ:  EmitToJSStreamListener::OnStreamRead(this, size, buffer)
 *   TLS_HOOK_PARSE: llhttp_execute(parser, data, size), where the parser reads its stream itself
 *   TLS_HOOK_WRITE: TLSWrap::DoWrite(this, request, buffers, count)
 *
 * Each leads to a descriptor. From there on it is one connection with what the system calls show
 * of it, and the same parser follows it.
 */
#pragma once

#include "net/proto/http1.bpf.h"
#include "net/node_streams.bpf.h"

/* Node's Parser has its llhttp_t right after its StreamListener. */
#define LISTENER_SIZE 24
#define MAX_BUFFERS (1 << 20)

static __always_inline void count_plain_hit(struct call *call, enum http_hook hook)
{
	uint64_t role = bounded(hook == TLS_HOOK_PARSE ? ROLE_SERVER : ROLE_CLIENT, ROLE_COUNT);

	if (!call->totals->uses_tls[role] &&
	    ++call->totals->plain_hits[role] == PLAIN_HITS_TOLERATED)
		tell_news(call, FAMILY_TLS);
}

/* The descriptor that the plaintext is for. Negative where it is no plaintext of TLS. */
GLOBAL_FUNCTION int tls_descriptor(THREAD_PARTS, int hook)
{
	CALL_FROM_THREAD_PARTS(call);
	uint64_t this = scratch->arguments[0], stream;
	int fd;

	if (hook == TLS_HOOK_WRITE)
		stream = stream_under(this, STREAM_BASE_WORDS, &totals->tls_listener_word);
	else
		stream = stream_under_tls(
			stream_of(this - (hook == TLS_HOOK_PARSE) * LISTENER_SIZE));
	fd = descriptor_of_stream(stream);
	if (fd < 0 && hook == TLS_HOOK_WRITE)
		count_drop(&call->thread, FAMILY_SOCKET, DROP_WITHOUT_SOCKET);
	else if (fd < 0)
		count_plain_hit(call, hook);
	return fd;
}

/* What came before, such as a proxy's CONNECT or mere ciphertext, says nothing of what is inside.
 */
static __always_inline void enter_tls(struct call *call)
{
	struct connection *connection = call->connection;

	note_tls(call);
	connection->shows_plaintext = true;
	connection->is_opaque = !may_carry_http(connection, call->scratch->key.fd);
	connection->is_fresh = connection->is_http = connection->is_in_step = false;
	connection->turn = connection->failures = 0;
	connection->requests.state = connection->responses.state = HTTP1_IDLE;
}

/* A uv_buf_t is laid out as a struct iovec. */
static long add_buffer(uint32_t index, struct socket_thread **scratch)
{
	(*scratch)->size += user_word((*scratch)->arguments[2] + 16ULL * index + 8);
	return 0;
}

static __always_inline void describe_plaintext(struct socket_thread *scratch, enum http_hook hook)
{
	const uint64_t *arguments = scratch->arguments;

	scratch->size = 0;
	if (hook == TLS_HOOK_PARSE) {
		scratch->size = arguments[2];
		http1_input_buffer(&scratch->input, arguments[1], scratch->size);
		return;
	}
	if (hook == TLS_HOOK_WRITE)
		bpf_loop(arguments[3] < MAX_BUFFERS ? arguments[3] : MAX_BUFFERS, add_buffer,
			 &scratch, 0);
	else if ((int64_t)arguments[1] > 0)
		scratch->size = arguments[1];
	http1_input_vectors(&scratch->input, arguments[2], scratch->size);
}

/* Returns whether it may be HTTP/1. */
GLOBAL_FUNCTION int note_plaintext(CALL_PARTS, int hook)
{
	CALL_FROM_PARTS(call);

	describe_plaintext(scratch, hook);
	if (!scratch->size)
		return false;
	if (!connection->shows_plaintext)
		enter_tls(call);
	if (hook == TLS_HOOK_WRITE)
		connection->unencrypted += scratch->size;
	return !connection->is_opaque;
}
