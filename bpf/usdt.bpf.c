/* Any USDT probe, or the time from one to another. */
#include "lib/usdt.bpf.h"
#include "lib/call.bpf.h"

#define FNV_OFFSET 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

const volatile struct usdt_choice usdt_choices[MAX_SLOTS];

/* From the start of a pair, whose arguments its line has. */
struct span {
	struct open_call call;
	struct usdt_line line;
};

struct usdt_thread {
	struct span span;
	struct usdt_value value;
	uint32_t depths[MAX_SLOTS]; /* of pairs that have no join, and so nest */
};

OPEN_CALLS(struct span) spans SEC(".maps");
THREAD_STORAGE(struct usdt_thread) usdt_threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_USDT_LABELS);
	__type(key, uint64_t);
	__type(value, struct usdt_value);
} usdt_labels SEC(".maps");

static __always_inline bool read_value(void *ctx, uint32_t index, struct usdt_value *value)
{
	value->text[0] = '\0';
	if (usdt_read(ctx, index, &value->number))
		return false;
	bpf_probe_read_user_str(value->text, sizeof(value->text), (void *)value->number);
	return true;
}

/* Of its text, less any query string; else of its number. Global, to be verified once. */
GLOBAL_FUNCTION int hash_value(const struct usdt_value *value, uint64_t *hash)
{
	if (!value || !hash)
		return 0;
	*hash = value->text[0] ? FNV_OFFSET : value->number;
	for (int i = 0; i < MAX_USDT_TEXT && value->text[i] && value->text[i] != '?'; i++)
		*hash = (*hash ^ (uint8_t)value->text[i]) * FNV_PRIME;
	return 0;
}

static __always_inline uint64_t read_label(void *ctx, const struct thread *thread, uint32_t index,
					   struct usdt_value *value)
{
	uint64_t id = 0;

	if (!read_value(ctx, index, value)) {
		count_drop(thread, FAMILY_USDT, DROP_USDT_UNREADABLE);
		return USDT_LABEL_OTHER;
	}
	hash_value(value, &id);
	id = id << 2 | 2; /* neither none nor USDT_LABEL_OTHER */
	if (!bpf_map_lookup_elem(&usdt_labels, &id))
		bpf_map_update_elem(&usdt_labels, &id, value, BPF_NOEXIST);
	if (bpf_map_lookup_elem(&usdt_labels, &id))
		return id;
	count_drop(thread, FAMILY_USDT, DROP_USDT_LABELS_FULL);
	return USDT_LABEL_OTHER;
}

static __always_inline void read_arguments(void *ctx, struct usdt_line *line)
{
	const struct usdt_spec *spec = usdt_spec(ctx);

	line->count = spec ? spec->count : 0;
	line->unreadable = 0;
	line->is_signed = 0;
	for (uint32_t i = 0; spec && i < MAX_USDT_ARGUMENTS && i < spec->count; i++) {
		line->unreadable |= !read_value(ctx, i, &line->arguments[i]) << i;
		line->is_signed |= (spec->arguments[i].is_signed & 1) << i;
	}
}

/* What ties a start to its end: an argument, else the thread and the depth of nesting. */
static __always_inline bool join(void *ctx, const struct thread *thread, struct usdt_thread *own,
				 union usdt_cookie cookie, struct open_call_key *key)
{
	const volatile struct usdt_choice *choice = &usdt_choices[cookie.slot % MAX_SLOTS];
	uint32_t argument = cookie.role == USDT_START ? choice->start_join : choice->end_join;
	uint32_t *depth = &own->depths[cookie.slot % MAX_SLOTS];

	key->pid = thread->pid;
	key->kind = cookie.slot;
	if (!argument) {
		key->id = (uint64_t)thread->tid << 32 |
			  (cookie.role == USDT_START ? ++*depth : (*depth)--);
		return true;
	}
	if (!read_value(ctx, argument - 1, &own->value)) {
		count_drop(thread, FAMILY_USDT, DROP_USDT_UNREADABLE);
		return false;
	}
	key->id = own->value.number;
	if (choice->joins_text)
		hash_value(&own->value, &key->id);
	return true;
}

static __always_inline void end_span(const struct thread *thread, uint32_t slot, struct span *span,
				     uint64_t duration_ns)
{
	uint64_t count = span->line.count;

	count_call(thread, FAMILY_USDT, slot, span->line.label, duration_ns);
	if (!end_call(thread, FAMILY_USDT, slot, &span->call, duration_ns, &span->line.line))
		return;
	__asm__ volatile("" : "+r"(count));
	if (count <= MAX_USDT_ARGUMENTS)
		send(thread, &span->line,
		     offsetof(struct usdt_line, arguments) + count * sizeof(struct usdt_value));
}

static __always_inline struct usdt_thread *enter(void *ctx, struct thread *thread)
{
	struct usdt_thread *own;

	if (!hook_hit(ctx, thread))
		return NULL;
	own = own_storage(&usdt_threads);
	if (!own)
		count_drop(thread, FAMILY_USDT, DROP_USDT_UNTRACKED);
	return own;
}

/* A single probe, or the start of a pair. */
SEC("uprobe")
int BPF_KPROBE(on_usdt_start)
{
	union usdt_cookie cookie = { hook_cookie(ctx) };
	uint32_t label = usdt_choices[cookie.slot % MAX_SLOTS].label;
	struct open_call_key key = {};
	THREAD(thread);
	struct usdt_thread *own = enter(ctx, &thread);
	struct span *span;

	if (!own)
		return 0;
	span = &own->span;
	span->line.count = 0;
	if (call_event(cookie.slot)->lines)
		read_arguments(ctx, &span->line);
	span->line.label = label ? read_label(ctx, &thread, label - 1, &own->value) : 0;
	if (call_event(cookie.slot)->stacks)
		ask_here(ctx, &thread, &span->call.asker);
	span->call.start = bpf_ktime_get_ns();
	if (cookie.role == USDT_SINGLE) {
		end_span(&thread, cookie.slot, span, 0);
	} else if (join(ctx, &thread, own, cookie, &key)) {
		if (bpf_map_lookup_elem(&spans, &key))
			count_drop(&thread, FAMILY_USDT, DROP_USDT_NO_END);
		if (bpf_map_update_elem(&spans, &key, span, BPF_ANY))
			count_drop(&thread, FAMILY_USDT, DROP_USDT_UNTRACKED);
	}
	return 0;
}

SEC("uprobe")
int BPF_KPROBE(on_usdt_end)
{
	union usdt_cookie cookie = { hook_cookie(ctx) };
	uint64_t now = bpf_ktime_get_ns();
	struct open_call_key key = {};
	THREAD(thread);
	struct usdt_thread *own = enter(ctx, &thread);
	struct span *span;

	if (!own || !join(ctx, &thread, own, cookie, &key))
		return 0;
	span = bpf_map_lookup_elem(&spans, &key);
	if (!span) /* it began before attach */
		return 0;
	end_span(&thread, cookie.slot, span, now - span->call.start);
	bpf_map_delete_elem(&spans, &key);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
