/* Unwind tables of this machine's libraries, against libdw's reading of the same .eh_frame. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

#include "unit.h"

#include "base/macros.h"
#include "sym/unwind/eh_frame.h"
#include "sym/unwind/infer.h"
#include "sym/unwind/table.h"

typedef VEC(struct unwind_chunk) chunks;

static int keep_chunk(const struct unwind_chunk *chunk, void *table)
{
	assert_true(vec_push((chunks *)table, *chunk));
	return 0;
}

static struct unwind_rule rule_at(const chunks *table, uint64_t address)
{
	const struct unwind_chunk *chunk = NULL;
	uint32_t row = 0;

	vec_for_each(each, table)
		if (each->start <= address)
			chunk = each;
	if (!chunk)
		return (struct unwind_rule){ 0 };
	while (row + 1 < chunk->row_count &&
	       chunk->start + (chunk->rows[row + 1] >> UNWIND_RULE_BITS) <= address)
		row++;
	return unwind_chunk_rule(chunk, chunk->rows[row]);
}

static struct binary *open_library_of(void *function)
{
	struct binary *binary;
	Dl_info library;

	assert_true(dladdr(function, &library));
	assert_int_equal(binary_open(open(library.dli_fname, O_RDONLY), &binary), 0);
	return binary;
}

/* In words from the CFA, or 0 where the register is not saved there. */
static int libdw_slot(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, reg, storage, &ops, &count), 0);
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return 0;
	return (int64_t)ops[1].number / 8;
}

static bool check_against_libdw(Dwarf_Frame *frame, struct unwind_rule rule)
{
	const struct machine *machine = THIS_MACHINE;
	bool is_signal;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op *cfa;
	size_t count;

	assert_int_equal(is_signal, rule.kind == UNWIND_SIGNAL);
	if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 ||
	    (rule.kind != UNWIND_SP && rule.kind != UNWIND_FP))
		return false;
	assert_int_equal(cfa->number,
			 rule.kind == UNWIND_SP ? machine->sp_register : machine->fp_register);
	assert_int_equal(cfa->number2, rule.offset * 8L);
	assert_int_equal(libdw_slot(frame, machine->fp_register), rule.fp_slot);
	assert_int_equal(libdw_slot(frame, return_register), rule.return_slot);
	return true;
}

static void rules_are_those_of_libdw(void **state)
{
	struct binary *binary = open_library_of(gnu_get_libc_version);
	Elf *elf = elf_begin(binary_fd(binary), ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	size_t size, described = 0, checked = 0;
	chunks table = { 0 };
	Dwarf_Frame *frame;
	uint64_t start;

	(void)state;
	assert_int_equal(unwind_table_build(binary, keep_chunk, &table), 0);
	assert_int_equal(binary_read_section(binary, ".text", NULL, &size, &start), 0);
	for (uint64_t address = start; address < start + size; address += 37) {
		if (dwarf_cfi_addrframe(cfi, address, &frame))
			continue;
		described++;
		checked += check_against_libdw(frame, rule_at(&table, address));
		free(frame);
	}
	assert_true(described > 10000);
	assert_true(checked > described * 0.99);
	vec_free(&table);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	binary_release(binary);
}

static uint64_t next_function(void *binary, uint64_t address)
{
	return binary_next_function(binary, address);
}

/* A function that keeps a frame pointer can be unwound by either register. */
static bool finds_same_caller(struct unwind_rule inferred, struct unwind_rule known)
{
	return (inferred.kind == known.kind && inferred.offset == known.offset) ||
	       (inferred.kind == UNWIND_FP && known.kind == UNWIND_SP && known.fp_slot &&
		inferred.fp_slot == known.fp_slot);
}

static void inferred_rules_agree_with_the_compiler(void **state)
{
	struct binary *binary = open_library_of(dwarf_next_cfi);
	struct bare_code code = { .next_function = next_function, .context = binary };
	chunks known = { 0 }, inferred = { 0 };
	struct rows rows = { .sink = keep_chunk, .context = &inferred };
	size_t total = 0, same = 0;
	uint8_t *bytes;

	(void)state;
	assert_int_equal(binary_read_section(binary, ".text", NULL, &code.size, &code.address), 0);
	code.bytes = bytes = calloc(code.size + INSTRUCTION_LOOKAHEAD, 1);
	assert_int_equal(binary_read(binary, code.address, bytes, code.size), 0);
	assert_int_equal(infer_rows(THIS_MACHINE, &code, &rows), 0);
	assert_int_equal(rows_finish(&rows), 0);
	assert_int_equal(unwind_table_build(binary, keep_chunk, &known), 0);
	for (size_t at = 0; at < code.size; at += 13, total++)
		same += finds_same_caller(rule_at(&inferred, code.address + at),
					  rule_at(&known, code.address + at));
	print_message("%zu of %zu addresses agree\n", same, total);
	assert_true(same > total * 0.95);
	free(bytes);
	vec_free(&known);
	vec_free(&inferred);
	binary_release(binary);
}

static void check_rows(uint64_t stride, uint32_t distinct_rules)
{
	chunks table = { 0 };
	struct rows rows = { .sink = keep_chunk, .context = &table };

	for (uint32_t i = 1; i < 3000; i++)
		rows_add(&rows, i * stride,
			 (struct unwind_rule){ UNWIND_SP, .offset = i % distinct_rules });
	assert_int_equal(rows_finish(&rows), 0);
	for (uint32_t i = 1; i < 3000; i++)
		assert_int_equal(rule_at(&table, i * stride).offset, i % distinct_rules);
	vec_free(&table);
}

static void rows_survive_each_way_that_a_chunk_fills(void **state)
{
	(void)state;
	check_rows(1, 2);
	check_rows(1, 300);
	check_rows(700000, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_are_those_of_libdw),
		cmocka_unit_test(inferred_rules_agree_with_the_compiler),
		cmocka_unit_test(rows_survive_each_way_that_a_chunk_fills),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
