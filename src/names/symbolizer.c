#include "names/symbolizer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sym/node_binary.h"
#include "sym/node_version.h"
#include "sym/perf_map.h"
#include "v8/await_layout.h"
#include "v8/builtins.h"
#include "v8/namer.h"
#include "v8/properties.h"
#include "v8/string.h"

/* A process that has just started, or been told to at run time, may make its map later. */
#define PERF_MAP_RETRY SECOND
#define STARTUP_TIME (2 * SECOND)
/* Code that belongs to nothing known has the mappings read again, less often while that is vain. */
#define MIN_REFRESH_DELAY (10 * MILLISECOND)
#define MAX_REFRESH_DELAY SECOND
/* What exists only once Node has started is looked for this often, at doubling intervals. */
#define MAX_STARTUP_LOOKS 16
#define FIRST_STARTUP_DELAY (10 * MILLISECOND)
#define MAX_SOURCE_MAP_WARNINGS 5

struct symbolizer {
	struct target *target;
	struct symbolizer_options options;
	struct modules *modules;
	const struct module *node;
	uint64_t refreshed_at, refresh_delay;

	char version[MAX_NODE_VERSION];
	struct v8_builtins builtins;
	struct v8_layout layout;
	struct v8_object_layout objects;
	struct v8_bpf_layout bpf_layout;
	bool seeks_isolate;
	uint64_t started_by; /* V8 will have, if the process was new at attach */
	unsigned startup_looks;
	uint64_t next_startup_look;

	struct v8_namer *namer;	 /* NULL where the heap is not read */
	enum v8_ability ability; /* as last told to the user */
	unsigned source_map_warnings;
	bool has_package_without_map;

	bool wants_perf_map;
	struct perf_map *perf_map;
	uint64_t perf_map_checked_at;
	struct error perf_map_error;
};

static PRINTF_LIKE(2, 3) void warn(const struct symbolizer *symbolizer, const char *format, ...)
{
	char message[2 * sizeof(struct error)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	symbolizer->options.warn(symbolizer->options.context, message);
}

static void read_perf_map(struct symbolizer *symbolizer)
{
	struct error error;

	symbolizer->wants_perf_map = true;
	symbolizer->perf_map_checked_at = clock_monotonic();
	if (!symbolizer->perf_map &&
	    perf_map_open(symbolizer->target, &symbolizer->perf_map, &symbolizer->perf_map_error))
		return;
	if (perf_map_catch_up(symbolizer->perf_map, &error))
		warn(symbolizer, "%s", error.message);
}

static void give_up_heap(struct symbolizer *symbolizer, const char *reason)
{
	v8_namer_free(symbolizer->namer);
	symbolizer->namer = NULL;
	symbolizer->bpf_layout.function_shared = 0;
	symbolizer->bpf_layout.awaits.loop_size = 0;
	symbolizer->seeks_isolate = false;
	warn(symbolizer, "cannot read JavaScript names from the heap of %d: %s. %s",
	     symbolizer->target->id.pid, reason,
	     symbolizer->options.source == SYMBOLS_HEAP
		     ? "Without --symbols heap, a perf map is used where there is one."
		     : "They will come from its perf map, if it has one. A newer nodeprof may know this Node.");
}

static void report_ability(struct symbolizer *symbolizer)
{
	enum v8_ability ability = v8_namer_ability(symbolizer->namer);

	if (ability == symbolizer->ability)
		return;
	symbolizer->ability = ability;
	if (ability == V8_NAMES_NOTHING)
		give_up_heap(symbolizer, "its objects are not laid out as its binary suggests");
	else if (ability == V8_NAMES_FUNCTIONS)
		warn(symbolizer,
		     "cannot read the compiled code of %d: it is not laid out as its binary suggests. Functions are named, but the time of an inlined one goes to its caller. A newer nodeprof may know this Node.",
		     symbolizer->target->id.pid);
}

static struct source_map *open_source_map(void *context, const struct generated_script *script)
{
	struct symbolizer *symbolizer = context;
	struct source_map *map;
	struct error error;
	int err;

	if (text_starts_with(script->path, "node:"))
		return NULL;
	err = source_map_open(symbolizer->target, script, symbolizer->options.source_map_directory,
			      &map, &error);
	if (!err)
		return map;
	/* There can be hundreds, which must not crowd out the application's own. */
	if (err == -ENODATA && strstr(script->path, "/node_modules/")) {
		if (!symbolizer->has_package_without_map)
			warn(symbolizer,
			     "some packages came without their source maps, and show generated names and lines. The first is %.200s.",
			     script->path);
		symbolizer->has_package_without_map = true;
		return NULL;
	}
	if (err == -ENOENT || symbolizer->source_map_warnings > MAX_SOURCE_MAP_WARNINGS)
		return NULL;
	if (symbolizer->source_map_warnings++ < MAX_SOURCE_MAP_WARNINGS)
		warn(symbolizer, "%s", error.message);
	else
		warn(symbolizer,
		     "more scripts of %d have no usable source map, and show generated positions.",
		     symbolizer->target->id.pid);
	return NULL;
}

static void give_up_awaits(struct symbolizer *symbolizer, const char *reason)
{
	if (symbolizer->options.follows_awaits)
		warn(symbolizer,
		     "cannot follow awaits in %d: %s. Its stacks lack async callers, and work after an await has no route. A newer nodeprof may know this Node.",
		     symbolizer->target->id.pid, reason);
	symbolizer->options.follows_awaits = symbolizer->seeks_isolate = false;
}

static int open_heap(struct symbolizer *symbolizer)
{
	struct v8_map_source maps = { open_source_map, symbolizer };
	struct v8_tables tables;
	v8_constants constants = {};
	struct v8_layout *layout = &symbolizer->layout;
	struct error error;
	int err = v8_constants_read(symbolizer->node->binary, &constants);

	if (err)
		error_describe(&error, "reading its symbols failed (%s)", strerror(-err));
	else
		err = v8_layout_derive(&constants, layout, &error);
	symbolizer->seeks_isolate = !err && symbolizer->options.follows_awaits;
	if (!err && (v8_object_layout_derive(&constants, &symbolizer->objects, &error) ||
		     v8_await_layout_derive(&constants, layout, &symbolizer->objects,
					    &symbolizer->bpf_layout, &error)))
		give_up_awaits(symbolizer, error.message);
	vec_free(&constants);
	if (err) {
		give_up_heap(symbolizer, error.message);
		return 0;
	}
	v8_tables_read(symbolizer->node->binary, &tables);
	symbolizer->namer = v8_namer_new(&symbolizer->target->memory, layout, &tables, maps);
	if (!symbolizer->namer)
		return -ENOMEM;
	v8_layout_for_bpf(layout, &symbolizer->bpf_layout);
	symbolizer->ability = V8_NAMES_EVERYTHING;
	report_ability(symbolizer);
	return 0;
}

static void use_builtins(struct symbolizer *symbolizer)
{
	const struct v8_builtins *builtins = &symbolizer->builtins;
	struct v8_bpf_layout *layout = &symbolizer->bpf_layout;

	layout->builtins_start = symbolizer->node->bias + builtins->start;
	layout->builtins_end = symbolizer->node->bias + builtins->end;
	layout->c_entry_fp = builtins->c_entry_fp;
	if (!symbolizer->namer || !symbolizer->options.follows_awaits)
		return;
	if (!builtins->microtask_loop_size)
		give_up_awaits(symbolizer, "its loop over microtasks was not recognised");
	layout->awaits.loop_address = builtins->microtask_loop;
	layout->awaits.loop_size = builtins->microtask_loop_size;
	layout->awaits.current_microtask = builtins->current_microtask;
}

static void look_for_startup(struct symbolizer *symbolizer)
{
	struct memory *memory = &symbolizer->target->memory;
	struct v8_builtins *builtins = &symbolizer->builtins;
	const struct module *node = symbolizer->node;
	uint64_t now;

	if ((symbolizer->version[0] && builtins->start && !symbolizer->seeks_isolate) ||
	    symbolizer->startup_looks >= MAX_STARTUP_LOOKS)
		return;
	now = clock_monotonic();
	if (now < symbolizer->next_startup_look)
		return;
	symbolizer->next_startup_look = now + (FIRST_STARTUP_DELAY << symbolizer->startup_looks++);
	if (!symbolizer->version[0])
		node_version_read(node, memory, symbolizer->version);
	if (!builtins->start && v8_builtins_find(node, memory, builtins))
		use_builtins(symbolizer);
	if (symbolizer->seeks_isolate)
		symbolizer->seeks_isolate = !v8_await_layout_complete(
			node, memory, &symbolizer->layout, &symbolizer->bpf_layout.awaits);
}

int symbolizer_open(struct target *target, const struct symbolizer_options *options,
		    struct symbolizer **opened, struct error *error)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));
	int err = symbolizer ? modules_open(target, &symbolizer->modules) : -ENOMEM;

	if (err) {
		free(symbolizer);
		if (err == -ESRCH)
			return fail(error, err,
				    "process %d ended while nodeprof was attaching to it.",
				    target->id.pid);
		return err == -ENOMEM
			       ? fail_no_memory(error)
			       : fail(error, err, "cannot read the code that %d has loaded: %s.",
				      target->id.pid, strerror(-err));
	}
	symbolizer->target = target;
	symbolizer->options = *options;
	if (proc_age_ns(target->id.start_ticks) < STARTUP_TIME)
		symbolizer->started_by = clock_monotonic() + STARTUP_TIME;
	symbolizer->node = node_module_find(symbolizer->modules);
	if (!symbolizer->node) {
		symbolizer_close(symbolizer);
		return fail(error, -ENOEXEC, "%d is not a Node.js process.", target->id.pid);
	}
	if (options->source != SYMBOLS_PERF_MAP && open_heap(symbolizer)) {
		symbolizer_close(symbolizer);
		return fail_no_memory(error);
	}
	if (!symbolizer->namer && options->source != SYMBOLS_HEAP)
		read_perf_map(symbolizer);
	look_for_startup(symbolizer);
	*opened = symbolizer;
	return 0;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	v8_namer_free(symbolizer->namer);
	v8_builtins_free(&symbolizer->builtins);
	perf_map_close(symbolizer->perf_map);
	modules_close(symbolizer->modules);
	free(symbolizer);
}

struct modules *symbolizer_modules(const struct symbolizer *symbolizer)
{
	return symbolizer->modules;
}

const struct module *symbolizer_node_module(const struct symbolizer *symbolizer)
{
	return symbolizer->node;
}

const char *symbolizer_node_version(struct symbolizer *symbolizer)
{
	look_for_startup(symbolizer);
	return symbolizer->version;
}

const struct v8_bpf_layout *symbolizer_bpf_layout(struct symbolizer *symbolizer)
{
	look_for_startup(symbolizer);
	return &symbolizer->bpf_layout;
}

void symbolizer_catch_up(struct symbolizer *symbolizer, uint64_t captured_at)
{
	uint64_t delay =
		symbolizer->perf_map || captured_at < symbolizer->started_by ? 0 : PERF_MAP_RETRY;

	look_for_startup(symbolizer);
	if (symbolizer->namer)
		report_ability(symbolizer);
	if (symbolizer->wants_perf_map && captured_at >= symbolizer->perf_map_checked_at + delay)
		read_perf_map(symbolizer);
}

/* A return address may be the first byte of the next function. */
static uint64_t address_of(const struct v8_sample *sample)
{
	return sample->pc - sample->is_return_address;
}

static void name_native(struct symbolizer *symbolizer, const struct code_range *range,
			uint64_t address, struct frame *frame)
{
	const char *builtin = NULL;

	if (range->module == symbolizer->node)
		builtin = v8_builtin_at(&symbolizer->builtins, address - range->bias);
	if (builtin)
		*frame = (struct frame){ builtin, range->path, .kind = FRAME_NATIVE };
	else
		modules_name_address(symbolizer->modules, address, frame);
}

static bool is_interpreter(const char *builtin)
{
	return text_ends_with(builtin, "Handler") ||
	       text_starts_with(builtin, "Builtins_Interpreter");
}

/* Code in a file. In a JavaScript function's frame, that is the interpreter or a frameless builtin.
 */
static size_t name_in_file(struct symbolizer *symbolizer, const struct code_range *range,
			   const struct v8_sample *sample, struct frame *frames)
{
	bool may_be_interpreter = true;
	size_t count = 0;

	if (!symbolizer->namer || sample->frame.kind != V8_FRAME_FUNCTION ||
	    sample->frame.id.literal == V8_NO_LITERAL) {
		name_native(symbolizer, range, address_of(sample), frames);
		return 1;
	}
	if (!sample->is_return_address) {
		name_native(symbolizer, range, address_of(sample), &frames[count++]);
		may_be_interpreter = is_interpreter(frames->name);
	}
	if (!v8_name_function(symbolizer->namer, sample, may_be_interpreter, &frames[count]))
		frames[count] = (struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	return count + 1;
}

static const struct code_range *find_new_range(struct symbolizer *symbolizer,
					       const struct v8_sample *sample)
{
	const struct code_range *range;

	if (sample->time < symbolizer->refreshed_at + symbolizer->refresh_delay)
		return NULL;
	symbolizer->refreshed_at = clock_monotonic();
	modules_refresh(symbolizer->modules);
	range = modules_range_at(symbolizer->modules, address_of(sample));
	symbolizer->refresh_delay =
		range ? 0
		      : MIN(symbolizer->refresh_delay * 2 + MIN_REFRESH_DELAY, MAX_REFRESH_DELAY);
	return range;
}

static bool name_from_perf_map(struct symbolizer *symbolizer, const struct v8_sample *sample,
			       struct frame *frame)
{
	if (symbolizer->options.source == SYMBOLS_HEAP)
		return false;
	if (!symbolizer->wants_perf_map)
		read_perf_map(symbolizer);
	if (symbolizer->perf_map)
		return perf_map_find(symbolizer->perf_map, address_of(sample), sample->time, frame);
	if (!symbolizer->namer)
		warn(symbolizer, "%s", symbolizer->perf_map_error.message);
	return false;
}

/* A suspended function keeps its place as the interpreter does, whatever its tier. */
struct frame symbolizer_name_awaiter(struct symbolizer *symbolizer, uint32_t tid, uint64_t time,
				     const struct v8_frame *awaiter)
{
	struct v8_sample sample = { tid, time, .frame = *awaiter };
	struct frame frame;

	sample.frame.kind = V8_FRAME_FUNCTION;
	if (!symbolizer->namer || !v8_name_function(symbolizer->namer, &sample, true, &frame))
		return (struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	frame.tier = TIER_UNKNOWN;
	frame.awaiting = true;
	return frame;
}

size_t symbolizer_name(struct symbolizer *symbolizer, const struct stack_record *stack,
		       size_t index, struct frame frames[MAX_INLINED_FRAMES])
{
	const struct v8_sample sample = { stack->record.tid, stack->record.time,
					  stack->user[index].pc, index > 0, stack->user[index].v8 };
	const struct code_range *range = modules_range_at(symbolizer->modules, address_of(&sample));
	size_t count = 0;

	if (sample.frame.kind == V8_FRAME_AWAITING) {
		*frames =
			symbolizer_name_awaiter(symbolizer, sample.tid, sample.time, &sample.frame);
		return 1;
	}
	if (range)
		return name_in_file(symbolizer, range, &sample, frames);
	/* Without a pc it stands for frames that the walk had to skip. */
	if (sample.pc) {
		if (symbolizer->namer)
			count = v8_name_generated(symbolizer->namer, &sample, frames,
						  MAX_INLINED_FRAMES);
		if (count)
			return count;
		if (name_from_perf_map(symbolizer, &sample, frames))
			return 1;
		if (sample.frame.kind != V8_FRAME_FUNCTION)
			range = find_new_range(symbolizer, &sample);
	}
	if (range)
		return name_in_file(symbolizer, range, &sample, frames);
	*frames = (struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	return 1;
}

char *symbolizer_function_name(struct symbolizer *symbolizer, const struct v8_frame *function)
{
	struct v8_heap reader = { &symbolizer->target->memory, &symbolizer->layout };
	uint64_t shared = function->object;

	/* It may have moved since BPF saw it. Builtins do not. */
	if (!symbolizer->namer || v8_type(&reader, shared) != symbolizer->layout.type.shared ||
	    (function->id.literal != V8_NO_LITERAL &&
	     !v8_same_id(v8_shared_id(&reader, shared), function->id)))
		return NULL;
	return v8_string_text(&reader, v8_shared_name(&reader, &symbolizer->objects, shared),
			      MAX_NAME_LENGTH);
}

void symbolizer_explain_deopt(struct symbolizer *symbolizer, const struct record *record,
			      uint64_t exit, const struct v8_frame *function,
			      struct deoptimization *deoptimization)
{
	struct v8_deopt deopt = { { .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED }, .reason = -1 };

	if (symbolizer->namer)
		v8_name_deopt(
			symbolizer->namer,
			&(struct v8_sample){ record->tid, record->time, exit, true, *function },
			&deopt);
	*deoptimization = (struct deoptimization){ deopt.function, deopt.place };
	if (deopt.reason < 0 || !v8_deopt_reason_text(symbolizer->node, &symbolizer->target->memory,
						      deopt.reason, deoptimization->reason))
		deoptimization->reason[0] = '\0';
}
