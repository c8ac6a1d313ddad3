/* What the privileged step refuses. With no program, a request that passes every check fails last.
 */
#include <errno.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "unit/unit.h"

#include "base/text.h"
#include "hooks/uprobe.h"
#include "sym/exits.h"
#include "sym/modules.h"
#include "sym/usdt.h"

static struct target *self;
static struct modules *modules;

int hooked_function(int number);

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
	struct uprobe_request request = { UPROBE_ENTRY, self->id };

	*module = modules_find_symbol(modules, SYMBOLS_ALL, name, symbol);
	assert_non_null(*module);
	request.start = (*module)->mapping.start;
	request.end = (*module)->mapping.end;
	request.address = symbol->address;
	text_copy(request.name, sizeof(request.name), name);
	return request;
}

static bool is_accepted(const struct uprobe_request *request)
{
	int result = uprobe_attach_directly(request, -1);

	assert_true(result < 0);
	return result != -ENOENT;
}

static void only_the_start_of_the_named_function(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("hooked_function", &module, &symbol);

	(void)state;
	assert_true(is_accepted(&request));
	request.address++;
	assert_false(is_accepted(&request));
	request.address--;
	text_copy(request.name, sizeof(request.name), "main");
	assert_false(is_accepted(&request));
}

static void only_its_return_instructions(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("hooked_function", &module, &symbol);
	struct exits exits;

	(void)state;
	assert_int_equal(exits_find(module->binary, &symbol, &exits), 0);
	assert_int_equal(exits.count, 1);
	request.kind = UPROBE_EXIT;
	request.exit_address = exits.addresses[0];
	assert_true(is_accepted(&request));
	request.exit_address--;
	assert_false(is_accepted(&request));
}

static int take_address(const struct usdt_site *site, void *address)
{
	*(uint64_t *)address = site->address;
	return 1;
}

static void only_a_site_of_the_named_probe(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("hooked_function", &module, &symbol);

	(void)state;
	request.kind = UPROBE_USDT;
	text_copy(request.provider, sizeof(request.provider), "test");
	text_copy(request.name, sizeof(request.name), "site");
	assert_int_equal(usdt_for_each_site(module->binary, take_address, &request.address), 1);
	assert_true(is_accepted(&request));
	request.address++;
	assert_false(is_accepted(&request));
}

static void no_return_probe_where_the_address_is_read(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request request = request_for("getcontext", &module, &symbol);

	(void)state;
	request.kind = UPROBE_RETURN;
	assert_int_equal(uprobe_attach_directly(&request, -1), -EDEADLK);
}

static void malformed_requests(void **state)
{
	const struct module *module;
	struct symbol symbol;
	struct uprobe_request good = request_for("hooked_function", &module, &symbol),
			      bad[] = { good, good, good };

	(void)state;
	bad[0].kind = UPROBE_USDT + 1;
	bad[1].process.pid = 0;
	memset(bad[2].name, 'a', sizeof(bad[2].name));
	array_for_each(request, bad)
		assert_int_equal(uprobe_attach_directly(request, -1), -EINVAL);
	good.process.start_ticks++;
	assert_int_equal(uprobe_attach_directly(&good, -1), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_start_of_the_named_function),
		cmocka_unit_test(only_its_return_instructions),
		cmocka_unit_test(only_a_site_of_the_named_probe),
		cmocka_unit_test(no_return_probe_where_the_address_is_read),
		cmocka_unit_test(malformed_requests),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
