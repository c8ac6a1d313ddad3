/*
 * A connection, and the requests on it. Only the socket programs write these, on the thread that
 * owns the connection. Any program may read which request a descriptor is answering.
 */
#pragma once

#include "lib/core.bpf.h"
#include "net/proto/http1_state.h"
#include "socket.h"

enum socket_kind {
	SOCKET_OTHER,
	SOCKET_TCP,
	SOCKET_DATAGRAM,
	SOCKET_UNIX,
	SOCKET_PIPE, /* a FIFO, or a Unix socket that no listener made */
};

/* See protocols.bpf.h. */
enum protocol {
	PROTOCOL_UNKNOWN, /* it is read as HTTP/1, until a response proves that or it fails */
	PROTOCOL_HTTP1,
	PROTOCOL_HTTP2,
	PROTOCOL_WEBSOCKET,
	PROTOCOL_DB, /* the rest of its state is in db_talks */
	PROTOCOL_OTHER,
};

/* A request, and as much as there is of its response. */
struct exchange {
	uint64_t start; /* also its identity on its thread; 0 where it found no room */
	uint64_t queue_ns;
	uint64_t route; /* a client's has only the method */
	union {
		uint64_t shape;	      /* of its path, if the quick path has seen that */
		uint64_t grpc_result; /* at its end */
	};
	uint64_t stack;
	uint16_t status;
	uint8_t weight; /* how many it stands for; see struct thinning */
	bool has_arrival, is_held;
	bool has_new_route; /* which its response must settle */
	bool has_more;	    /* HTTP/2: the client is still sending it */
	bool is_grpc;
};

/* How the bytes come and go. */
struct transport {
	uint64_t sock;
	uint64_t read_at, arrival; /* of the latest bytes read; `arrival` is 0 where unknown */
	uint64_t active_at;	   /* the latest read or write */
	uint32_t segments;	   /* that had brought data, at the latest read */
	uint8_t kind;
	bool is_server;
	bool is_counted; /* by `net` */
	bool is_tls;
	bool may_be_pile; /* the latest read took bytes that arrived at several times */
};

/* The two ends of its life. */
struct life {
	uint64_t file, inode;
	uint64_t opened_at, opened_from; /* a time and a stack */
	uint16_t error;			 /* of a read or a write */
	bool is_fresh;			 /* seen from its first byte */
	bool is_older;			 /* than the recording */
	bool is_connecting;
	bool has_ended; /* by the peer's FIN */
	bool is_shut_down;
};

/* Where in the socket's stream the latest read lies, while transport.may_be_pile. */
struct read_place {
	uint32_t sequence; /* of its first byte */
	uint32_t passed;   /* how many of its bytes, or of their plaintext, have been followed */
};

struct tls_state {
	uint64_t handshake_start, handshake_queue_ns;
	uint64_t unencrypted;	/* bytes given to TLS, less those that it has written */
	struct exchange unsent; /* its whole response is among them */
	bool shows_plaintext;	/* the hooks see it */
};

struct http1_pairing {
	uint32_t begun, ended; /* exchanges; all but the oldest in between are in `exchanges` */
	uint8_t turn;	       /* who spoke last: an enum socket_direction, plus one */
	uint8_t failures;      /* turns that did not start a message */
	bool is_in_step;       /* the place in its stream of requests is known */
	bool has_pipelined;
	bool skips_response; /* to save its cost */
	bool is_ordinary;    /* the quick path may take its next call */
};

struct db_watch {
	uint32_t looks;	  /* writes that were no statement */
	uint32_t unheard; /* bytes of TLS that were read since the hooks last showed plaintext */
	bool has_missed;  /* some of that plaintext */
	bool is_held, is_refused;
};

/* What every request touches comes first. */
struct connection {
	uint64_t claim; /* of an element of direct_connections; 0 while that is free */
	struct transport transport;
	uint8_t protocol;
	bool has_request; /* any handshake is over */
	uint16_t slot;	  /* of its process */
	struct http1_pairing http1;
	struct exchange oldest;

	struct exchange newest;
	struct http1_stream requests, responses;
	struct http1_text text;

	struct peer peer;
	struct life life;
	struct read_place read;
	struct tls_state tls;
	struct db_watch db;
	uint64_t asked_at; /* the first write that has had no reply */
	uint64_t bytes[DIRECTION_COUNT];
	uint64_t answered_at;  /* the latest bytes of a response that only the close can end */
	uint64_t caller;       /* the stack of whoever took it for the next request */
	uint32_t announced;    /* how far a USDT probe has got in its exchanges */
	uint32_t open_streams; /* of HTTP/2 */
	bool has_question;     /* HTTP/2: its next write ends a request */
};

/* A libuv stream belongs to one thread, so no two programs ever work on one connection. */
struct connection_key {
	uint32_t pid, tid;
	uint32_t fd;
};

/*
 * A connection is kept at the place in this array that its descriptor picks, unless another has
 * that; then it is in the hash map. src/session/core.c sets the sizes of both.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, uint32_t);
	__type(value, struct connection);
} direct_connections SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct connection_key);
	__type(value, struct connection);
} connections SEC(".maps");

static __always_inline uint64_t claim_of(uint32_t tid, uint32_t fd)
{
	return (uint64_t)tid << 32 | fd;
}

/* Descriptors are dense, so those of one thread never collide. */
static __always_inline struct connection *direct_place(uint32_t tid, uint32_t fd)
{
	uint32_t index = (fd + tid * 0x9e3779b1) % DIRECT_CONNECTIONS;

	return bpf_map_lookup_elem(&direct_connections, &index);
}

/* On Linux 6.1 a global function's arguments cannot be a map's key, so this takes a copy. */
static __always_inline struct connection *connection_at(struct connection_key key)
{
	struct connection *direct = direct_place(key.tid, key.fd);

	if (direct && direct->claim == claim_of(key.tid, key.fd))
		return direct;
	return bpf_map_lookup_elem(&connections, &key);
}

/* How many HTTP/1 requests await their responses. */
static __always_inline uint32_t pending(const struct connection *connection)
{
	return connection->http1.begun - connection->http1.ended;
}

struct request_view {
	uint64_t route;
	uint64_t start; /* also its identity on its thread */
	uint64_t read;	/* when Node read it */
};

/* The HTTP/1 request that is now being answered on a descriptor of `thread`. */
static __always_inline bool request_on_descriptor(const struct thread *thread, uint32_t fd,
						  struct request_view *view)
{
	const struct connection *connection =
		connection_at((struct connection_key){ thread->pid, thread->tid, fd });

	if (!connection || !connection->transport.is_server || !pending(connection))
		return false;
	*view = (struct request_view){ connection->oldest.route, connection->oldest.start,
				       connection->oldest.start + connection->oldest.queue_ns };
	return view->start;
}
