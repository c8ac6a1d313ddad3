/* What the HTTP/1 parser remembers of one direction of a connection, and what it has found. */
#pragma once

#include "route.h"

#define HTTP1_CARRY_SIZE 128

enum http1_state {
	HTTP1_IDLE,
	HTTP1_METHOD,
	HTTP1_AUTHORITY,
	HTTP1_PATH,
	HTTP1_PARAMETER, /* the start of one, in the query */
	HTTP1_QUERY,
	HTTP1_VERSION,
	HTTP1_STATUS,
	HTTP1_HEADER,
	HTTP1_SKIP_LINE,
	HTTP1_CHUNK_SIZE,
	HTTP1_TRAILER,
	/* These do not look at the bytes. */
	HTTP1_BODY,
	HTTP1_CHUNK,
	HTTP1_PRELUDE, /* of a proxy, before the first request */
	HTTP1_UNTIL_CLOSE,
};

enum http1_framing {
	HTTP1_UNFRAMED,
	HTTP1_SIZED,
	HTTP1_CHUNKED,
	HTTP1_OTHER_ENCODING,
};

struct http1_stream {
	uint64_t length; /* of the body or the chunk: what is left of it */
	uint16_t status;
	uint16_t length_at;	   /* where in the window the Content-Length was, or 0 */
	uint8_t state, after_line; /* enum http1_state */
	uint8_t progress;	   /* slashes of an authority; whether a chunk's size has a digit */
	uint8_t framing;
	uint8_t method; /* for a response, the caller gives that of its request */
	uint8_t carried;
	uint8_t events; /* of the step under way */
	bool is_held;	/* an event stream, or a long poll */
	bool has_body;	/* its head is complete, and more is to come */
	bool is_response;
	bool keeps_host; /* in place of the path */
};

/* The bulk, which both directions share. */
struct http1_text {
	struct route_path path;
	/* By is_response: the start of something that was cut short, and cannot be judged yet. */
	uint8_t carry[2][HTTP1_CARRY_SIZE];
};
