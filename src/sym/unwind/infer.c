/*
 * The code is read once from start to end. Where it does not fall through, the frame is the one
 * that an earlier branch to that place had; else a function starts there, or it is a case of the
 * last switch. A first pass finds the functions that have no symbol, by who calls them.
 */
#include "sym/unwind/infer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

/* Branches whose targets lie ahead, each in the place that its target picks. */
#define PENDING_BRANCHES 8192
#define MAX_BRANCH_DISTANCE (128 * KIB)
/* V8's builtins start on such a boundary, after traps. */
#define PADDED_ALIGNMENT 32

struct branch {
	uint32_t target;
	struct frame_shape shape;
};

struct sweep {
	const struct machine *machine;
	const struct bare_code *code;
	uint8_t *is_called; /* a bit for each byte */
	struct branch *branches;
	size_t at, next_function;
	size_t furthest_target; /* of this function's branches */
	struct frame_shape shape;
	struct frame_shape body; /* for code that nothing is known to lead to */
	bool has_switch;
	enum flow last_flow;
};

static void find_next_function(struct sweep *sweep, size_t from)
{
	const struct bare_code *code = sweep->code;

	sweep->next_function =
		code->next_function(code->context, code->address + from) - code->address;
}

/* Data among the code can put the decoder out of step; the next symbol puts it right. */
static struct instruction advance(struct sweep *sweep)
{
	struct instruction instruction =
		sweep->machine->follow(sweep->code->bytes + sweep->at, &sweep->shape);

	if (sweep->next_function <= sweep->at)
		find_next_function(sweep, sweep->at + 1);
	sweep->at = MIN(sweep->at + instruction.length, sweep->next_function);
	return instruction;
}

static void find_called(struct sweep *sweep)
{
	for (sweep->at = sweep->next_function = 0; sweep->at < sweep->code->size;) {
		size_t start = sweep->at;
		struct instruction instruction = advance(sweep);
		size_t target = start + instruction.target;

		if ((instruction.flow == FLOW_CALL || instruction.flow == FLOW_ADDRESS) &&
		    instruction.target && target < sweep->code->size)
			sweep->is_called[target / 8] |= 1 << target % 8;
	}
}

static struct unwind_rule rule_of(const struct frame_shape *shape)
{
	struct unwind_rule rule = { .is_inferred = true };

	if (shape->is_outermost) {
		rule.kind = UNWIND_OUTERMOST;
	} else if (shape->fp_depth || shape->sp_depth != DEPTH_UNKNOWN) {
		rule.kind = shape->fp_depth ? UNWIND_FP : UNWIND_SP;
		rule.offset = shape->fp_depth ?: shape->sp_depth;
		rule.fp_slot = shape->fp_slot;
		rule.return_slot = shape->return_slot;
	}
	return rule;
}

static void start_function(struct sweep *sweep)
{
	sweep->shape = sweep->body = sweep->machine->at_entry;
	sweep->has_switch = false;
	sweep->furthest_target = 0;
}

static bool falls_through(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_ADDRESS;
}

/* Its first instruction may only mark it as a target of indirect calls, as endbr64 and bti do. */
static bool looks_like_a_prologue(const struct sweep *sweep)
{
	struct frame_shape shape = sweep->machine->at_entry;
	struct instruction first = sweep->machine->follow(sweep->code->bytes + sweep->at, &shape);

	if (first.flow == FLOW_NEXT && sweep->at + first.length < sweep->code->size)
		sweep->machine->follow(sweep->code->bytes + sweep->at + first.length, &shape);
	return shape.sp_depth > sweep->machine->at_entry.sp_depth;
}

/* Of a place that no branch leads to. */
static bool seems_to_start_function(const struct sweep *sweep)
{
	size_t at = sweep->at;

	if (sweep->code->has_all_symbols)
		return false;
	if (sweep->is_called[at / 8] >> at % 8 & 1)
		return true;
	if (sweep->last_flow == FLOW_TRAP)
		return (sweep->code->address + at) % PADDED_ALIGNMENT == 0;
	if (sweep->last_flow == FLOW_CALL ||
	    (sweep->last_flow == FLOW_PADDING && sweep->shape.fp_depth))
		return false;
	return sweep->furthest_target < at && (!sweep->has_switch || looks_like_a_prologue(sweep));
}

/* After a call too, as that may be one that never returns. */
static void choose_shape(struct sweep *sweep)
{
	const struct branch *branch = &sweep->branches[sweep->at % PENDING_BRANCHES];
	bool has_symbol = sweep->at == sweep->next_function || !sweep->at;

	if (!has_symbol && falls_through(sweep->last_flow))
		return;
	if (!has_symbol && branch->target == sweep->at)
		sweep->shape = branch->shape;
	else if (has_symbol || seems_to_start_function(sweep))
		start_function(sweep);
	else if (sweep->last_flow != FLOW_CALL && sweep->last_flow != FLOW_PADDING)
		sweep->shape = sweep->body;
}

static void note_flow(struct sweep *sweep, size_t start, const struct instruction *instruction)
{
	enum flow flow = instruction->flow;
	size_t target = start + instruction->target;
	bool may_be_tail_call =
		flow == FLOW_JUMP && sweep->shape.sp_depth == sweep->machine->at_entry.sp_depth;
	bool branches = flow == FLOW_BRANCH || flow == FLOW_JUMP;

	if (branches && target > start &&
	    target < MIN(start + MAX_BRANCH_DISTANCE, sweep->code->size)) {
		sweep->branches[target % PENDING_BRANCHES] =
			(struct branch){ target, sweep->shape };
		if (!may_be_tail_call)
			sweep->furthest_target = MAX(sweep->furthest_target, target);
	}
	if (flow == FLOW_SWITCH ||
	    (!sweep->has_switch && !may_be_tail_call && (branches || flow == FLOW_CALL)))
		sweep->body = sweep->shape;
	sweep->has_switch |= flow == FLOW_SWITCH;
	if (flow != FLOW_PADDING || !falls_through(sweep->last_flow))
		sweep->last_flow = flow;
}

static void add_rows(struct sweep *sweep, struct rows *rows)
{
	for (sweep->at = sweep->next_function = 0; sweep->at < sweep->code->size;) {
		size_t start = sweep->at;
		struct instruction instruction;
		struct unwind_rule rule;

		choose_shape(sweep);
		rule = rule_of(&sweep->shape);
		instruction = advance(sweep);
		if (instruction.flow == FLOW_SIGRETURN)
			rule = (struct unwind_rule){ .kind = UNWIND_SIGNAL };
		rows_add(rows, sweep->code->address + start, rule);
		note_flow(sweep, start, &instruction);
	}
}

int infer_rows(const struct machine *machine, const struct bare_code *code, struct rows *rows)
{
	struct sweep sweep = {
		.machine = machine,
		.code = code,
		.is_called = calloc(code->size / 8 + 1, 1),
		.branches = calloc(MIN(code->size, PENDING_BRANCHES) + 1, sizeof(struct branch)),
	};
	int err = sweep.is_called && sweep.branches ? 0 : -ENOMEM;

	if (!err && !code->has_all_symbols)
		find_called(&sweep);
	if (!err)
		add_rows(&sweep, rows);
	free(sweep.is_called);
	free(sweep.branches);
	return err;
}
