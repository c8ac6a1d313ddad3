/*
 * Errors being made, and the one that ends a process.
 *
 * Every error, V8's own too, comes from ErrorUtils::Construct(isolate, base, class, message...).
 * Node calls ReportFatalException(environment, error...) only on its way out.
 */
#include "error_event.h"
#include "lib/allowance.bpf.h"
#include "lib/hook.bpf.h"
#include "lib/tally.bpf.h"

#define ANNOUNCED_CLASSES 1024
/* A class is announced again every 8.6 s, so user space may forget it. */
#define CLASS_LIFETIME_SHIFT 33
/* Each class may take 100 stacks a second, and 500 at once. Beyond that they are sampled. */
#define STACK_INTERVAL_NS 10000000
#define FREE_STACKS 500
#define STACKS_PER_WEIGHT 16
#define MAX_PROTOTYPES 3

const volatile struct event_config error_event;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct error_process);
} error_processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, ANNOUNCED_CLASSES);
	__type(key, uint32_t);
	__type(value, uint64_t);
} error_classes SEC(".maps");

static __always_inline uint64_t word_at(uint64_t address)
{
	uint64_t word;

	read_user(NULL, &word, sizeof(word), address);
	return word;
}

/* A handle points to a slot that holds the object, or in some builds is the object. */
static __always_inline uint64_t object_of(uint64_t handle)
{
	return v8_is_object(handle) ? handle : word_at(handle);
}

static __always_inline uint64_t map_field(uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? word_at(word_at(object - 1) - 1 + offset) : 0;
}

static __always_inline uint16_t type_of(uint64_t object)
{
	return map_field(object, offsetof(struct v8_map, type));
}

/* 0 for anything but a string, whose types are the lowest. */
GLOBAL_FUNCTION uint32_t error_message_length(uint64_t message, uint32_t first_nonstring_type)
{
	if (!v8_is_object(message) || type_of(message) >= first_nonstring_type)
		return 0;
	return word_at(message - 1 + offsetof(struct v8_name, hash)) >> 32;
}

static __always_inline uint64_t shared_of(const struct v8_bpf_layout *layout, uint64_t function)
{
	uint16_t type = type_of(function);

	if (!type || type < layout->objects.first_function_type ||
	    type > layout->objects.last_function_type)
		return 0;
	return v8_shared_of(NULL, layout, function);
}

static __always_inline bool announce_class(const struct v8_bpf_layout *layout, uint64_t constructor,
					   uint32_t class, uint32_t pid)
{
	struct error_class_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return false;
	record->record = (struct record){ FAMILY_ERROR, RECORD_ERROR_CLASS, pid,
					  .time = bpf_ktime_get_ns() };
	record->class = class;
	for (int i = 0; i < MAX_ERROR_LINEAGE; i++) {
		record->lineage[i] = (struct v8_frame){ shared_of(layout, constructor) };
		record->lineage[i].id = v8_read_id(NULL, layout, record->lineage[i].object);
		constructor = map_field(constructor, offsetof(struct v8_map, prototype));
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* Returns the class of `constructor`, once user space has it. `shared` is the constructor's. */
GLOBAL_FUNCTION uint32_t error_class_of(const struct v8_bpf_layout *layout, uint64_t constructor,
					uint64_t shared, uint32_t pid, uint64_t now)
{
	struct v8_function_id id;
	uint64_t *announced, stamp;
	uint32_t class, index;

	if (!layout || !shared)
		return 0;
	id = v8_read_id(NULL, layout, shared);
	class = ((shared * V8_MIX + id.script) * V8_MIX + id.literal + pid) * V8_MIX >> 32 | 1;
	index = class / 2 % ANNOUNCED_CLASSES;
	announced = bpf_map_lookup_elem(&error_classes, &index);
	stamp = now >> CLASS_LIFETIME_SHIFT << 32 | class;
	if (!announced || (*announced != stamp && !announce_class(layout, constructor, class, pid)))
		return 0;
	*announced = stamp;
	return class;
}

/* How many errors this one's stack would stand for; 0 where it takes none. */
static __always_inline uint64_t stack_weight(struct error_process *process, uint32_t class,
					     uint64_t now)
{
	uint64_t *repaid_at = &process->stacks_repaid_at[bounded(class >> 1, STACK_BUCKETS)];
	uint64_t debt = *repaid_at > now ? *repaid_at - now : 0;
	uint64_t owed = debt / STACK_INTERVAL_NS;
	uint64_t weight = owed > FREE_STACKS ? 1 + (owed - FREE_STACKS) / STACKS_PER_WEIGHT : 1;

	/* By chance, since errors may come in a pattern. */
	if (bpf_get_prandom_u32() % weight)
		return 0;
	*repaid_at = now + debt + STACK_INTERVAL_NS;
	return weight;
}

static __always_inline void remember(struct error_process *process, struct pt_regs *ctx,
				     const struct v8_bpf_layout *layout, uint64_t constructor,
				     const struct error_line *line)
{
	struct recent_error *recent =
		&process->recent[bounded(process->error_count++, RECENT_ERRORS)];

	recent->constructor = constructor;
	recent->base = v8_shared_of(NULL, layout, object_of(PT_REGS_PARM2(ctx)));
	recent->message = object_of(PT_REGS_PARM4(ctx));
	recent->message_length =
		error_message_length(recent->message, layout->objects.first_nonstring_type);
	recent->class = line->class;
	recent->stack = line->line.stack;
}

SEC("uprobe")
int on_error(struct pt_regs *ctx)
{
	const struct unwind_process *unwound;
	uint64_t constructor, shared, weight, now;
	struct error_process *process;
	struct error_line line = {};
	uint64_t cost_ns = HOOK_TRAP_NS;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	process = bpf_map_lookup_elem(&error_processes, &thread.pid);
	unwound = bpf_map_lookup_elem(&unwind_processes, &thread.pid);
	/* From there on errors are estimated, also while the hook is still being detached. */
	if (!process || !unwound || process->allowance.is_overdrawn)
		return 0;
	now = bpf_ktime_get_ns();
	constructor = object_of(PT_REGS_PARM3(ctx));
	/* There is no class where Error() is called without `new`. */
	shared = shared_of(&unwound->v8, constructor);
	if (!shared) {
		constructor = object_of(PT_REGS_PARM2(ctx));
		shared = shared_of(&unwound->v8, constructor);
	}
	line.class = error_class_of(&unwound->v8, constructor, shared, thread.pid, now);

	weight = error_event.stacks ? stack_weight(process, line.class, now) : 0;
	if (weight) {
		line.line.stack = capture_stack(ctx, &thread, 0);
		tally(&thread,
		      TALLY_KEY(&thread, FAMILY_ERROR, TALLY_ERROR_STACK, line.line.stack,
				current_route(), line.class << 32 | thread.tid),
		      weight);
	}
	if (thread.tid == thread.pid)
		remember(process, ctx, &unwound->v8, shared, &line);
	if (error_event.lines) {
		line.line.record = record_of(&thread, FAMILY_ERROR, RECORD_ERROR_LINE, now);
		line.line.slot = error_event.slot;
		send(&thread, &line, sizeof(line));
	}
	cost_ns += walk_cost(bpf_ktime_get_ns() - now);
	tally(&thread, TALLY_KEY(&thread, FAMILY_ERROR, TALLY_ERRORS, line.class), cost_ns);
	allowance_charge(&process->allowance, &thread,
			 record_of(&thread, FAMILY_ERROR, RECORD_ERRORS_OVERDRAWN, now), cost_ns);
	return 0;
}

/*
 * The error's own stack trace holds its message, and is not even made into text yet. So it is found
 * among the latest that were made, by its class and its message. Where `wanted` has a `base`, that
 * is all that is known of its class: Node's own subclasses claim to be the built-in ones.
 */
GLOBAL_FUNCTION int error_find_recent(const struct error_process *process,
				      const struct recent_error *wanted, struct error_line *crash)
{
	bool is_sure = false;

	/* While the hook is away, the latest errors are not among them. */
	if (!process || !wanted || !crash || process->allowance.is_overdrawn)
		return 0;
	for (uint32_t age = RECENT_ERRORS; age > 0; age--) {
		const struct recent_error *recent =
			&process->recent[bounded(process->error_count - age, RECENT_ERRORS)];

		if ((wanted->base ? recent->base != wanted->base
				  : recent->constructor != wanted->constructor) ||
		    (recent->message_length && recent->message_length != wanted->message_length))
			continue;
		/* The newest wins, but one with the very same string beats one of equal length. */
		if (is_sure && recent->message != wanted->message)
			continue;
		is_sure = wanted->message_length && recent->message == wanted->message;
		crash->class = recent->class;
		crash->line.stack = recent->stack;
	}
	return 0;
}

SEC("uprobe")
int on_crash(struct pt_regs *ctx)
{
	uint64_t error = object_of(PT_REGS_PARM2(ctx)), holder = error, constructor = 0, shared = 0;
	const struct unwind_process *unwound;
	struct error_process *process;
	struct error_line crash = {};
	struct recent_error wanted = {};
	struct v8_reader *reader;
	struct walk *walk;
	THREAD(thread);

	if (!hook_hit(ctx, &thread) || thread.tid != thread.pid)
		return 0;
	process = bpf_map_lookup_elem(&error_processes, &thread.pid);
	unwound = bpf_map_lookup_elem(&unwind_processes, &thread.pid);
	if (!process || !unwound || !(walk = take_walk(&thread)))
		return 0;
	crash.line.record =
		record_of(&thread, FAMILY_ERROR, RECORD_ERROR_CRASH, bpf_ktime_get_ns());
	reader = &walk->chain.reader;
	reader->layout = unwound->v8;
	for (int i = 0; i < MAX_PROTOTYPES && !shared; i++) {
		holder = map_field(holder, offsetof(struct v8_map, prototype));
		constructor = v8_own_property(reader, holder, V8_KEY("constructor"));
		shared = wanted.constructor = shared_of(&unwound->v8, constructor);
		wanted.base = i ? shared : 0;
	}
	if (shared && type_of(error) > unwound->v8.objects.last_special_type) {
		crash.class = error_class_of(&unwound->v8, constructor, shared, thread.pid,
					     crash.line.record.time);
		wanted.message = v8_own_property(reader, error, V8_KEY("message"));
		wanted.message_length = error_message_length(
			wanted.message, unwound->v8.objects.first_nonstring_type);
		error_find_recent(process, &wanted, &crash);
	}
	release_walk(walk);
	/* Its stack can be named only while the process is still there. */
	send_at_once(&thread, &crash, sizeof(crash));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
