/* ELF symbols, against what the dynamic linker says of this very process. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "unit.h"

#include "base/text.h"
#include "sym/modules.h"

struct process {
	struct target *target;
	struct modules *modules;
};

static int open_self(void **state)
{
	static struct process self;

	*state = &self;
	return target_open(getpid(), &self.target, NULL)
		       ?: modules_open(self.target, &self.modules);
}

static int close_self(void **state)
{
	struct process *self = *state;

	modules_close(self->modules);
	target_close(self->target);
	return 0;
}

static int open_library(void)
{
	Dl_info library;

	assert_true(dladdr(gnu_get_libc_version, &library));
	return open(library.dli_fname, O_RDONLY);
}

static void assert_demangles(const char *mangled, const char *expected)
{
	char *name = symbol_demangle(mangled);

	assert_string_equal(name, expected);
	free(name);
}

static void names_have_no_parameters_or_suffixes(void **state)
{
	(void)state;
	assert_demangles("_ZN4node5StartEiPPc", "node::Start");
	assert_demangles("_ZN4node5StartEiPPc.constprop.0.cold", "node::Start");
	assert_demangles("uv__io_poll.part.0", "uv__io_poll");
	assert_demangles("memcpy@@GLIBC_2.14", "memcpy");
	assert_demangles("_ZN2v812_GLOBAL__N_16InvokeEv", "v8::(anonymous namespace)::Invoke");
	assert_demangles("_ZZNK4Heap7CollectEiENKUlvE_clEv",
			 "Heap::Collect::{lambda()#1}::operator()");
	assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	assert_demangles("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
	assert_demangles("_Znot mangled", "_Znot mangled");
	assert_demangles("", "");
}

static void a_name_that_doubles_at_each_step_is_cut(void **state)
{
	char mangled[1024] = "_Z1fI1aIiiE", *name;

	(void)state;
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		sprintf(mangled + strlen(mangled), "S0_IS%c_S%c_E", *digit, *digit);
	sprintf(mangled + strlen(mangled), "Evv");
	name = symbol_demangle(mangled);
	assert_true(text_starts_with(name, "f<a<int, int>, a<a<int, int>"));
	assert_true(text_ends_with(name, "..."));
	free(name);
}

static void symbols_are_where_the_loader_put_them(void **state)
{
	struct modules *modules = ((struct process *)*state)->modules;
	const struct module *module;
	struct symbol symbol;

	module = modules_find_symbol(modules, SYMBOLS_EXPORTED, "gnu_get_libc_version", &symbol);
	assert_int_equal(module->bias + symbol.address, dlsym(RTLD_DEFAULT, symbol.name));
	assert_null(modules_find_symbol(modules, SYMBOLS_EXPORTED, "close_self", &symbol));
	module = modules_find_symbol(modules, SYMBOLS_ALL, "close_self", &symbol);
	assert_int_equal(module->bias + symbol.address, close_self);
}

/* As V8 does with its builtins. */
static void a_second_mapping_is_named_by_its_offset_until_it_goes(void **state)
{
	struct modules *modules = ((struct process *)*state)->modules;
	struct symbol symbol;
	const struct module *module =
		modules_find_symbol(modules, SYMBOLS_EXPORTED, "gnu_get_libc_version", &symbol);
	uint64_t offset, bias = module->bias, page = getpagesize();
	uint64_t generation = modules_generation(modules);
	struct frame frame;
	char *copy;

	assert_true(binary_address_to_offset(module->binary, symbol.address, &offset));
	copy = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, binary_fd(module->binary),
		    offset & -page);
	assert_int_equal(modules_refresh(modules), 0);
	assert_int_not_equal(modules_generation(modules), generation);
	assert_int_equal(module->bias, bias);
	assert_true(modules_name_address(modules, (uint64_t)copy + offset % page, &frame));
	assert_string_equal(frame.name, "gnu_get_libc_version");
	munmap(copy, page);
	assert_int_equal(modules_refresh(modules), 0);
	assert_false(modules_name_address(modules, (uint64_t)copy + offset % page, &frame));
}

static void one_file_is_one_binary(void **state)
{
	struct binary *first, *second;

	(void)state;
	assert_int_equal(binary_open(open_library(), &first), 0);
	assert_int_equal(binary_open(open_library(), &second), 0);
	assert_ptr_equal(first, second);
	binary_release(first);
	binary_release(second);
}

static void a_file_that_shrinks_gives_errors(void **state)
{
	int library = open_library(), copy = memfd_create("copy", 0);
	struct binary *binary;
	struct symbol symbol;

	(void)state;
	assert_true(sendfile(copy, library, NULL, INT32_MAX) > 0);
	close(library);
	assert_int_equal(binary_open(copy, &binary), 0);
	assert_int_equal(binary_find_symbol(binary, SYMBOLS_ALL, "qsort", &symbol), 0);
	assert_int_equal(ftruncate(copy, 100), 0);
	assert_null(binary_function_at(binary, symbol.address));
	assert_int_equal(binary_find_symbol(binary, SYMBOLS_ALL, "qsort", &symbol), -ENOENT);
	assert_int_equal(binary_read(binary, symbol.address, &symbol, 8), -ENODATA);
	binary_release(binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_have_no_parameters_or_suffixes),
		cmocka_unit_test(a_name_that_doubles_at_each_step_is_cut),
		cmocka_unit_test(symbols_are_where_the_loader_put_them),
		cmocka_unit_test(a_second_mapping_is_named_by_its_offset_until_it_goes),
		cmocka_unit_test(one_file_is_one_binary),
		cmocka_unit_test(a_file_that_shrinks_gives_errors),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
