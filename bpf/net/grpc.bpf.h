/*
 * gRPC, which is HTTP/2 with a method in the path and a status in the trailers. A call is an
 * exchange like any other, and has an entry of `grpc_calls` beside it.
 */
#pragma once

#include "net/exchange.bpf.h"
#include "net/hook_call.bpf.h"

/* A client's timer starts a little before its request leaves, and counts in milliseconds. */
#define DEADLINE_SLACK_SHARE 10
#define DEADLINE_SLACK_NS 5000000

/* RFC 9113, section 7. */
enum {
	HTTP2_REFUSED_STREAM = 7,
	HTTP2_CANCEL = 8,
	HTTP2_ENHANCE_YOUR_CALM = 11,
	HTTP2_INADEQUATE_SECURITY = 12,
};

struct grpc_call {
	uint64_t deadline;    /* 0 for none */
	uint64_t answered_at; /* the response's head, if more was to follow */
	struct grpc_method_record method;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_EXCHANGES);
	__type(key, struct exchange_key);
	__type(value, struct grpc_call);
} grpc_calls SEC(".maps");

/* The ids of the methods whose names user space has. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, KNOWN_GRPC_METHODS);
	__type(key, uint64_t);
	__type(value, bool);
} grpc_methods SEC(".maps");

static __always_inline struct grpc_call *grpc_call_on(const struct call *call, uint32_t stream_id)
{
	return bpf_map_lookup_elem(&grpc_calls, &(struct exchange_key){ call->key, stream_id });
}

/* For a request that hit->fields shows to be a call. False where there is no room. */
GLOBAL_FUNCTION int begin_grpc_call(struct hook_call *hit, uint64_t start)
{
	static const struct grpc_call blank;
	struct grpc_call *grpc;
	uint64_t id;

	if (!hit)
		return false;
	bpf_map_update_elem(&grpc_calls,
			    &(struct exchange_key){ hit->call.key, hit->frame.stream_id }, &blank,
			    BPF_ANY);
	grpc = grpc_call_on(&hit->call, hit->frame.stream_id);
	if (!grpc) {
		drop(&hit->call, DROP_EXCHANGES_FULL, 1);
		return false;
	}
	bpf_probe_read_user_str(grpc->method.path, GRPC_PATH_SIZE, (void *)hit->fields.path);
	id = route_mix(config.route_seed + hit->call.slot, hit->call.key.pid);
	KEEP_ROLLED
	for (int i = 0; i < GRPC_PATH_SIZE && grpc->method.path[i]; i += 8)
		id = route_mix(id, WORD_AT(grpc->method.path + i));
	grpc->method.id = id & ~GRPC_STATUS_MASK;
	if (hit->fields.timeout_ns)
		grpc->deadline = start + hit->fields.timeout_ns;
	return true;
}

static __always_inline void note_grpc_answer(const struct hook_call *hit)
{
	struct grpc_call *grpc = grpc_call_on(&hit->call, hit->frame.stream_id);

	if (grpc)
		grpc->answered_at = hit->call.now;
}

/* This and the next are what gRPC's specification makes of a call that ends without a status. */
static __always_inline enum grpc_status grpc_status_of_http(uint16_t status)
{
	if (status == 429 || (status >= 502 && status <= 504))
		return GRPC_UNAVAILABLE;
	return status == 400   ? GRPC_INTERNAL
	       : status == 401 ? GRPC_UNAUTHENTICATED
	       : status == 403 ? GRPC_PERMISSION_DENIED
	       : status == 404 ? GRPC_UNIMPLEMENTED
			       : GRPC_UNKNOWN;
}

static __always_inline enum grpc_status grpc_status_of_reset(uint32_t error)
{
	return error == HTTP2_CANCEL		    ? GRPC_CANCELLED
	       : error == HTTP2_REFUSED_STREAM	    ? GRPC_UNAVAILABLE
	       : error == HTTP2_ENHANCE_YOUR_CALM   ? GRPC_RESOURCE_EXHAUSTED
	       : error == HTTP2_INADEQUATE_SECURITY ? GRPC_PERMISSION_DENIED
						    : GRPC_INTERNAL;
}

/* The status with which the frame of `hit` ends a call. */
GLOBAL_FUNCTION int grpc_status_of_frame(const struct hook_call *hit, int http_status,
					 int is_from_server)
{
	uint32_t error = 0;

	if (!hit)
		return GRPC_UNKNOWN;
	if (hit->frame.type != FRAME_RST_STREAM)
		return hit->fields.has_grpc_status ? hit->fields.grpc_status
						   : grpc_status_of_http(http_status);
	if (!is_from_server)
		return GRPC_CANCELLED;
	bpf_probe_read_user(&error, sizeof(error), (void *)hit->arguments[1] + sizeof(hit->frame));
	return grpc_status_of_reset(error);
}

/* A client whose deadline passes only cancels the call, so the wire does not tell the two apart. */
static __always_inline bool is_at_deadline(const struct grpc_call *grpc, uint64_t start,
					   uint64_t now)
{
	return grpc->deadline &&
	       now + (now - start) / DEADLINE_SLACK_SHARE + DEADLINE_SLACK_NS >= grpc->deadline;
}

/* Its id, or 0. Anybody can ask a server for a method that it does not have, so that is not named.
 */
static __always_inline uint64_t name_grpc_method(const struct call *call, struct grpc_call *grpc,
						 bool is_missing)
{
	uint64_t id = grpc->method.id;

	if (bpf_map_lookup_elem(&grpc_methods, &id))
		return id;
	if (is_missing)
		return 0;
	grpc->method.record = record_for(call, FAMILY_SOCKET, RECORD_GRPC_METHOD, call->now);
	if (report(call, &grpc->method, sizeof(grpc->method)))
		bpf_map_update_elem(&grpc_methods, &id, &(bool){ true }, BPF_ANY);
	return id;
}

/* Comes before the exchange is counted as HTTP, since it finds whether that was held. */
GLOBAL_FUNCTION int end_grpc_call(struct call *call, struct exchange *exchange, uint32_t stream_id,
				  int is_server, int status)
{
	struct grpc_call *grpc = call ? grpc_call_on(call, stream_id) : NULL;
	struct tally_key key;

	if (!grpc || !exchange)
		return 0;
	if (status == GRPC_CANCELLED && is_at_deadline(grpc, exchange->start, call->now))
		status = GRPC_DEADLINE_EXCEEDED;
	exchange->is_held |= grpc->answered_at && call->now >= grpc->answered_at + LONG_STREAM_NS;
	exchange->is_held |= exchange->has_more && call->now >= exchange->start + LONG_STREAM_NS;
	exchange->grpc_result =
		name_grpc_method(call, grpc, is_server && status == GRPC_UNIMPLEMENTED) | status;
	bpf_map_delete_elem(&grpc_calls, &(struct exchange_key){ call->key, stream_id });
	key = by_route(call->key.pid, is_server ? TALLY_GRPC_SERVED : TALLY_GRPC_MADE,
		       exchange->grpc_result, (union outcome){ .is_held = exchange->is_held });
	count_as(&key, 1, call->now - exchange->start);
	return 0;
}
