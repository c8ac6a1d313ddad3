#include "sym/unwind/cfi.h"

#include <dwarf.h>

#define MAX_REMEMBERED_STATES 8
#define NUMBERED_REGISTERS 16

enum place_kind {
	PLACE_UNCHANGED,
	PLACE_SLOT, /* `offset` bytes from the CFA */
	PLACE_AT_FP,
	PLACE_UNDEFINED,
	PLACE_OTHER,
};

/* Where the caller's value of a register is. */
struct place {
	enum place_kind kind;
	int64_t offset;
};

enum cfa_kind {
	CFA_OTHER,
	CFA_REGISTER, /* register + offset */
	CFA_SAVED,    /* *(register + offset) + addend */
	CFA_PLT,
};

struct state {
	enum cfa_kind cfa_kind;
	uint64_t cfa_register, cfa_addend;
	int64_t cfa_offset;
	struct place fp, return_address;
};

struct program {
	const struct machine *machine;
	const struct cfi_function *function;
	struct cursor code;
	struct state state, initial, remembered[MAX_REMEMBERED_STATES];
	int remembered_count;
};

/* Wraps instead of overflowing: the file chooses both numbers. */
static int64_t scaled(const struct program *program, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)program->function->data_alignment);
}

static void set_place(struct program *program, uint64_t reg, enum place_kind kind, int64_t offset)
{
	if (reg == program->machine->fp_register)
		program->state.fp = (struct place){ kind, offset };
	else if (reg == program->function->return_register)
		program->state.return_address = (struct place){ kind, offset };
}

static void restore_place(struct program *program, uint64_t reg)
{
	if (reg == program->machine->fp_register)
		program->state.fp = program->initial.fp;
	else if (reg == program->function->return_register)
		program->state.return_address = program->initial.return_address;
}

static struct cursor take_expression(struct program *program)
{
	return cursor_take(&program->code, cursor_unsigned(&program->code));
}

/* Knows the expressions of linkers' PLTs, of GCC's realigned stacks and of OpenSSL's assembly. */
static void set_cfa_expression(struct state *state, struct cursor expression)
{
	state->cfa_kind = CFA_OTHER;
	state->cfa_register = (uint8_t)(cursor_byte(&expression) - DW_OP_breg0);
	state->cfa_offset = cursor_signed(&expression);
	if (cursor_skip(&expression, DW_OP_breg16)) {
		if (cursor_skip(&expression, 0) && cursor_skip(&expression, DW_OP_lit15) &&
		    cursor_skip(&expression, DW_OP_and) && cursor_skip(&expression, DW_OP_lit11))
			state->cfa_kind = CFA_PLT;
		return;
	}
	if (!cursor_skip(&expression, DW_OP_deref))
		return;
	state->cfa_addend =
		cursor_skip(&expression, DW_OP_plus_uconst) ? cursor_unsigned(&expression) : 0;
	if (expression.at == expression.end && !expression.failed)
		state->cfa_kind = CFA_SAVED;
}

static void set_place_expression(struct program *program, uint64_t reg)
{
	struct cursor expression = take_expression(program);
	bool is_at_fp = cursor_skip(&expression, DW_OP_breg0 + program->machine->fp_register) &&
			cursor_skip(&expression, 0) && expression.at == expression.end;

	set_place(program, reg, is_at_fp ? PLACE_AT_FP : PLACE_OTHER, 0);
}

/* The instructions whose first operand is the register that they describe. */
static bool describe_register(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	uint64_t reg = cursor_unsigned(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_place(program, reg, PLACE_SLOT,
			  scaled(program, cursor_leb128(code, opcode != DW_CFA_offset_extended)));
		return true;
	case DW_CFA_restore_extended:
		restore_place(program, reg);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_place(program, reg,
			  opcode == DW_CFA_undefined ? PLACE_UNDEFINED : PLACE_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_unsigned(code);
		set_place(program, reg, PLACE_OTHER, 0);
		return true;
	case DW_CFA_expression:
		set_place_expression(program, reg);
		return true;
	case DW_CFA_val_expression:
		take_expression(program);
		set_place(program, reg, PLACE_OTHER, 0);
		return true;
	default:
		return false;
	}
}

static bool change_state(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	struct state *state = &program->state;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every return address */
		return true;
	case DW_CFA_GNU_args_size:
		cursor_unsigned(code);
		return true;
	case DW_CFA_offset ... DW_CFA_offset + 0x3f:
		set_place(program, opcode & 0x3f, PLACE_SLOT,
			  scaled(program, cursor_unsigned(code)));
		return true;
	case DW_CFA_restore ... DW_CFA_restore + 0x3f:
		restore_place(program, opcode & 0x3f);
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		state->cfa_kind = CFA_REGISTER;
		state->cfa_register = cursor_unsigned(code);
		if (opcode == DW_CFA_def_cfa_register)
			return true;
		/* fall through */
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset
					    ? (int64_t)cursor_unsigned(code)
					    : scaled(program, cursor_signed(code));
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(state, take_expression(program));
		return true;
	case DW_CFA_remember_state:
		if (program->remembered_count == MAX_REMEMBERED_STATES)
			return false;
		program->remembered[program->remembered_count++] = *state;
		return true;
	case DW_CFA_restore_state:
		if (!program->remembered_count)
			return false;
		*state = program->remembered[--program->remembered_count];
		return true;
	default:
		return describe_register(program, opcode);
	}
}

/* Runs to the next change of address and returns its size: 0 at the end, or on a failure. */
static uint64_t run_row(struct program *program)
{
	struct cursor *code = &program->code;
	uint64_t distance = 0;

	while (!distance && code->at < code->end && !code->failed) {
		uint8_t opcode = cursor_byte(code);

		if (opcode >> 6 == DW_CFA_advance_loc >> 6)
			distance = opcode & 0x3f;
		else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4)
			distance = cursor_fixed(code, 1 << (opcode - DW_CFA_advance_loc1));
		else if (!change_state(program, opcode))
			code->failed = true;
	}
	return code->failed ? 0 : distance * program->function->code_alignment;
}

static enum unwind_kind kind_of(const struct machine *machine, const struct state *state,
				uint8_t *extra)
{
	bool on_sp = state->cfa_register == machine->sp_register;
	bool on_fp = state->cfa_register == machine->fp_register;

	if (state->cfa_kind == CFA_PLT)
		return UNWIND_PLT;
	if (state->cfa_kind == CFA_REGISTER && (on_sp || on_fp))
		return on_sp ? UNWIND_SP : UNWIND_FP;
	if (state->cfa_kind == CFA_REGISTER && state->cfa_register < NUMBERED_REGISTERS) {
		*extra = state->cfa_register;
		return UNWIND_REGISTER;
	}
	if (state->cfa_kind != CFA_SAVED || state->cfa_addend % 8 ||
	    state->cfa_addend / 8 > UINT8_MAX)
		return UNWIND_UNKNOWN;
	*extra = state->cfa_addend / 8;
	if (on_fp && state->fp.kind == PLACE_AT_FP)
		return UNWIND_REALIGNED;
	return on_sp ? UNWIND_SAVED_SP : UNWIND_UNKNOWN;
}

static struct unwind_rule rule_of(const struct program *program)
{
	const struct state *state = &program->state;
	enum place_kind return_kind = state->return_address.kind;
	struct unwind_rule rule = { 0 }, unknown = { 0 };

	if (program->code.failed)
		return unknown;
	if (return_kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	rule.kind = kind_of(program->machine, state, &rule.extra);
	if (rule.kind == UNWIND_UNKNOWN ||
	    (return_kind != PLACE_SLOT && return_kind != PLACE_UNCHANGED) ||
	    !rule_words(state->cfa_offset, &rule.offset) ||
	    !rule_words(state->fp.offset, &rule.fp_slot) ||
	    !rule_words(state->return_address.offset, &rule.return_slot))
		return unknown;
	return rule;
}

void cfi_add_rows(const struct machine *machine, const struct cfi_function *function,
		  struct rows *rows)
{
	uint64_t address = function->start, distance;
	struct program program;

	if (function->is_signal_frame) {
		rows_add(rows, address, (struct unwind_rule){ .kind = UNWIND_SIGNAL });
		return;
	}
	/* Not by an initialiser: clearing `remembered` would double the time of a small function.
	 */
	program.machine = machine;
	program.function = function;
	program.code = function->initial_instructions;
	program.state = program.initial = (struct state){ 0 };
	program.remembered_count = 0;
	run_row(&program);
	program.initial = program.state;
	if (!program.code.failed)
		program.code = function->instructions;
	for (;; address += distance) {
		distance = run_row(&program);
		rows_add(rows, address, rule_of(&program));
		if (!distance || distance >= function->end - address)
			return;
	}
}
