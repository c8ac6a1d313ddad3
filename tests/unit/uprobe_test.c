/* What the privileged step refuses. With no program, a request that passes every check fails last.
 */
#include <errno.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "unit/unit.h"

#include "hooks/uprobe.h"
#include "sym/exits.h"
#include "sym/modules.h"
#include "sym/usdt.h"

static struct target *self;
static struct modules *modules;

int hooked_function(int number), Builtins_Planted(void);

__attribute__((noipa)) int Builtins_Planted(void)
{
	return 1;
}

__attribute__((noipa)) int hooked_function(int number)
{
	STAP_PROBE1(test, site, number);
	return number * 3;
}

static int open_self(void **state)
{
	(void)state;
	return target_open(getpid(), &self, NULL) ?: modules_open(self, &modules);
}

static int close_self(void **state)
{
	(void)state;
	modules_close(modules);
	target_close(self);
	return 0;
}

static struct uprobe_request request_for(const char *name, const struct module **module,
					 struct symbol *symbol)
{
	struct uprobe_request request = { UPROBE_FUNCTION, 1, self->id };

	*module = modules_find_symbol(modules, SYMBOLS_ALL, name, symbol);
	assert_non_null(*module);
	request.start = (*module)->mapping.start;
	request.end = (*module)->mapping.end;
	request.sites[0].address = symbol->address;
	return request;
}

static bool is_accepted(const struct uprobe_request *request)
{
	int result = uprobe_attach_directly(request, -1);

	assert_true(result < 0);
	return result != -ENOENT;
}

static void only_the_entry_and_the_exits_of_one_function(void **state)
{
	const struct module *module;
	struct symbol symbol, other;
	struct uprobe_request request = request_for("hooked_function", &module, &symbol);
	uint64_t *entry = &request.sites[0].address, *second = &request.sites[1].address;
	struct exits exits;

	(void)state;
	assert_int_equal(entry_find(module->binary, &symbol, entry), 0);
	assert_int_equal(exits_find(module->binary, &symbol, &exits), 0);
	assert_int_equal(exits.count, 1);
	request.count = 2;
	for (*second = symbol.address - 1; *second <= symbol.address + symbol.size; ++*second)
		assert_int_equal(is_accepted(&request),
				 *second == *entry || *second == exits.all[0].address);
	request_for("main", &module, &other);
	*second = other.address;
	assert_false(is_accepted(&request));
}

static void nothing_in_a_builtin_or_in_data(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("Builtins_Planted", &module, &symbol);

	(void)state;
	for (size_t i = 0; i < symbol.size; i++, request.sites[0].address++)
		assert_false(is_accepted(&request));
	request = request_for("_IO_stdin_used", &module, &symbol);
	assert_false(is_accepted(&request));
}

static int take_address(const struct usdt_site *site, void *address)
{
	*(uint64_t *)address = site->address;
	return 1;
}

static void only_the_site_of_a_probe(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("hooked_function", &module, &symbol);

	(void)state;
	request.kind = UPROBE_USDT;
	assert_int_equal(
		usdt_for_each_site(module->binary, take_address, &request.sites[0].address), 1);
	assert_true(is_accepted(&request));
	request.sites[0].address++;
	assert_false(is_accepted(&request));
}

static void malformed_requests(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request good = request_for("hooked_function", &module, &symbol),
			      bad[] = { good, good, good, good, good };

	(void)state;
	bad[0].kind = UPROBE_USDT + 1;
	bad[1].process.pid = 0;
	bad[2].count = 0;
	bad[3].count = MAX_LINK_PLACES + 1;
	bad[4].kind = UPROBE_USDT;
	bad[4].count = 2;
	array_for_each(request, bad)
		assert_int_equal(uprobe_attach_directly(request, -1), -EINVAL);
	good.process.start_ticks++;
	assert_int_equal(uprobe_attach_directly(&good, -1), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_entry_and_the_exits_of_one_function),
		cmocka_unit_test(nothing_in_a_builtin_or_in_data),
		cmocka_unit_test(only_the_site_of_a_probe),
		cmocka_unit_test(malformed_requests),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
