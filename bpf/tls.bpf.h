/*
 * HTTP/1 inside TLS. Three functions of Node see the plaintext on entry, so no return is hooked.
 * Each leads, through Node's stream objects, to a descriptor; from there on it is one connection
 * with what the system calls show of it, and the same parser follows it.
 */
#pragma once

#include "hook.bpf.h"
#include "http1.bpf.h"

/*
 * Node's streams are chained by a StreamListener, which starts { vtable, stream }, to a
 * StreamResource, which starts { vtable, listener }. A TLSWrap is both: a resource to its reader,
 * and a listener to its socket. Where those lie in an object varies by a few words between
 * versions, so they are searched for, and known by pointing at each other.
 */
#define LINK_OFFSET 8
#define WORDS_SEARCHED 9
#define FIRST_WORD_AFTER_RESOURCE 8
#define FIRST_WORD_IN_TLS_WRAP 15
#define SMALLEST_STREAM 256
/* Node's Parser has its llhttp_t right after its StreamListener. */
#define LISTENER_SIZE 24
/* Of io_watcher.fd in uv_stream_t, which is part of libuv's ABI. */
#define UV_STREAM_FD_OFFSET 184

#define MAX_BUFFERS (1 << 20)

static __always_inline uint64_t user_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* The stream that `listener` listens to, or 0 if it is no listener. */
static __always_inline uint64_t stream_of(uint64_t listener)
{
	uint64_t stream = user_word(listener + LINK_OFFSET);

	return stream >= 4096 && !(stream & 7) && user_word(stream + LINK_OFFSET) == listener
		       ? stream
		       : 0;
}

/* A LibuvStreamWrap has a pointer to the uv_stream_t that it also contains. */
static __always_inline int descriptor_of(uint64_t stream)
{
	uint64_t handle = user_word(stream + 8 * FIRST_WORD_AFTER_RESOURCE);
	int fd;

	if (handle - stream >= SMALLEST_STREAM ||
	    bpf_probe_read_user(&fd, sizeof(fd), (void *)handle + UV_STREAM_FD_OFFSET))
		return -1;
	return fd;
}

/* The socket under the TLSWrap that `object` is in. Negative for any other kind of stream. */
static __always_inline int socket_under(uint64_t object, uint32_t first_word, uint32_t count)
{
	for (uint32_t i = 0; i < WORDS_SEARCHED && i < count; i++) {
		uint64_t stream = stream_of(object + 8 * (first_word + i) - LINK_OFFSET);

		if (stream && stream - object >= SMALLEST_STREAM)
			return descriptor_of(stream);
	}
	return -1;
}

__noinline int socket_of_hook(int hook, uint64_t this)
{
	uint64_t stream;

	if (hook == TLS_HOOK_WRITE)
		return socket_under(this, FIRST_WORD_IN_TLS_WRAP, WORDS_SEARCHED);
	stream = stream_of(hook == TLS_HOOK_PARSE ? this - LISTENER_SIZE : this);
	return stream ? socket_under(stream, FIRST_WORD_AFTER_RESOURCE + 1, 2) : -1;
}

static __always_inline void count_plain_hit(struct call *call, enum http_hook hook)
{
	struct socket_totals *totals = bpf_map_lookup_elem(&socket_totals, &call->thread.pid);
	uint64_t role = bounded(hook == TLS_HOOK_PARSE ? ROLE_SERVER : ROLE_CLIENT, ROLE_COUNT);

	if (totals && !totals->uses_tls[role] && ++totals->plain_hits[role] == PLAIN_HITS_TOLERATED)
		tell_tls_family(call);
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

struct buffer_sum {
	uint64_t buffers, bytes;
};

/* A uv_buf_t is laid out as a struct iovec. */
static long add_buffer(uint32_t index, struct buffer_sum *sum)
{
	sum->bytes += user_word(sum->buffers + 16ULL * index + 8);
	return 0;
}

/* Takes the hooked function's arguments, from the second on. */
__noinline int describe_plaintext(struct socket_thread *scratch, int hook, uint64_t second,
				  uint64_t third, uint64_t fourth)
{
	struct buffer_sum sum = { third };

	if (!scratch)
		return 0;
	if (hook == TLS_HOOK_WRITE)
		bpf_loop(fourth < MAX_BUFFERS ? fourth : MAX_BUFFERS, add_buffer, &sum, 0);
	else if (hook == TLS_HOOK_READ && (int64_t)second > 0)
		sum.bytes = second;
	scratch->size = hook == TLS_HOOK_PARSE ? third : sum.bytes;
	if (hook == TLS_HOOK_PARSE)
		http1_input_buffer(&scratch->input, second, third);
	else
		http1_input_vectors(&scratch->input, third, sum.bytes);
	return 0;
}

/* Returns whether it may be HTTP. */
__noinline int note_plaintext(CALL_PARTS, int direction)
{
	CALL_FROM_PARTS(call);

	if (!scratch->size)
		return false;
	if (!connection->shows_plaintext)
		enter_tls(call);
	if (direction == DIRECTION_SENT)
		connection->unencrypted += scratch->size;
	return !connection->is_opaque;
}

/*
 * TLS_HOOK_READ:  EmitToJSStreamListener::OnStreamRead(this, size, buffer)
 * TLS_HOOK_PARSE: llhttp_execute(parser, data, size), where the parser reads its stream itself
 * TLS_HOOK_WRITE: TLSWrap::DoWrite(this, request, buffers, count)
 */
static __always_inline void on_plaintext(struct pt_regs *ctx, struct call *call,
					 enum http_hook hook)
{
	enum socket_direction direction =
		hook == TLS_HOOK_WRITE ? DIRECTION_SENT : DIRECTION_RECEIVED;
	int fd;

	fd = socket_of_hook(hook, PT_REGS_PARM1(ctx));
	if (fd < 0) {
		if (hook == TLS_HOOK_WRITE)
			count_drop(&call->thread, FAMILY_SOCKET, DROP_TLS_WITHOUT_SOCKET);
		else
			count_plain_hit(call, hook);
		return;
	}
	if (!begin_call(call, fd) || find_connection(call) != S_IFSOCK)
		return;
	describe_plaintext(call->scratch, hook, PT_REGS_PARM2(ctx), PT_REGS_PARM3(ctx),
			   PT_REGS_PARM4(ctx));
	if (!call->connection || !note_plaintext(PARTS_OF(call), direction))
		return;
	if ((config.server.stacks || config.client.stacks) &&
	    needs_stack(call->connection, direction))
		call->scratch->stack = hook_stack(ctx, &call->thread);
	call->scratch->sp = PT_REGS_SP(ctx);
	follow_http(PARTS_OF(call), direction);
}
