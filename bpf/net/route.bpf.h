/*
 * Routes in BPF: a path's id, and which route the thread is working for.
 *
 * A template joins the tree only when its first request has ended with something other than 404.
 * So a scanner's paths, however many, take no route's place.
 */
#pragma once

#include "net/call.bpf.h"
#include "net/route_search.h"

#define NOT_FOUND 404

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_ROUTE_NODES);
	__type(key, struct route_node_key);
	__type(value, struct route_node);
} route_nodes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* the socket family makes it as large as it must be */
	__type(key, uint64_t);
	__type(value, struct pattern_set);
} route_patterns SEC(".maps");

struct new_route {
	uint64_t requests; /* in flight */
	uint32_t variables;
	struct route_path path; /* of the first */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_NEW_ROUTES);
	__type(key, struct route_node_key);
	__type(value, struct new_route);
} new_routes SEC(".maps");

static __always_inline struct route_node *find_node(uint32_t pid, bool is_missing, uint64_t prefix)
{
	return bpf_map_lookup_elem(&route_nodes,
				   &(struct route_node_key){ pid, is_missing, prefix });
}

static __always_inline struct route_node *add_node(uint32_t pid, bool is_missing, uint64_t prefix)
{
	struct route_node_key key = { pid, is_missing, prefix };

	bpf_map_update_elem(&route_nodes, &key, &(struct route_node){}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&route_nodes, &key);
}

static __always_inline struct route_node *route_node_find(struct route_walk *walk, uint64_t prefix)
{
	return find_node(walk->search->pid, false, prefix);
}

static __always_inline struct route_node *route_node_add(struct route_walk *walk, uint64_t prefix)
{
	return add_node(walk->search->pid, false, prefix);
}

static __always_inline const struct pattern_set *route_patterns_at(struct route_walk *walk,
								   uint64_t key)
{
	return bpf_map_lookup_elem(&route_patterns, &key);
}

/* Its variables are those of call->search. `path` is NULL for ROUTE_FORGOTTEN. */
GLOBAL_FUNCTION int announce_route(struct call *call, const struct route_path *path, uint64_t id,
				   int news)
{
	uint64_t length = bounded(path ? path->length : 0, ROUTE_PATH_SIZE);
	struct route_record *record;

	if (!call)
		return false;
	record = &call->record.route;
	record->record = record_for(call, FAMILY_SOCKET, RECORD_ROUTE, call->now);
	record->id = id;
	record->variables = call->search.variables;
	record->length = length;
	record->news = news;
	if (path)
		copy_bytes(record->path, path->text, length);
	return report(call, record, offsetof(struct route_record, path) + length);
}

static __always_inline bool route_announce(struct route_walk *walk, uint64_t id)
{
	return announce_route(walk->store, walk->path, id, ROUTE_LEARNED);
}

/* Leaves the template's id in call->search.prefix: a global function returns only an int. */
GLOBAL_FUNCTION int find_template(struct call *call, const struct route_path *path, int learns)
{
	struct route_walk walk;

	if (!call || !path)
		return 0;
	walk = (struct route_walk){ &call->search, path, call };
	call->search.seed = config.route_seed;
	call->search.pid = call->key.pid;
	call->search.learns = learns;
	call->search.prefix = route_template(&walk, config.has_route_patterns);
	if (call->search.prefix == TEMPLATE_OTHER && path->length && path->text[0] == '/')
		drop(call, DROP_ROUTE_OVERFLOW, 1);
	return 0;
}

/* Keeps the path of a template that was just found to be new, until settle_route(). */
GLOBAL_FUNCTION int keep_new_route(struct call *call, const struct route_path *path)
{
	static const struct new_route blank;
	struct route_node_key key;
	struct new_route *route;
	bool is_first;

	if (!call || !path)
		return 0;
	key = (struct route_node_key){ call->key.pid, false, call->search.prefix };
	is_first = !bpf_map_update_elem(&new_routes, &key, &blank, BPF_NOEXIST);
	route = bpf_map_lookup_elem(&new_routes, &key);
	if (!route)
		return 0;
	__sync_fetch_and_add(&route->requests, 1);
	if (!is_first)
		return 0;
	route->variables = call->search.variables;
	copy_bytes(&route->path, path, sizeof(*path));
	return announce_route(call, path, key.prefix, ROUTE_ASKED_FOR);
}

static __always_inline bool is_held_pattern(uint64_t template)
{
	uint64_t index = (template - TEMPLATE_OF_PATTERN(0)) >> 8;

	return config.has_route_patterns && index < 64 * ROUTE_PATTERN_WORDS &&
	       config.held_patterns.words[bounded(index / 64, ROUTE_PATTERN_WORDS)] >> index % 64 &
		       1;
}

/* Adds the template of `path` to the exchange's method. */
static __always_inline void route_request(struct call *call, struct exchange *exchange,
					  const struct route_path *path)
{
	find_template(call, path, false);
	exchange->route |= call->search.prefix;
	exchange->is_held |= is_held_pattern(call->search.prefix);
	exchange->has_new_route = call->search.is_new;
	if (exchange->has_new_route)
		keep_new_route(call, path);
}

/* A few templates that have only had 404s are shown, since a deploy may have broken them. */
static __always_inline bool keep_missing_route(struct call *call, const struct new_route *route,
					       uint64_t id)
{
	struct route_node *all;

	if (find_node(call->key.pid, true, id))
		return true;
	all = add_node(call->key.pid, true, 0);
	if (!route || !all || all->templates >= MAX_MISSING_ROUTES ||
	    !add_node(call->key.pid, true, id))
		return false;
	all->templates++;
	call->search.variables = route->variables;
	return announce_route(call, &route->path, id, ROUTE_LEARNED);
}

/* For an exchange with a new route, which has its status or will get none. */
GLOBAL_FUNCTION int settle_route(struct call *call, struct exchange *exchange)
{
	const struct route_node *node;
	struct route_node_key key;
	struct new_route *route;
	uint64_t id;

	if (!call || !exchange)
		return 0;
	id = exchange->route & ~ROUTE_METHOD_MASK;
	key = (struct route_node_key){ call->key.pid, false, id };
	route = bpf_map_lookup_elem(&new_routes, &key);
	node = bpf_map_lookup_elem(&route_nodes, &key);
	if (node && node->templates) {
		/* Another request was first. */
	} else if (route && exchange->status != NOT_FOUND) {
		find_template(call, &route->path, true);
		id = call->search.prefix;
	} else if (!keep_missing_route(call, route, id)) {
		drop(call,
		     exchange->status == NOT_FOUND ? DROP_ROUTE_NOT_FOUND : DROP_ROUTE_OVERFLOW, 1);
		id = TEMPLATE_OTHER;
	}
	exchange->route = id | (exchange->route & ROUTE_METHOD_MASK);
	exchange->has_new_route = false;
	if (route && __sync_fetch_and_add(&route->requests, -1) > 1)
		return 0;
	bpf_map_delete_elem(&new_routes, &key);
	return id == key.prefix ? 0 : announce_route(call, NULL, key.prefix, ROUTE_FORGOTTEN);
}

/* What runs from now on below the user stack pointer `sp` works for the call's route, or
 * handles its replies. */
static __always_inline void enter_route(struct thread_state *state, const struct call *call,
					uint64_t sp)
{
	if (call->has_db_replies) {
		state->db_read_at = call->now;
		state->db_read_sp = sp;
	}
	if (!call->route)
		return;
	state->route = call->has_several_routes ? 0 : call->route;
	state->route_sp = sp;
}

/* The event loop's own calls differ in depth by less than this; a handler's are deeper. */
#define LOOP_FRAME_SPREAD 1536

/* For a system call that starts an I/O event, unless the handler itself made it. */
static __always_inline void leave_route(struct thread_state *state, uint64_t sp)
{
	if (sp + LOOP_FRAME_SPREAD > state->route_sp)
		state->route = 0;
}
