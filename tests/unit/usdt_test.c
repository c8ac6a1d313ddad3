#include <string.h>

#include "unit/unit.h"

#include "events/calls/usdt_request.h"
#include "sym/usdt.h"

#define NONE USDT_NO_REGISTER

/* Words of the kernel's struct pt_regs. */
enum {
	R12 = 3,
	RBP,
	RBX,
	R8 = 9,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	RSP = 19
};

struct example {
	const char *text;
	struct usdt_argument argument;
};

static uint64_t find_variable(const char *name, void *context)
{
	(void)context;
	return strcmp(name, "table") ? 0 : 0x5000;
}

static void check(int machine, const struct example *example)
{
	struct usdt_syntax syntax = { machine, find_variable };
	struct usdt_spec spec;

	usdt_parse_spec(example->text, &syntax, &spec);
	if (memcmp(spec.arguments, &example->argument, sizeof(example->argument)) != 0)
		assert_string_equal(example->text, "read as expected");
	assert_int_equal(spec.count, 1);
}

static void x86_operands(void **state)
{
	static const struct example examples[] = {
		{ "-4@%esi", { 0, USDT_REGISTER, RSI, NONE, 0, 4, true } },
		{ "%rdi", { 0, USDT_REGISTER, RDI, NONE, 0, 8 } },
		{ "1@%r8b", { 0, USDT_REGISTER, R8, NONE, 0, 1 } },
		{ "1@%ch", { 8, USDT_REGISTER, RCX, NONE, 0, 1 } },
		{ "-2@$-5", { -5, USDT_CONSTANT, NONE, NONE, 0, 2, true } },
		{ "8@-24(%rbp)", { -24, USDT_MEMORY, RBP, NONE, 0, 8 } },
		{ "8@(%rsp)", { 0, USDT_MEMORY, RSP, NONE, 0, 8 } },
		{ "4@16(%r12,%rdx,4)", { 16, USDT_MEMORY, R12, RDX, 2, 4 } },
		{ "8@0x10(,%rax,8)", { 16, USDT_MEMORY, NONE, RAX, 3, 8 } },
		{ "4@8+table(%rip)", { 0x5008, USDT_MEMORY, NONE, NONE, 0, 4 } },
		{ "4@table-8(%rip)", { 0x4ff8, USDT_MEMORY, NONE, NONE, 0, 4 } },
		{ "4@other(%rip)" },
		{ "8f@%xmm0" },
		{ "8@%fs:40" },
		{ "3@%rax" },
		{ "8@(%rax,%rbx,3)" },
	};

	(void)state;
	array_for_each(example, examples)
		check(USDT_X86_64, example);
}

static void arm64_operands(void **state)
{
	static const struct example examples[] = {
		{ "-4@x19", { 0, USDT_REGISTER, 19, NONE, 0, 4, true } },
		{ "8@%x0", { 0, USDT_REGISTER, 0, NONE, 0, 8 } },
		{ "4@5", { 5, USDT_CONSTANT, NONE, NONE, 0, 4 } },
		{ "8@xzr", { 0, USDT_CONSTANT, NONE, NONE, 0, 8 } },
		{ "-4@[sp, 12]", { 12, USDT_MEMORY, 31, NONE, 0, 4, true } },
		{ "8@[x29, #-16]", { -16, USDT_MEMORY, 29, NONE, 0, 8 } },
		{ "8@[x1, x2, lsl 3]", { 0, USDT_MEMORY, 1, 2, 3, 8 } },
		{ "8@[x1, #:lo12:table]" },
		{ "8@x31" },
	};

	(void)state;
	array_for_each(example, examples)
		check(USDT_ARM64, example);
}

static void an_unreadable_argument_keeps_its_place(void **state)
{
	struct usdt_spec spec;

	(void)state;
	usdt_parse_spec("8@[sp, 8]  8f@v0 4@x2", &(struct usdt_syntax){ USDT_ARM64 }, &spec);
	assert_int_equal(spec.count, 3);
	assert_int_equal(spec.arguments[1].place, USDT_UNREADABLE);
	assert_int_equal(spec.arguments[2].base, 2);
}

static int check_site(const struct usdt_site *site, void *context)
{
	(void)context;
	assert_string_equal(site->provider, "app");
	assert_string_equal(site->name, "go");
	assert_string_equal(site->arguments, "8@%rdi");
	assert_int_equal(site->address, 0x1100);
	assert_int_equal(site->semaphore, 0x3100);
	return 1;
}

static void notes_follow_a_moved_base_and_may_be_cut(void **state)
{
	static const struct __attribute__((packed)) {
		uint32_t header[3];
		char owner[8];
		uint64_t addresses[3];
		char texts[14];
	} note = { { 8, 38, 3 },
		   "stapsdt",
		   { 0x1000, 0x2000, 0x3000 },
		   "app\0go\0"
		   "8@%rdi" };

	(void)state;
	for (size_t size = 0; size <= sizeof(note); size++)
		assert_int_equal(usdt_parse_notes(&note, size, 0x2100, check_site, NULL),
				 size == sizeof(note));
}

static void requests(void **state)
{
	static const char *const malformed[] = {
		"app",
		"app:",
		":go",
		"app:go..",
		"app:go..go",
		"app:*",
		"app:go:join=1",
		"app:a..b:join=0",
		"app:a..b:join=1/",
		"app:a..b:label",
		"app:a..b:jion=1",
	};
	struct usdt_request request;

	(void)state;
	assert_int_equal(usdt_request_parse("app:a..b:label=arg2:join-text=7/4", &request, NULL),
			 0);
	assert_string_equal(request.start, "a");
	assert_string_equal(request.end, "b");
	assert_memory_equal(&request.choice, (&(struct usdt_choice){ 7, 4, 2, true }),
			    sizeof(request.choice));
	array_for_each(text, malformed)
		assert_int_equal(usdt_request_parse(*text, &request, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_operands),
		cmocka_unit_test(arm64_operands),
		cmocka_unit_test(an_unreadable_argument_keeps_its_place),
		cmocka_unit_test(notes_follow_a_moved_base_and_may_be_cut),
		cmocka_unit_test(requests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
