/* What BPF tells user space about sockets, and about the HTTP that passes through them. */
#pragma once

#include "core.h"

/* Of all processes together. */
#define MAX_CONNECTIONS 65536
#define MAX_EXCHANGES 16384 /* pipelined requests and HTTP/2 streams */
#define MAX_SOCKET_PROCESSES 1024

enum socket_drop {
	DROP_CONNECTIONS_FULL,
	DROP_NO_ARRIVAL,
	DROP_REQUEST_NOT_SEEN,
	DROP_FRAMING_LOST,
	DROP_EXCHANGES_FULL,
	DROP_ROUTE_OVERFLOW,
	DROP_WITHOUT_SOCKET,
};

enum socket_role {
	ROLE_CLIENT,
	ROLE_SERVER,
	ROLE_COUNT
};
enum socket_direction {
	DIRECTION_SENT,
	DIRECTION_RECEIVED,
	DIRECTION_COUNT
};

struct socket_config {
	struct event_config server, client, net;
	uint64_t stall_ns; /* 0 without `stall` */
	uint64_t jiffy_ns;
	uint64_t route_seed;
	bool has_route_patterns;
};

/* Running totals of one process. They change too often to be worth a tally each. */
struct socket_totals {
	uint64_t requests[ROLE_COUNT]; /* falls by those that turn out not to be HTTP */
	uint64_t net_bytes[DIRECTION_COUNT], pipe_bytes[DIRECTION_COUNT];
	uint64_t opened[ROLE_COUNT], closed[ROLE_COUNT];
	int64_t open[ROLE_COUNT];
	uint64_t plain_hits[ROLE_COUNT]; /* of the TLS hooks, by connections without TLS */
	bool uses_tls[ROLE_COUNT];
	bool may_use_http2;
	uint8_t tls_listener_word, session_listener_word; /* see node_streams.bpf.h */
	bool had_census, has_connections;
};

/* Like every key of this family it starts with the PID, by which user space sweeps the maps. */
struct descriptor_key {
	uint32_t pid;
	uint32_t fd;
};

/* The other end. IPv4 is mapped into IPv6; a Unix socket has the hash of its path, and port 0. */
struct peer {
	uint64_t address[2];
	uint16_t port;
};

/* What is known of an answered request besides its route or its peer: one label of a tally. */
union outcome {
	uint64_t bits;
	struct {
		uint16_t status; /* 0 where it could not be seen */
		uint16_t port;
		uint8_t method;
		bool is_tls;
	};
};

enum socket_tally {
	TALLY_SERVED,	 /* labels: route, 0, outcome */
	TALLY_REQUESTED, /* labels: the peer's address, outcome */
	TALLY_PEER_WAIT, /* labels: the peer's address, an outcome with only a port */
	TALLY_QUEUE,
};

enum socket_record {
	RECORD_ROUTE, /* a route_record */
	RECORD_SOCKET_PATH,
	RECORD_REQUEST_LINE,
	RECORD_CONNECTION_LINE,
};

#define SOCKET_PATH_SIZE 112

struct socket_path_record {
	struct record record;
	uint64_t hash;
	char path[SOCKET_PATH_SIZE]; /* an abstract one starts with a NUL */
};

struct request_line {
	struct line_record line;
	uint64_t route;
	uint64_t queue_ns;
	struct peer peer;
	union outcome outcome;
	bool is_server, has_arrival, is_aborted;
};

struct connection_line {
	struct line_record line;
	uint64_t bytes[DIRECTION_COUNT];
	struct peer peer;
	bool is_server, began_before_attach;
};

/* The cookies of the hooks in user space. */
enum http_hook {
	TLS_HOOK_READ,
	TLS_HOOK_PARSE,
	TLS_HOOK_WRITE,
	HTTP2_HOOK_HEADER,
	HTTP2_HOOK_RECEIVED,
	HTTP2_HOOK_SENT,
	HTTP2_HOOK_DATA,
	USDT_HOOK_REQUEST,
	USDT_HOOK_RESPONSE,
	CALLER_HOOK_REUSE,
	CALLER_HOOK_SOCKET,
	CALLER_HOOK_CONNECT,
	CALLER_HOOK_STREAM,
	CALLER_HOOK_RESPONSE,
	HTTP_HOOK_COUNT,
};

/* The only record of FAMILY_TLS and FAMILY_HTTP2: socket_totals has news of which hooks are needed.
 */
#define RECORD_NEWS 0
/* A hook that fires this often for plain connections, and never for TLS, is not needed. */
#define PLAIN_HITS_TOLERATED 64
