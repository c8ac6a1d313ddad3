/* Routes in BPF: a path's id, and which route the thread is working for. */
#pragma once

#include "lib/core.bpf.h"
#include "net/route_search.h"
#include "socket.h"

const volatile struct socket_config config;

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

struct route_scratch {
	struct route_search search;
	struct route_record record;
};

static __always_inline struct route_node *route_node_find(struct route_walk *walk, uint64_t prefix)
{
	return bpf_map_lookup_elem(&route_nodes,
				   &(struct route_node_key){ walk->search->pid, 0, prefix });
}

static __always_inline struct route_node *route_node_add(struct route_walk *walk, uint64_t prefix)
{
	struct route_node_key key = { walk->search->pid, 0, prefix };

	bpf_map_update_elem(&route_nodes, &key, &(struct route_node){}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&route_nodes, &key);
}

static __always_inline const struct pattern_set *route_patterns_at(struct route_walk *walk,
								   uint64_t key)
{
	return bpf_map_lookup_elem(&route_patterns, &key);
}

static __always_inline bool route_announce(struct route_walk *walk, uint64_t id)
{
	struct route_record *record = walk->store;
	uint64_t length = bounded(walk->path->length, ROUTE_PATH_SIZE);
	const struct control *control = get_control();

	record->record = (struct record){ FAMILY_SOCKET, RECORD_ROUTE, walk->search->pid,
					  .time = bpf_ktime_get_ns() };
	record->id = id;
	record->variables = walk->search->variables;
	record->length = length;
	bpf_probe_read_kernel(record->path, length, walk->path->text);
	return control && try_send(control, record, offsetof(struct route_record, path) + length);
}

/* Leaves the template's id in scratch->search.prefix: a global function returns only an int. */
GLOBAL_FUNCTION int find_template(struct route_scratch *scratch, const struct route_path *path,
				  uint32_t pid)
{
	struct route_walk walk;

	if (!scratch || !path)
		return 0;
	walk = (struct route_walk){ &scratch->search, path, &scratch->record };
	scratch->search.pid = pid;
	scratch->search.seed = config.route_seed;
	scratch->search.prefix = route_template(&walk, config.has_route_patterns);
	return 0;
}

/* What find_template() found for `path`. */
static __always_inline uint64_t found_template(const struct thread *thread,
					       const struct route_scratch *scratch,
					       const struct route_path *path)
{
	if (scratch->search.prefix == TEMPLATE_OTHER && path->length && path->text[0] == '/')
		count_drop(thread, FAMILY_SOCKET, DROP_ROUTE_OVERFLOW);
	return scratch->search.prefix;
}

/* What runs from now on below the user stack pointer `sp` works for `route`. */
static __always_inline void enter_route(struct thread_state *state, uint64_t route, uint64_t sp)
{
	state->route = route;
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
