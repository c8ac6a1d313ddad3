/* A call that is a hit of a hook in user space. Such a program can be preempted, so it is the
 * thread's. */
#pragma once

#include "net/call.bpf.h"
#include "net/proto/http1.h"

enum {
	FRAME_DATA = 0,
	FRAME_HEADERS = 1,
	FRAME_RST_STREAM = 3,
	FRAME_SETTINGS = 4,
};
#define FLAG_END_STREAM 1
#define FRAME_HEAD_SIZE 9

/* nghttp2_frame_hd */
struct http2_frame {
	uint64_t length;
	uint32_t stream_id;
	uint8_t type, flags;
};

/* What is wanted of a request's or a response's headers. */
struct http2_fields {
	uint64_t list; /* where they are, in the target */
	uint32_t count;
	uint16_t status;
	uint8_t method;
	bool is_request, is_held;
	bool is_last; /* they end their side of the stream */
	bool is_grpc, has_grpc_status;
	uint8_t grpc_status;
	uint64_t timeout_ns;	  /* gRPC's, or 0 */
	uint64_t path, authority; /* terminated texts of the target, or 0 */
};

struct hook_call {
	struct call call;
	uint64_t sp;
	uint64_t arguments[8];
	struct http2_frame frame;
	struct http2_fields fields;
	uint64_t stream; /* its Http2Stream */
	bool is_tls;
	/* For a URL that Node has decoded. */
	struct http1_stream url;
	struct http1_text url_text;
};

/* Reads a terminated URL of the target into hit->url_text.path, as HTTP/1 would from the wire. */
GLOBAL_FUNCTION int read_url(struct hook_call *hit, uint64_t address, int method)
{
	struct input *input;
	long size;

	if (!hit)
		return 0;
	input = &hit->call.input;
	size = bpf_probe_read_user_str(input->window, INPUT_WINDOW, (void *)address);
	input_from_buffer(input, 0, 0);
	input->end = size > 0 ? size - 1 : 0;
	hit->url = (struct http1_stream){ .state = HTTP1_PATH, .method = method };
	hit->url_text.path.length = 0;
	return http1_step(&hit->url, input, &hit->url_text);
}
