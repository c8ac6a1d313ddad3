/*
 * What is inside TLS. Three functions of Node see the plaintext on entry, so no return is hooked:
 *
 *   TLS_HOOK_READ:  EmitToJSStreamListener::OnStreamRead(this, size, buffer)
 *   TLS_HOOK_PARSE: llhttp__internal_execute(parser, start, end), for a stream that it reads itself
 *   TLS_HOOK_WRITE: TLSWrap::DoWrite(this, request, buffers, count)
 *
 * Each leads to a descriptor. From there on it is one connection with what the system calls show
 * of it, and the same parser follows it.
 */
#pragma once

#include "net/hook_call.bpf.h"
#include "net/node_streams.bpf.h"
#include "net/protocols.bpf.h"

/* Node's Parser has its llhttp_t right after its StreamListener. */
#define LISTENER_SIZE 24
#define MAX_BUFFERS (1 << 20)

static __always_inline void count_plain_hit(const struct call *call, struct socket_process *process,
					    enum http_hook hook)
{
	uint64_t role = bounded(hook == TLS_HOOK_PARSE ? ROLE_SERVER : ROLE_CLIENT, ROLE_COUNT);

	if (!process->uses_tls[role] && ++process->plain_hits[role] == PLAIN_HITS_TOLERATED)
		tell_news(call, FAMILY_TLS);
}

/* The descriptor that the plaintext is for. Negative where it is no plaintext of TLS. */
GLOBAL_FUNCTION int tls_descriptor(const struct hook_call *hit, struct socket_process *process,
				   int hook)
{
	uint64_t this, stream;
	int fd;

	if (!hit || !process)
		return -1;
	this = hit->arguments[0];
	if (hook == TLS_HOOK_WRITE)
		stream = stream_under(this, STREAM_BASE_WORDS, &process->places.tls_listener);
	else
		stream = stream_under_tls(
			stream_of(this - (hook == TLS_HOOK_PARSE) * LISTENER_SIZE));
	fd = descriptor_of_stream(stream);
	if (fd < 0 && hook == TLS_HOOK_WRITE)
		drop(&hit->call, DROP_WITHOUT_SOCKET, 1);
	else if (fd < 0)
		count_plain_hit(&hit->call, process, hook);
	return fd;
}

/* What came before, such as a proxy's CONNECT or mere ciphertext, says nothing of what is inside.
 */
static __always_inline void enter_tls(const struct call *call, struct connection *connection)
{
	struct http1_pairing *http1 = &connection->http1;

	note_tls(call, connection);
	expect_protocol(connection, call->key.fd);
	connection->tls.shows_plaintext = true;
	connection->life.is_fresh = http1->is_in_step = http1->skips_response = false;
	http1->turn = http1->failures = 0;
	http1_reset(&connection->requests);
	http1_reset(&connection->responses);
}

/* A uv_buf_t is laid out as a struct iovec. */
static long add_buffer(uint32_t index, struct hook_call **hit)
{
	(*hit)->call.size += user_word((*hit)->arguments[2] + 16ULL * index + 8);
	return 0;
}

static __always_inline void describe_plaintext(struct hook_call *hit, enum http_hook hook)
{
	const uint64_t *arguments = hit->arguments;
	struct call *call = &hit->call;

	call->size = 0;
	if (hook == TLS_HOOK_PARSE) {
		call->size = arguments[2] - arguments[1];
		input_from_buffer(&call->input, arguments[1], call->size);
		return;
	}
	if (hook == TLS_HOOK_WRITE)
		bpf_loop(arguments[3] < MAX_BUFFERS ? arguments[3] : MAX_BUFFERS, add_buffer, &hit,
			 0);
	else if ((int64_t)arguments[1] > 0)
		call->size = arguments[1];
	input_from_vectors(&call->input, arguments[2], call->size);
}

/* Returns whether there is any. */
GLOBAL_FUNCTION int note_plaintext(struct hook_call *hit, struct connection *connection, int hook)
{
	if (!hit || !connection)
		return false;
	describe_plaintext(hit, hook);
	if (!hit->call.size)
		return false;
	if (!connection->tls.shows_plaintext)
		enter_tls(&hit->call, connection);
	if (hook == TLS_HOOK_WRITE)
		connection->tls.unencrypted += hit->call.size;
	return true;
}

static __always_inline void follow_plaintext(struct call *call, struct connection *connection,
					     enum http_hook hook)
{
	feed_protocol(call, connection,
		      hook == TLS_HOOK_WRITE ? DIRECTION_SENT : DIRECTION_RECEIVED);
	if (hook == TLS_HOOK_WRITE)
		return;
	connection->read.passed += call->size;
	connection->db.unheard = 0;
}
