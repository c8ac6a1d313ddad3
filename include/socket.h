/* What BPF tells user space about sockets, and about the HTTP that passes through them. */
#pragma once

#include "core.h"
#include "db.h"
#include "grpc.h"
#include "route.h"

/* Of all processes together. */
#define MAX_CONNECTIONS 65536
#define MAX_EXCHANGES 16384	/* pipelined requests and HTTP/2 streams */
#define DIRECT_CONNECTIONS 1024 /* that are found without hashing */
#define DIRECT_SERIES 512	/* likewise */
#define SOCKET_SLOTS 1025	/* one for each process; 0 stands for none */

/* A request that has had no response for this long is reported, by route. */
#define LONG_WAIT_NS 2000000000ULL

/* A gRPC call that either side keeps open for this long after its head is a stream, and held. */
#define LONG_STREAM_NS 1000000000ULL

enum socket_drop {
	DROP_CONNECTIONS_FULL,
	DROP_NO_ARRIVAL,
	DROP_REQUEST_NOT_SEEN,
	DROP_FRAMING_LOST,
	DROP_EXCHANGES_FULL,
	DROP_ROUTE_OVERFLOW,
	DROP_ROUTE_NOT_FOUND,
	DROP_WITHOUT_SOCKET,
	DROP_NOT_UNDERSTOOD,
	DROP_HEADERS_UNREADABLE,
	DROP_THREAD_UNSEEN,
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
	struct event_config server, client, net, db;
	uint64_t stall_ns; /* 0 without `stall` */
	uint64_t jiffy_ns;
	uint64_t route_seed;
	bool has_route_patterns;
	bool has_quick_path; /* nothing is asked for that it does not do */
	struct pattern_set held_patterns;
};

/* Running totals of one process. They change too often to be worth a tally each. */
struct socket_totals {
	uint64_t requests[ROLE_COUNT]; /* falls by those that turn out not to be HTTP */
	uint64_t net_bytes[DIRECTION_COUNT], pipe_bytes[DIRECTION_COUNT];
	uint64_t unread_responses[ROLE_COUNT]; /* to save their cost */
	uint64_t opened[ROLE_COUNT], closed[ROLE_COUNT];
	int64_t open[ROLE_COUNT];
};

/* Over budget, one response in `weight` is read, at a random place in each run of so many. */
struct thinning {
	uint8_t weight; /* a power of two, which user space sets */
	uint8_t turn[ROLE_COUNT], chosen[ROLE_COUNT];
};

/* Where Node keeps things, in words; 0 until found. See node_streams.bpf.h and http2_fields.bpf.h.
 */
struct node_places {
	uint8_t tls_listener, session_listener;
	uint8_t streams, headers;
};

/* The requests being served, as count_in_flight() last found them. */
struct in_flight {
	uint32_t count, held;
	uint64_t oldest_ns; /* of those that are not held */
};

/* A histogram that user space empties in place. */
struct live_histogram {
	uint64_t sum_ns;
	uint64_t max_ns; /* plus one, so that 0 says that it is empty */
	uint32_t counts[HISTOGRAM_BUCKETS];
};

#define KNOWN_SHAPES 32

/* What the quick path has learned of the paths of one shape. */
struct known_shape {
	uint64_t check; /* the shape XORed with the route, since two threads may write at once */
	uint64_t route;
	uint16_t length_at; /* in its latest response */
};

/* An element of an array that user space has mapped, so that reading it takes no system call. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is laid out by cache lines. */
struct socket_process {
	uint32_t pid; /* 0 while the slot is free */
	bool is_counting;
	struct thinning thinning;
	struct socket_totals totals;

	bool has_ended; /* so what is still in flight will never be answered */
	bool had_census, has_connections;
	uint32_t hashed_connections; /* that found their direct place taken */
	bool uses_tls[ROLE_COUNT];
	bool may_use_http2, may_look_up;
	uint64_t plain_hits[ROLE_COUNT]; /* of the TLS hooks, by connections without TLS */
	struct node_places places;
	struct in_flight in_flight;
	struct db_process db;

	struct live_histogram queue_times;
	struct known_shape shapes[KNOWN_SHAPES];
} __attribute__((aligned(64)));

/* Like every key of this family it starts with the PID, by which user space sweeps the maps. */
struct descriptor_key {
	uint32_t pid;
	uint32_t fd;
};

/* What is known of a request or a call besides its route or its peer: one label of a tally. */
union outcome {
	uint64_t bits;
	struct {
		uint16_t status; /* 0 where it could not be seen; a failure's error */
		uint16_t port;
		uint8_t method;
		bool is_tls, is_held;
		bool is_named; /* the peer's label is its name, not its address */
	};
};

#define SERIES_RETIRED UINT32_MAX

/* The durations of one route's requests with one outcome. Those that find no room are tallies. */
struct direct_series {
	uint32_t claim; /* 0 while it is free, or `pid`, or SERIES_RETIRED */
	uint32_t pid;
	uint64_t route;
	union outcome outcome;
	uint32_t idle_flushes; /* user space's */
	uint64_t queued_ns;
	struct live_histogram durations;
} __attribute__((aligned(64)));

/* The errors of failures are errno values, or libuv's for a look-up, made positive. */
#define ERROR_LOOKUP_AGAIN 3001
#define ERROR_LOOKUP_NO_DATA 3007
#define ERROR_LOOKUP_NO_NAME 3008

/* Their labels are a route and 0, or a peer in two words; and then an outcome. */
enum socket_tally {
	TALLY_QUEUED, /* with no labels */
	TALLY_SERVED,
	TALLY_ROUTE_QUEUED,
	TALLY_UNANSWERED,
	TALLY_WAITING, /* in flight for LONG_WAIT_NS; `max` is the longest */
	TALLY_DELAYED_MESSAGES,
	TALLY_GRPC_SERVED, /* these two have a call's result for a route */
	TALLY_GRPC_MADE,
	TALLY_REQUESTED, /* this and the rest are by peer */
	TALLY_FAILED,
	TALLY_PEER_WAIT,
};

enum socket_record {
	RECORD_ROUTE, /* a route_record */
	RECORD_PEER_NAME,
	RECORD_GRPC_METHOD,
	RECORD_REQUEST_LINE,
	RECORD_CONNECTION_LINE,
};

#define PEER_NAME_SIZE 128

struct peer_name_record {
	struct record record;
	uint64_t hash;
	bool is_path;
	/* A host is as the target spelled it, maybe with a port. An abstract path starts with a
	 * NUL. */
	char text[PEER_NAME_SIZE] __attribute__((aligned(8)));
};

struct request_line {
	struct line_record line;
	uint64_t route;
	uint64_t queue_ns;
	struct peer peer;
	union outcome outcome;
	uint64_t grpc_result;
	uint16_t error; /* of a client's that failed */
	bool is_server, has_arrival, is_aborted, is_grpc;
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
	LOOKUP_HOOK,
	HTTP_HOOK_COUNT,
};

/* The only record of the families of hooks: struct socket_process tells which are needed now. */
#define RECORD_NEWS 0
/* A hook that fires this often for plain connections, and never for TLS, is not needed. */
#define PLAIN_HITS_TOLERATED 64
