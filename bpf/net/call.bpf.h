/*
 * A call is one system call, or one hit of a hook, on a connection. This is what every part of the
 * socket path gets to know of it, and how each counts and reports.
 *
 * Most functions here are global, since the verifier checks those once, and any other once for each
 * way that leads to it. It then insists on tests for NULL, and follows no pointer in a struct. The
 * rest are inlined, since Linux 6.1 allows only eight nested calls, with 512 bytes of stack in all.
 */
#pragma once

#include "kernel/socket.h"
#include "lib/tally.bpf.h"
#include "net/proto/input.h"
#include "net/request.bpf.h"
#include "stall.h"

const volatile struct socket_config config;

struct call {
	struct connection_key key;
	uint32_t slot;
	uint64_t now;
	uint64_t size;	    /* of its bytes */
	uint64_t stack;	    /* taken if the call may need one */
	uint64_t stall_end; /* of the thread's latest */
	uint64_t shape;	    /* of the request in its bytes, if the quick path has seen that */
	bool is_foreign;    /* made by neither libuv nor the main thread; never set for a hook */
	/* Its results. */
	uint64_t route; /* of the requests that its bytes belong to */
	bool has_several_routes;
	bool has_db_replies; /* that a window of `await` samples */
	bool was_followed;   /* its bytes are of the connection's protocol */

	struct input input;
	struct route_search search;
	/* What is too large for the stack. */
	union {
		struct route_record route;
		struct peer_name_record name;
		struct request_line request;
		struct connection_line connection;
		struct db_call_record db;
		struct db_peer_record db_peer;
	} record;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, SOCKET_SLOTS);
	__type(key, uint32_t);
	__type(value, struct socket_process);
} socket_slots SEC(".maps");

static __always_inline long input_fetch(void *out, uint32_t size, uint64_t address)
{
	return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline struct socket_process *process_in(uint32_t slot)
{
	return bpf_map_lookup_elem(&socket_slots, &slot);
}

/* NULL where the thread's process is not watched, or no longer. */
static __always_inline struct socket_process *process_of_thread(const struct socket_thread *thread)
{
	struct socket_process *process = process_in(thread->slot);

	return process && thread->slot && process->pid == thread->pid ? process : NULL;
}

static __always_inline void begin_call(struct call *call, const struct thread_state *state,
				       uint32_t fd, uint64_t now)
{
	call->key = (struct connection_key){ state->sockets.pid, state->sockets.tid, fd };
	call->slot = state->sockets.slot;
	call->now = now;
	call->stall_end = state->stall_end;
	call->stack = call->shape = call->route = call->has_several_routes = call->has_db_replies =
		0;
}

static __always_inline uint64_t role_of(const struct connection *connection)
{
	return bounded(connection->transport.is_server, ROLE_COUNT);
}

static __always_inline const volatile struct event_config *
http_event(const struct connection *connection)
{
	return connection->transport.is_server ? &config.server : &config.client;
}

static __always_inline bool wants_stacks(void)
{
	return config.server.stacks || config.client.stacks || config.net.stacks;
}

static __always_inline void drop(const struct call *call, enum socket_drop reason, uint32_t count)
{
	count_drops_of(call->key.pid, FAMILY_SOCKET, reason, count);
}

static __always_inline struct record record_for(const struct call *call, enum family_id family,
						uint16_t type, uint64_t time)
{
	return (struct record){ family, type, call->key.pid, call->key.tid, 0, time };
}

static __always_inline struct line_record line_for(const struct call *call, uint16_t type,
						   const volatile struct event_config *event,
						   uint64_t start, uint64_t stack)
{
	return (struct line_record){ record_for(call, FAMILY_SOCKET, type, start),
				     call->now - start, stack, event->slot };
}

/* As send() does. */
static __always_inline bool report(const struct call *call, void *record, uint64_t size)
{
	const struct control *control = get_control();

	if (control && try_send(control, record, size))
		return true;
	count_drops_of(call->key.pid, FAMILY_CORE, DROP_RING_FULL, 1);
	return false;
}

/* Wakes user space, which has hooks to add or to take away. */
static __always_inline void tell_news(const struct call *call, enum family_id family)
{
	struct record record = record_for(call, family, RECORD_NEWS, call->now);

	bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* `need` is the flag in struct socket_process that says which. */
static __always_inline void ask_for_hooks(const struct call *call, enum family_id family,
					  bool *need)
{
	if (*need)
		return;
	*need = true;
	tell_news(call, family);
}

/* Counts `count` of something that took `ns` each, or has no duration. */
static __always_inline void count_as(struct tally_key *key, uint32_t count, uint64_t ns)
{
	key->family = FAMILY_SOCKET;
	key->bucket = duration_bucket(ns);
	if (write_tally(key, &(struct tally){ count, count * ns, ns }) < 0)
		count_drops_of(key->pid, FAMILY_CORE, DROP_TALLIES_FULL, count);
}

static __always_inline struct tally_key by_route(uint32_t pid, enum socket_tally type,
						 uint64_t route, union outcome outcome)
{
	return (struct tally_key){ pid, .type = type, .labels = { route, 0, outcome.bits } };
}

static __always_inline struct tally_key by_peer(uint32_t pid, enum socket_tally type,
						const struct peer *peer, union outcome outcome)
{
	outcome.port = peer->port;
	outcome.is_named = peer->name;
	return (struct tally_key){ pid, .type = type,
				   .labels = { peer->name ?: peer->address[0],
					       peer->name ? 0 : peer->address[1], outcome.bits } };
}

/* Adds to the profile of the event in `slot`. */
GLOBAL_FUNCTION int count_stack(uint32_t slot, uint64_t stack, uint64_t route)
{
	struct thread thread = {};

	return known_task(bpf_get_current_task_btf(), &thread)
		       ? tally_stack(&thread, slot, stack, route, 1)
		       : 0;
}

/*
 * Requests that were ready together with the one that stalls the loop are read before that stall
 * ends. So any long wait is reported, and user space matches it to stalls by time.
 */
static __always_inline bool may_have_waited_for_stall(const struct call *call, uint64_t arrival,
						      uint64_t read_at)
{
	return config.stall_ns && arrival &&
	       (arrival < call->stall_end || read_at >= arrival + config.stall_ns / 2);
}

static __always_inline void report_victims(const struct call *call, enum victim_kind kind,
					   uint32_t count, uint64_t route, uint64_t arrival,
					   uint64_t read_at)
{
	struct delayed_record delayed = { record_for(call, FAMILY_STALL, RECORD_DELAYED, read_at),
					  arrival, route, kind, count };

	report(call, &delayed, sizeof(delayed));
}
