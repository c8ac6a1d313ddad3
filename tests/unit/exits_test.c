/* EXITS_OF=FILE checks another binary against objdump than the C library. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit/unit.h"

#include "base/table.h"
#include "sym/exits.h"

#define FIND(machine, exits, ...)                                                                  \
	exits_find_in_code(&(struct function_code){ machine, (const uint8_t[]){ __VA_ARGS__ },     \
						    sizeof((const uint8_t[]){ __VA_ARGS__ }),      \
						    0x1000 },                                      \
			   exits)
#define WORD(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24

static void a_return_inside_an_operand_is_not_one(void **state)
{
	struct exits exits;

	(void)state;
	/* mov $0xc3c3c3c3,%eax; je +1; ret; ret */
	assert_int_equal(
		FIND(CODE_X86_64, &exits, 0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0x74, 1, 0xc3, 0xc3), 0);
	assert_int_equal(exits.count, 2);
	assert_int_equal(exits.addresses[0], 0x1007);
	assert_false(exits.has_tail_call);
}

static void a_tail_call_is_told_from_a_switch(void **state)
{
	struct exits exits;

	(void)state;
	assert_int_equal(FIND(CODE_X86_64, &exits, 0x5d, 0xe9, 0, 1, 0, 0), 0);
	assert_true(exits.has_tail_call);
	assert_int_equal(FIND(CODE_X86_64, &exits, 0x5d, 0xff, 0xe0), 0);
	assert_true(exits.has_tail_call);
	/* add %rdx,%rax; jmp *%rax; jmp *0(,%rax,8); ret */
	assert_int_equal(FIND(CODE_X86_64, &exits, 0x48, 0x01, 0xd0, 0xff, 0xe0, 0xff, 0x24, 0xc5,
			      0, 0, 0, 0, 0xc3),
			 0);
	assert_false(exits.has_tail_call);
}

static void what_may_hold_data_is_refused(void **state)
{
	struct exits exits;

	(void)state;
	/* A jump over one byte, which reads as the start of a longer instruction. */
	assert_int_equal(FIND(CODE_X86_64, &exits, 0xeb, 1, 0xb0, 0x90, 0xc3), -ENOEXEC);
	assert_int_equal(FIND(CODE_X86_64, &exits, 0xc3, 0xb8, 0), -ENOEXEC);
	assert_int_equal(FIND(CODE_X86_64, &exits, 0xc3, 0x06), -ENOEXEC);
}

static void arm64_returns_and_branches(void **state)
{
	struct exits exits;

	(void)state;
	/* cbz x0, +8; ret; bl +256; ret */
	assert_int_equal(FIND(CODE_ARM64, &exits, WORD(0xb4000040), WORD(0xd65f03c0),
			      WORD(0x94000040), WORD(0xd65f03c0)),
			 0);
	assert_int_equal(exits.count, 2);
	assert_int_equal(exits.addresses[1], 0x100c);
	assert_false(exits.has_tail_call);
	assert_int_equal(FIND(CODE_ARM64, &exits, WORD(0xd503201f), WORD(0x17fffff0)), 0);
	assert_true(exits.has_tail_call);
	/* blr x1; ret */
	assert_int_equal(FIND(CODE_ARM64, &exits, WORD(0xd63f0020), WORD(0xd65f03c0)), 0);
	assert_false(exits.has_tail_call);
}

struct comparison {
	struct binary *binary;
	struct table returns;
	size_t functions, decoded, plain;
};

static void read_returns(const char *path, struct table *returns)
{
	char *command, line[256];
	FILE *objdump;

	assert_true(
		asprintf(
			&command,
			"objdump -d --no-show-raw-insn '%s' | grep -E '^ *[0-9a-f]+:\\s+(repz |bnd )?retq?( |$)'",
			path) > 0);
	objdump = popen(command, "r"); /* NOLINT(cert-env33-c) */
	assert_non_null(objdump);
	while (fgets(line, sizeof(line), objdump))
		assert_non_null(table_get(returns, &(uint64_t){ strtoull(line, NULL, 16) }));
	assert_int_equal(pclose(objdump), 0);
	free(command);
}

static int compare_function(const struct symbol *symbol, void *context)
{
	struct comparison *comparison = context;
	struct exits exits;
	size_t seen = 0;

	comparison->functions += symbol->is_function;
	if (!symbol->is_function || exits_find(comparison->binary, symbol, &exits))
		return 0;
	comparison->decoded++;
	comparison->plain += exits.count && !exits.has_tail_call;
	for (uint64_t address = symbol->address; address < symbol->address + symbol->size;
	     address++)
		if (table_find(&comparison->returns, &address))
			assert_int_equal(seen < exits.count ? exits.addresses[seen++] : 0, address);
	assert_int_equal(seen, exits.count);
	return 0;
}

static void every_return_is_objdumps(void **state)
{
	struct comparison comparison = { .returns = SET_OF(uint64_t) };
	const char *path = getenv("EXITS_OF");
	Dl_info libc;

	(void)state;
	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
	path = path ?: libc.dli_fname;
	read_returns(path, &comparison.returns);
	assert_int_equal(binary_open(open(path, O_RDONLY | O_CLOEXEC), &comparison.binary), 0);
	assert_int_equal(binary_for_each_symbol(comparison.binary, SYMBOLS_ALL, compare_function,
						&comparison),
			 0);
	print_message("%zu functions, %zu decoded, %zu end only in returns\n", comparison.functions,
		      comparison.decoded, comparison.plain);
	assert_true(comparison.decoded > comparison.functions * 8 / 10);
	binary_release(comparison.binary);
	table_free(&comparison.returns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_return_inside_an_operand_is_not_one),
		cmocka_unit_test(a_tail_call_is_told_from_a_switch),
		cmocka_unit_test(what_may_hold_data_is_refused),
		cmocka_unit_test(arm64_returns_and_branches),
		cmocka_unit_test(every_return_is_objdumps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
