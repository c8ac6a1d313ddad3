#include "sym/node_binary.h"

const struct module *node_module_find(struct modules *modules)
{
	for (size_t i = 0; i < modules_count(modules); i++) {
		const struct module *module = modules_get(modules, i);
		struct symbol symbol;

		if (!module->is_unloaded && !binary_find_symbol(module->binary, SYMBOLS_EXPORTED,
								"node_module_register", &symbol))
			return module;
	}
	return NULL;
}

bool process_is_node(pid_t pid)
{
	struct modules *modules = NULL;
	struct target *target;
	bool is_node;

	if (target_open(pid, &target, NULL))
		return false;
	is_node = !modules_open(target, &modules) && node_module_find(modules);
	if (modules)
		modules_close(modules);
	target_close(target);
	return is_node;
}
