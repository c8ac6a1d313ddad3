#include "v8/namer.h"

#include "base/clock.h"
#include "v8/deopt_exit.h"
#include "v8/maglev.h"
#include "v8/wasm.h"

/*
 * Code is trusted this long without a look at its header. To fool that, a function must lose its
 * code, be collected, and be compiled to the same address again, all in this time.
 */
#define CODE_TRUST (250 * MILLISECOND)
/*
 * This many failures before the first success mean that the layout is wrong. One collection can
 * spoil a whole batch of samples, so failures that are close together count once.
 */
#define FAILURES_TO_GIVE_UP 32
#define FAILURE_SPACING (100 * MILLISECOND)
#define BARREN_SLOTS 16
#define BARREN_SHIFT 8

struct track_record {
	unsigned failures;
	uint64_t failed_at;
	bool has_succeeded;
};

struct v8_namer {
	struct v8_layout layout;
	struct v8_tables tables;
	struct v8_heap heap;
	struct v8_cache cache;
	struct v8_wasm wasm;
	struct track_record functions, codes;
	bool has_found_code;
	/* Where a search has just found no code, which is the dearest kind. */
	struct {
		uint64_t place, time;
	} barren[BARREN_SLOTS];
	const struct v8_sample *sample; /* being named */
};

struct v8_namer *v8_namer_new(struct memory *memory, const struct v8_layout *layout,
			      const struct v8_tables *tables, struct v8_map_source maps)
{
	struct v8_namer *namer = calloc(1, sizeof(*namer));

	if (!namer)
		return NULL;
	namer->layout = *layout;
	namer->tables = *tables;
	namer->heap.memory = memory;
	namer->heap.layout = &namer->layout;
	v8_cache_init(&namer->cache, &namer->heap, maps);
	return namer;
}

void v8_namer_free(struct v8_namer *namer)
{
	if (!namer)
		return;
	v8_cache_free(&namer->cache);
	v8_wasm_free(&namer->wasm);
	free(namer);
}

static bool is_hopeless(struct track_record record)
{
	return !record.has_succeeded && record.failures >= FAILURES_TO_GIVE_UP;
}

/* That the process has gone, or the page at `address`, says nothing of the layout. */
static void keep_score(struct v8_namer *namer, struct track_record *record, bool succeeded,
		       uint64_t address)
{
	uint8_t byte;

	record->has_succeeded |= succeeded;
	if (record->has_succeeded ||
	    (record->failures && namer->sample->time < record->failed_at + FAILURE_SPACING) ||
	    memory_read(namer->heap.memory, address, &byte, 1))
		return;
	record->failures++;
	record->failed_at = namer->sample->time;
}

enum v8_ability v8_namer_ability(const struct v8_namer *namer)
{
	if (is_hopeless(namer->functions))
		return V8_NAMES_NOTHING;
	if (!namer->layout.can_read_code || is_hopeless(namer->codes))
		return V8_NAMES_FUNCTIONS;
	return V8_NAMES_EVERYTHING;
}

size_t v8_namer_cache_size(const struct v8_namer *namer)
{
	return v8_cache_size(&namer->cache);
}

static bool is_recent(const struct v8_namer *namer, uint64_t time)
{
	return time && namer->sample->time < time + CODE_TRUST;
}

static uint64_t code_address(const struct v8_sample *sample)
{
	return sample->pc - sample->is_return_address;
}

/* V8 makes them lazily, so a function that has none may have them later. */
static void need_bytecode_positions(struct v8_namer *namer, struct v8_function *function)
{
	if (function->bytecode_positions.count || is_recent(namer, function->bytecode_read_at))
		return;
	function->bytecode_read_at = namer->sample->time;
	v8_heap_refresh(&namer->heap);
	v8_bytecode_read_positions(&namer->heap, function);
	namer->cache.growth +=
		function->bytecode_positions.capacity * sizeof(struct v8_position_row);
}

static struct v8_function *sampled_function(struct v8_namer *namer)
{
	const struct v8_frame *frame = &namer->sample->frame;
	struct v8_function *function;

	if ((frame->kind != V8_FRAME_FUNCTION && frame->kind != V8_FRAME_ENTERING) ||
	    frame->id.literal == V8_NO_LITERAL)
		return NULL;
	function = v8_cache_function(&namer->cache, namer->sample->tid, frame->id, frame->object);
	/* A function that has moved says nothing of the layout. */
	if (frame->kind == V8_FRAME_FUNCTION && !namer->functions.has_succeeded &&
	    (function || v8_type(&namer->heap, frame->object) == namer->layout.type.shared))
		keep_score(namer, &namer->functions, function, frame->object);
	return function;
}

static struct v8_function *function_of_code(uint64_t shared, void *context)
{
	struct v8_namer *namer = context;
	struct v8_function_id id = v8_shared_id(&namer->heap, shared);
	struct v8_function *function =
		id.script ? v8_cache_function(&namer->cache, namer->sample->tid, id, shared) : NULL;

	if (function && !namer->heap.position_flag_bits)
		need_bytecode_positions(namer, function);
	return function;
}

static struct v8_function *function_with_lines(uint64_t shared, void *context)
{
	struct v8_function *function = function_of_code(shared, context);

	if (function)
		need_bytecode_positions(context, function);
	return function;
}

static bool read_optimized(struct v8_namer *namer, struct v8_code *code, uint64_t object)
{
	struct v8_deopt_points points = { &namer->heap, &namer->tables, code, function_with_lines,
					  namer };
	bool is_read = v8_code_read_optimized(&namer->heap, code, object, function_of_code, namer);

	keep_score(namer, &namer->codes, is_read, code->start);
	if (!is_read)
		return false;
	if (v8_deopt_points_open(&points, object)) {
		if (code->tier == TIER_TURBOFAN)
			v8_correct_call_positions(&points);
		else if (!code->positions.count)
			v8_maglev_find_positions(&points);
		v8_place_lazy_exits(&points, object);
	}
	v8_deopt_points_close(&points);
	return true;
}

/* Sparkplug's code does not say whose it is, but the function knows its code. */
static bool read_baseline(struct v8_namer *namer, struct v8_code *code, uint64_t object,
			  struct v8_function *function)
{
	if (!function || v8_baseline_code(&namer->heap, function->address) != object)
		return false;
	code->kind = FRAME_JS;
	code->function = function;
	need_bytecode_positions(namer, function);
	v8_baseline_read_positions(&namer->heap, &namer->tables, function, &code->positions);
	code->is_incomplete = !function->bytecode_positions.count;
	return true;
}

static struct v8_code *find_heap_code(struct v8_namer *namer, uint64_t *object)
{
	uint64_t address = code_address(namer->sample), place = address >> BARREN_SHIFT;
	__typeof__(&namer->barren[0]) barren = &namer->barren[place % BARREN_SLOTS];
	struct v8_code *code;

	if (barren->place == place && is_recent(namer, barren->time))
		return NULL;
	code = v8_code_find(&namer->heap, address, object);
	if (!code) {
		barren->place = place;
		barren->time = namer->sample->time;
	}
	return code;
}

static struct v8_code *read_heap_code(struct v8_namer *namer, struct v8_function *function)
{
	const struct v8_frame *frame = &namer->sample->frame;
	uint64_t object;
	struct v8_code *code = find_heap_code(namer, &object);
	bool is_read;

	if (!code) {
		/* Any other may be in builtins that were mapped a moment ago. */
		if (!namer->has_found_code && function && !frame->bytecode_offset &&
		    !frame->instructions)
			keep_score(namer, &namer->codes, false, namer->sample->pc);
		return NULL;
	}
	namer->has_found_code = true;
	if (code->tier == TIER_SPARKPLUG) {
		is_read = read_baseline(namer, code, object, function);
	} else if (code->tier != TIER_UNKNOWN) {
		is_read = read_optimized(namer, code, object);
	} else if (frame->kind == V8_FRAME_REGEXP) {
		is_read = v8_code_read_regexp(&namer->heap, code, object, frame->object);
	} else {
		/* Perhaps a copy of the interpreter's entry, as --interpreted-frames-native-stack
		 * makes. */
		is_read = frame->kind == V8_FRAME_FUNCTION && frame->bytecode_offset;
	}
	if (is_read && !v8_code_has_changed(&namer->heap, code))
		return code;
	v8_code_free(code);
	return NULL;
}

/* Whether the code at the pc may be what BPF saw there. */
static bool has_same_instructions(struct v8_namer *namer)
{
	const struct v8_sample *sample = namer->sample;
	uint32_t now;

	return sample->frame.instructions &&
	       (memory_read(namer->heap.memory, sample->pc, &now, sizeof(now)) ||
		now == sample->frame.instructions);
}

/* Whether the sampled frame itself says that this is its code. */
static bool vouches_for(const struct v8_sample *sample, const struct v8_function *function,
			const struct v8_code *code)
{
	if (code->kind == FRAME_JS)
		return code->function == function;
	if (code->kind == FRAME_NATIVE)
		return function && sample->frame.bytecode_offset;
	return code->owner && code->owner == sample->frame.object;
}

static struct v8_code *find_code(struct v8_namer *namer, struct v8_function *function)
{
	const struct v8_sample *sample = namer->sample;
	struct v8_code *known = v8_cache_code_at(&namer->cache, code_address(sample)), *code;
	bool is_vouched = known && vouches_for(sample, function, known);

	if (is_vouched && is_recent(namer, known->checked_at))
		return known;
	if (known && v8_code_has_changed(&namer->heap, known)) {
		v8_cache_drop_code(&namer->cache, known);
		known = NULL;
	}
	if (known && is_vouched && !known->is_incomplete) {
		known->has_run = true;
		known->checked_at = sample->time;
		return known;
	}

	/* Without a frame there is no function, but this code ran there before, and is still there.
	 */
	if (known && known->has_run && !is_vouched &&
	    (sample->frame.kind == V8_FRAME_OTHER || sample->frame.kind == V8_FRAME_ENTERING))
		return has_same_instructions(namer) ? known : NULL;

	v8_heap_refresh(&namer->heap);
	if (sample->frame.kind == V8_FRAME_WASM)
		code = v8_wasm_find_code(&namer->wasm, &namer->heap, sample->frame.object,
					 code_address(sample), sample->time);
	else if (!known || is_vouched || sample->frame.kind != V8_FRAME_OTHER)
		code = read_heap_code(namer, function);
	else
		code = NULL;
	if (code && code->kind != FRAME_JS)
		code->owner = sample->frame.object;
	code = code ? v8_cache_add_code(&namer->cache, code) : known;
	if (!code)
		return NULL;
	code->checked_at = sample->time;
	if (code->kind != FRAME_JS && code->kind != FRAME_NATIVE)
		return sample->frame.kind != V8_FRAME_FUNCTION && has_same_instructions(namer)
			       ? code
			       : NULL;
	/* Equal bytes are not enough: similar functions reuse each other's addresses. */
	if (!vouches_for(sample, function, code))
		return NULL;
	code->has_run = true;
	return code;
}

static struct frame function_frame(const struct v8_function *function, uint32_t script_offset,
				   enum tier tier, bool inlined)
{
	struct source_position executing;
	struct frame frame = { .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };

	if (!function)
		return frame;
	executing = v8_function_position(function, script_offset);
	frame = (struct frame){
		.name = function->name,
		.file = function->script->path,
		.function_line = function->defined_at.line,
		.function_column = function->defined_at.column,
		.line = executing.line,
		.kind = FRAME_JS,
		.tier = tier,
		.inlined = inlined,
	};
	if (function->script->map)
		source_map_apply(function->script->map, function->defined_at, executing, &frame);
	return frame;
}

static size_t compiled_frames(const struct v8_code *code, uint64_t address, struct frame *frames,
			      size_t limit)
{
	struct v8_position position = v8_positions_find(&code->positions, address - code->start);
	size_t count = 0;

	/* Before the first position comes the prologue. */
	if (code->positions.count &&
	    address - code->start < (uint64_t)MAX(code->positions.items->code_offset, 0))
		position.script_offset = code->function->start;
	while (position.inlining != V8_NOT_INLINED) {
		const struct v8_inlining *inlining = &code->inlinings.items[position.inlining];

		if (count < limit - 1)
			frames[count++] = function_frame(inlining->function, position.script_offset,
							 code->tier, true);
		else
			frames[count - 1] =
				(struct frame){ .name = NAME_TRUNCATED, .kind = FRAME_MARKER };
		position = inlining->call;
	}
	frames[count++] = function_frame(code->function, position.script_offset, code->tier, false);
	return count;
}

static struct frame interpreted_frame(struct v8_namer *namer, struct v8_function *function)
{
	uint32_t offset = namer->sample->frame.bytecode_offset;
	struct v8_position position;

	if (offset && namer->layout.can_read_code)
		need_bytecode_positions(namer, function);
	if (!v8_bytecode_position(&namer->layout, function, offset, &position))
		return function_frame(function, V8_NO_OFFSET, TIER_UNKNOWN, false);
	return function_frame(function, position.script_offset, TIER_INTERPRETER, false);
}

static bool begin(struct v8_namer *namer, const struct v8_sample *sample)
{
	namer->sample = sample;
	v8_cache_trim(&namer->cache);
	return !is_hopeless(namer->functions);
}

size_t v8_name_generated(struct v8_namer *namer, const struct v8_sample *sample,
			 struct frame *frames, size_t limit)
{
	enum v8_frame_kind kind = sample->frame.kind;
	struct v8_function *function;
	struct v8_code *code = NULL;
	size_t count = 0;

	if (!begin(namer, sample))
		return 0;
	if (kind == V8_FRAME_JS_TO_WASM || kind == V8_FRAME_WASM_TO_JS) {
		*frames =
			(struct frame){ kind == V8_FRAME_JS_TO_WASM ? "js-to-wasm" : "wasm-to-js" };
		return 1;
	}
	function = sampled_function(namer);
	if (v8_namer_ability(namer) == V8_NAMES_EVERYTHING)
		code = find_code(namer, function);
	if (kind != V8_FRAME_FUNCTION)
		function = NULL;

	if (code) {
		code->is_used = true;
		if (code->kind == FRAME_JS) {
			count = compiled_frames(code, code_address(sample), frames, limit);
		} else if (code->kind != FRAME_NATIVE) {
			frames[count++] =
				(struct frame){ code->name, code->file, .kind = code->kind };
		} else if (function) {
			*frames = interpreted_frame(namer, function);
			return 1;
		}
	}
	/* Its code is lost. */
	if (function && !count)
		frames[count++] = function_frame(function, V8_NO_OFFSET, TIER_UNKNOWN, false);
	return count;
}

bool v8_name_function(struct v8_namer *namer, const struct v8_sample *sample,
		      bool may_be_interpreter, struct frame *frame)
{
	struct v8_function *function = begin(namer, sample) ? sampled_function(namer) : NULL;

	if (!function)
		return false;
	*frame = may_be_interpreter ? interpreted_frame(namer, function)
				    : function_frame(function, V8_NO_OFFSET, TIER_UNKNOWN, false);
	return true;
}

void v8_name_deopt(struct v8_namer *namer, const struct v8_sample *sample, struct v8_deopt *deopt)
{
	struct v8_function *function = begin(namer, sample) ? sampled_function(namer) : NULL;
	const struct v8_deopt_exit *exit;
	v8_deopt_exits exits = {};
	struct v8_code *code = NULL;
	uint64_t object;

	*deopt = (struct v8_deopt){ function_frame(function, V8_NO_OFFSET, TIER_UNKNOWN, false),
				    .reason = -1 };
	v8_heap_refresh(&namer->heap);
	/* This code will not run again, so it is not kept. */
	if (function && namer->layout.can_read_code)
		code = v8_code_find(&namer->heap, code_address(sample), &object);
	if (!code)
		return;
	/* To V8 10 the record of its function and inlined calls is dropped at once. */
	v8_code_read_optimized(&namer->heap, code, object, function_of_code, namer);
	v8_deopt_exits_read(&namer->heap, code, object, &exits);
	exit = v8_deopt_exit_before(&exits, sample->pc - code->start);
	if (exit && (!code->function || code->function == function)) {
		uint32_t inlining = exit->position.inlining;
		bool is_inlined = exit->position.inlining != V8_NOT_INLINED;

		if (is_inlined)
			function = inlining < code->inlinings.count
					   ? code->inlinings.items[inlining].function
					   : NULL;
		deopt->function.tier = code->tier;
		deopt->place = function_frame(function, exit->position.script_offset, code->tier,
					      is_inlined);
		deopt->reason = exit->reason;
	}
	vec_free(&exits);
	v8_code_free(code);
}
