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

#define START 0x1000
#define CODE(machine, ...)                                                                         \
	(&(struct function_code){ machine, (const uint8_t[]){ __VA_ARGS__ },                       \
				  sizeof((const uint8_t[]){ __VA_ARGS__ }), START })
#define X86(...) CODE(CODE_X86_64, __VA_ARGS__)
#define ARM64(...) CODE(CODE_ARM64, __VA_ARGS__)
#define WORD(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define ENDBR64 0xf3, 0x0f, 0x1e, 0xfa

/* As "return@7 jump@8>300", in offsets; or "refused". */
static const char *exits_of(const struct function_code *code)
{
	static const char *const kinds[] = { "return",	"restart",  "jump",
					     "pointer", "computed", "unprobeable" };
	static char text[256];
	struct exits exits;
	int length = 0;

	if (exits_find_in_code(code, &exits))
		return "refused";
	text[0] = '\0';
	for (const struct exit *exit = exits.all; exit < exits.all + exits.count; exit++) {
		length += sprintf(text + length, "%s%s@%d", length ? " " : "", kinds[exit->kind],
				  (int)(exit->address - START));
		if (exit->kind == EXIT_JUMP || exit->kind == EXIT_POINTER_JUMP)
			length += sprintf(text + length, ">%d", (int)(exit->target - START));
	}
	return text;
}

static int entry_of(const struct function_code *code)
{
	uint64_t address;

	return entry_find_in_code(code, &address) ?: (int)(address - START);
}

static void a_return_inside_an_operand_is_not_one(void **state)
{
	(void)state;
	/* mov $0xc3c3c3c3,%eax; je +1; ret; ret */
	assert_string_equal(exits_of(X86(0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0x74, 1, 0xc3, 0xc3)),
			    "return@7 return@8");
}

static void a_tail_call_is_told_from_a_switch(void **state)
{
	(void)state;
	assert_string_equal(exits_of(X86(0x5d, 0xe9, 0, 1, 0, 0)), "jump@1>262");
	assert_string_equal(exits_of(X86(0x5d, 0xff, 0xe0)), "computed@1");
	assert_string_equal(exits_of(X86(0xff, 0x25, 100, 0, 0, 0)), "pointer@0>106");
	/* add %rdx,%rax; jmp *%rax; jmp *0(,%rax,8); ret */
	assert_string_equal(
		exits_of(X86(0x48, 0x01, 0xd0, 0xff, 0xe0, 0xff, 0x24, 0xc5, 0, 0, 0, 0, 0xc3)),
		"return@12");
	/* dec %edi; jg to the start; a hinted jne away; ret */
	assert_string_equal(exits_of(X86(0xff, 0xcf, 0x7f, 0xfc, 0x3e, 0x75, 50, 0xc3)),
			    "restart@2 unprobeable@4 return@7");
}

static void what_may_hold_data_is_never_probed(void **state)
{
	(void)state;
	/* A jump over one byte, which reads as the start of a longer instruction. */
	assert_string_equal(exits_of(X86(0xeb, 1, 0xb0, 0x90, 0xc3)), "refused");
	assert_string_equal(exits_of(X86(0xc3, 0xb8, 0)), "refused");
	assert_string_equal(exits_of(X86(0xc3, 0x06)), "refused");
	/* lea table(%rip),%rax; call *%rsi; ret; and a table that reads as two returns. */
	assert_string_equal(
		exits_of(X86(0x48, 0x8d, 0x05, 3, 0, 0, 0, 0xff, 0xd6, 0xc3, 0xc3, 0xc3)),
		"refused");
	/* Nothing leads past the first return. */
	assert_string_equal(exits_of(X86(0xc3, 0xc3)), "return@0");
	/* XOP's vprotd $0xc3,%xmm0,%xmm0 */
	assert_string_equal(exits_of(X86(0x8f, 0xe8, 0x78, 0xc2, 0xc0, 0xc3, 0x90, 0xc3)),
			    "refused");
	/* ldr w0, +8; ret; and a literal that reads as a return. */
	assert_string_equal(exits_of(ARM64(WORD(0x18000040), WORD(0xd65f03c0), WORD(0xd65f03c0))),
			    "refused");
}

static void the_entry_is_an_instruction_that_the_kernel_runs_rightly(void **state)
{
	(void)state;
	assert_int_equal(entry_of(X86(0x55, 0xc3)), 0);
	assert_int_equal(entry_of(X86(ENDBR64, 0x41, 0x57, 0xc3)), 4);
	assert_int_equal(entry_of(X86(ENDBR64, 0xc3)), 0);
	/* vzeroupper; vpbroadcastb %esi,%ymm16; lock incl (%rdi); ret */
	assert_int_equal(entry_of(X86(0xc5, 0xf8, 0x77, 0x62, 0xe2, 0x7d, 0x28, 0x7a, 0xc6, 0xf0,
				      0xff, 0x07, 0xc3)),
			 12);
	assert_int_equal(entry_of(X86(0x3e, 0xff, 0xe0, 0xc3)), -ENOEXEC);
	assert_int_equal(entry_of(X86(0xcc)), -ENOEXEC);
}

static void arm64_returns_and_branches(void **state)
{
	(void)state;
	/* cbz x0, +8; ret; bl +256; ret */
	assert_string_equal(exits_of(ARM64(WORD(0xb4000040), WORD(0xd65f03c0), WORD(0x94000040),
					   WORD(0xd65f03c0))),
			    "return@4 return@12");
	assert_string_equal(exits_of(ARM64(WORD(0xd503201f), WORD(0x17fffff0))), "jump@4>-60");
	/* blr x1; br x2; retaa */
	assert_string_equal(exits_of(ARM64(WORD(0xd63f0020), WORD(0xd61f0040), WORD(0xd65f0bff))),
			    "computed@4 unprobeable@8");
}

static void a_stub_gives_its_pointer(void **state)
{
	(void)state;
	assert_int_equal(stub_pointer_in_code(X86(ENDBR64, 0xf2, 0xff, 0x25, 0x10, 0, 0, 0)),
			 START + 11 + 0x10);
	assert_int_equal(stub_pointer_in_code(X86(0x55, 0xc3)), 0);
	/* adrp x16, +0x1f000; ldr x17, [x16, #4088] */
	assert_int_equal(stub_pointer_in_code(ARM64(WORD(0xf00000f0), WORD(0xf947fe11))),
			 START + 0x1f000 + 4088);
}

struct comparison {
	struct binary *binary;
	struct table returns, jumps;
	size_t functions, decoded, all_returns, found_returns;
};

/* A jump's line goes on to name its target, which may hold any letters. */
static bool is_return_line(char *line)
{
	line[strcspn(line, "<")] = '\0';
	return strstr(line, "ret");
}

static void read_addresses(const char *path, struct comparison *comparison)
{
	char *command, line[256];
	FILE *objdump;

	assert_true(
		asprintf(
			&command,
			"objdump -d --no-show-raw-insn '%s' | cut -c-100 | grep -E '^ *[0-9a-f]+:\\s+(repz |bnd )?(retq?|j[a-z]+|loop[a-z]*|br?|b\\.[a-z]+|[ct]bn?z)(\\s|$)'",
			path) > 0);
	objdump = popen(command, "r"); /* NOLINT(cert-env33-c) */
	assert_non_null(objdump);
	while (fgets(line, sizeof(line), objdump))
		assert_non_null(
			table_get(is_return_line(line) ? &comparison->returns : &comparison->jumps,
				  &(uint64_t){ strtoull(line, NULL, 16) }));
	assert_int_equal(pclose(objdump), 0);
	free(command);
}

static int compare_function(const struct symbol *symbol, void *context)
{
	struct comparison *comparison = context;
	struct exits exits;

	comparison->functions += symbol->is_function;
	if (!symbol->is_function || exits_find(comparison->binary, symbol, &exits))
		return 0;
	comparison->decoded++;
	for (uint64_t at = symbol->address; at < symbol->address + symbol->size; at++)
		comparison->all_returns += table_find(&comparison->returns, &at) != NULL;
	for (const struct exit *exit = exits.all; exit < exits.all + exits.count; exit++) {
		bool is_return = exit->kind == EXIT_RETURN;

		comparison->found_returns += is_return;
		if (exit->kind != EXIT_UNPROBEABLE)
			assert_non_null(
				table_find(is_return ? &comparison->returns : &comparison->jumps,
					   &exit->address));
	}
	return 0;
}

static void every_exit_is_objdumps(void **state)
{
	struct comparison comparison = { .returns = SET_OF(uint64_t), .jumps = SET_OF(uint64_t) };
	const char *path = getenv("EXITS_OF");
	Dl_info libc;

	(void)state;
	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
	path = path ?: libc.dli_fname;
	read_addresses(path, &comparison);
	assert_int_equal(binary_open(open(path, O_RDONLY | O_CLOEXEC), &comparison.binary), 0);
	assert_int_equal(binary_for_each_symbol(comparison.binary, SYMBOLS_ALL, compare_function,
						&comparison),
			 0);
	print_message("%zu functions, %zu decoded, %zu of their %zu returns found\n",
		      comparison.functions, comparison.decoded, comparison.found_returns,
		      comparison.all_returns);
	assert_true(comparison.decoded > comparison.functions * 8 / 10);
	/* A return that nothing leads to is left alone. */
	assert_true(comparison.found_returns >= comparison.all_returns * 99 / 100);
	binary_release(comparison.binary);
	table_free(&comparison.returns);
	table_free(&comparison.jumps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_return_inside_an_operand_is_not_one),
		cmocka_unit_test(a_tail_call_is_told_from_a_switch),
		cmocka_unit_test(what_may_hold_data_is_never_probed),
		cmocka_unit_test(the_entry_is_an_instruction_that_the_kernel_runs_rightly),
		cmocka_unit_test(a_stub_gives_its_pointer),
		cmocka_unit_test(arm64_returns_and_branches),
		cmocka_unit_test(every_exit_is_objdumps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
