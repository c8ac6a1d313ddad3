#include "hooks/hooks.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "hooks/hook_maps.h"
#include "hooks/uprobe.h"
#include "hooks/uprobe_link.h"
#include "sym/exits.h"
#include "sym/usdt.h"

/* A pattern is detached once it has been over its share in this many more spans than under it. */
#define PATTERN_STRIKES 6
#define PATTERN_SPAN (90 * MILLISECOND)

#define MAX_HOOKS_PER_PROCESS 1024
/* The kernel's own ENOTSUPP. */
#define EKERNEL_UNSUPPORTED 524

struct link {
	int fd;
	const struct chosen_event *event;
	const char *label;
};

struct budget {
	uint16_t index;
	uint64_t span_start, cost_before_span;
	uint32_t strikes;
};

struct hooks {
	VEC(struct link) links;
	struct strings labels;
	uint32_t budgeted_slots; /* a bit for each */
	struct budget budgets[MAX_SLOTS];
};

void hooks_prepare(struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE &&
		    kernel_has_multi_uprobes())
			bpf_program__set_expected_attach_type(program, ATTACH_TYPE_UPROBE_MULTI);
}

static int open_hooks(struct tracee *tracee)
{
	int result;

	if (tracee->hooks)
		return 0;
	result = hook_maps_hold(tracee->session);
	if (result)
		return result;
	tracee->hooks = calloc(1, sizeof(*tracee->hooks));
	if (!tracee->hooks) {
		hook_maps_release();
		return -ENOMEM;
	}
	strings_init(&tracee->hooks->labels);
	return 0;
}

/*
 * Hooks may take one part in so many of a core. A default event's follow the traffic and must last
 * through a peak of it, while a pattern easily hits something hot by mistake.
 */
static uint32_t budget_divisor(const struct chosen_event *event)
{
	if (event->id == EVENT_FUNC)
		return 10;
	return event_types[event->id].by_default ? 3 : 5;
}

/* Returns the index of the event's budget; -EDQUOT once that is spent. */
static int budget_of(struct hooks *hooks, const struct chosen_event *event)
{
	uint8_t slot = event->config.slot;

	if (!(hooks->budgeted_slots & 1U << slot)) {
		int index = hook_budget_open(budget_divisor(event));

		if (index < 0)
			return index;
		hooks->budgets[slot] = (struct budget){ index };
		hooks->budgeted_slots |= 1U << slot;
	}
	return hook_budget_is_spent(hooks->budgets[slot].index) ? -EDQUOT
								: hooks->budgets[slot].index;
}

/* See stay_on_thread_stack() in bpf/lib/hook.bpf.h. */
static bool stays_on_thread_stack(const struct bpf_program *program)
{
	const struct bpf_insn *code = bpf_program__insns(program);

	for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    code[i].imm == BPF_FUNC_tail_call)
			return true;
	return false;
}

/* `spec` is NULL for a function. */
static int add_link(struct tracee *tracee, const struct hook *hook, struct uprobe_request *request,
		    const struct usdt_spec *spec)
{
	struct hooks *hooks = tracee->hooks;
	uint32_t label = strings_intern(&hooks->labels, hook->label);
	int budget = budget_of(hooks, hook->event);
	int spec_index = spec ? hook_usdt_spec_add(tracee->session, spec) : 0;
	union hook_cookie cookie = {
		.own = hook->cookie, budget, spec_index, request->kind == UPROBE_RETURN
	};
	int fd;

	if (budget < 0 || spec_index < 0)
		return MIN(budget, spec_index);
	if (!stays_on_thread_stack(hook->program))
		return -ELIBBAD;
	if (hooks->links.count == MAX_HOOKS_PER_PROCESS)
		return -ENOSPC;
	if (label == STRING_FAILED || !vec_reserve(&hooks->links, hooks->links.count + 1))
		return -ENOMEM;
	request->cookie = cookie.bits;
	fd = uprobe_attach(request, bpf_program__fd(hook->program));
	if (fd < 0)
		return fd;
	hooks->links.items[hooks->links.count++] =
		(struct link){ fd, hook->event, strings_text(&hooks->labels, label) };
	return 0;
}

static const char *explain(int code)
{
	switch (-code) {
	case EPERM:
	case EACCES:
		return "uprobes need CAP_SYS_ADMIN. Run nodeprof as root";
	case EOPNOTSUPP:
		return "this kernel has no uprobes. Use one built with CONFIG_UPROBE_EVENTS";
	case EKERNEL_UNSUPPORTED:
		return "the kernel cannot probe its first instruction. Trace a caller instead";
	case EDEADLK:
		return "it has no plain return to hook, and V8 or an exception may need the return address that a return probe replaces. Trace a function that it calls";
	case ENOTRECOVERABLE:
		return "the process runs under seccomp, and on this kernel a return probe could then kill it. Update the kernel, or use syscall: or usdt:";
	case ELIBBAD:
		return "its BPF program does not call hook_hit(), and so is unsafe. Please report this fault in nodeprof";
	case EDQUOT:
		return "this event has spent its rate budget";
	case ENOSPC:
		return "there are too many hooks. Choose fewer events or processes";
	case ENAMETOOLONG:
		return "its name is too long";
	case ESRCH:
		return "the process has exited";
	default:
		return strerror(-code);
	}
}

struct hook_point {
	enum uprobe_kind kind;
	const struct module *module;
	uint64_t address;
	const char *provider, *name;
	const struct usdt_spec *spec;
	uint64_t exit_address;
};

static int hook_at(struct tracee *tracee, const struct hook *hook, const struct hook_point *point,
		   struct error *error)
{
	const struct mapping *mapping = &point->module->mapping;
	struct uprobe_request request = { point->kind,	tracee->target->id, mapping->start,
					  mapping->end, point->address,	    point->exit_address };
	int result = open_hooks(tracee);

	if (strlen(point->name) >= sizeof(request.name) ||
	    strlen(point->provider) >= sizeof(request.provider))
		result = -ENAMETOOLONG;
	text_copy(request.provider, sizeof(request.provider), point->provider);
	text_copy(request.name, sizeof(request.name), point->name);
	if (!result)
		result = add_link(tracee, hook, &request, point->spec);
	tracee_set_hook_up(tracee, hook->event, hook->label, !result);
	if (result)
		return fail(error, result, "cannot hook %.200s in %s of process %u: %s.",
			    point->name, text_basename(mapping->path), tracee->pid,
			    explain(result));
	return 0;
}

int hook_function(struct tracee *tracee, const struct hook *hook, const struct module *module,
		  const struct symbol *symbol, struct error *error)
{
	struct hook_point point = { UPROBE_ENTRY, module, symbol->address, "", symbol->name };

	return hook_at(tracee, hook, &point, error);
}

int hook_function_end(struct tracee *tracee, const struct hook *hook, const struct module *module,
		      const struct symbol *symbol, struct error *error)
{
	struct hook_point point = { UPROBE_RETURN, module, symbol->address, "", symbol->name };
	struct exits exits;
	int result = 0;

	if (exits_find(module->binary, symbol, &exits))
		exits.count = 0;
	if (!exits.count || exits.has_tail_call) {
		result = hook_at(tracee, hook, &point, error);
		/* Where that is unsafe, the calls that do end here are better than none. */
		if (result != -EDEADLK || !exits.count)
			return result;
		result = 0;
	}
	point.kind = UPROBE_EXIT;
	for (size_t i = 0; !result && i < exits.count; i++) {
		point.exit_address = exits.addresses[i];
		result = hook_at(tracee, hook, &point, error);
	}
	return result;
}

/* A search through one module after another, hooking what it finds. */
struct search {
	struct tracee *tracee;
	const struct hook *hook;
	const char *provider, *name;
	struct error *error;
	const struct module *module;
	struct table hooked; /* addresses: a function may be in both symbol tables */
	int count;
};

static int collect_clone(const struct symbol *symbol, void *context)
{
	struct search *search = context;
	size_t length = strlen(search->name);
	int result;

	if (!symbol->is_function || strncmp(symbol->name, search->name, length) != 0 ||
	    (symbol->name[length] && symbol->name[length] != '.') ||
	    !symbol_is_called(symbol->name) || table_find(&search->hooked, &symbol->address))
		return 0;
	if (!table_get(&search->hooked, &symbol->address))
		return fail_no_memory(search->error);
	result = hook_function(search->tracee, search->hook, search->module, symbol, search->error);
	search->count += !result;
	return result;
}

static int hook_clones(struct search *search, const struct module *module)
{
	if (module->is_unloaded)
		return 0;
	search->module = module;
	return binary_for_each_symbol(module->binary, SYMBOLS_ALL, collect_clone, search);
}

int hook_function_named(struct tracee *tracee, const struct hook *hook, const char *name,
			struct error *error)
{
	struct search search = { tracee, hook, NULL, name, error, .hooked = SET_OF(uint64_t) };
	struct modules *modules = symbolizer_modules(tracee->symbolizer);
	struct symbol symbol;
	const struct module *likeliest =
		modules_find_symbol(modules, SYMBOLS_EXPORTED, name, &symbol)
			?: symbolizer_node_module(tracee->symbolizer);
	int result = hook_clones(&search, likeliest);

	for (size_t i = 0; !result && !search.count && i < modules_count(modules); i++)
		if (modules_get(modules, i) != likeliest)
			result = hook_clones(&search, modules_get(modules, i));
	table_free(&search.hooked);
	if (!result && !search.count)
		return fail(
			error, -ENOENT,
			"process %u has no function %s. If its Node is stripped, install the debug symbols.",
			tracee->pid, name);
	return result ?: search.count;
}

static uint64_t find_variable(const char *name, void *context)
{
	const struct module *module = context;
	struct symbol symbol;

	if (binary_find_symbol(module->binary, SYMBOLS_ALL, name, &symbol))
		return 0;
	return symbol.address + module->bias;
}

static int hook_site(const struct usdt_site *site, void *context)
{
	struct search *search = context;
	struct usdt_syntax syntax = { USDT_THIS_MACHINE, find_variable, (void *)search->module };
	struct usdt_spec spec;
	struct hook_point point = { UPROBE_USDT,    search->module, site->address,
				    site->provider, site->name,	    &spec };

	if (strcmp(site->provider, search->provider) != 0 || strcmp(site->name, search->name) != 0)
		return 0;
	usdt_parse_spec(site->arguments, &syntax, &spec);
	search->count++;
	return hook_at(search->tracee, search->hook, &point, search->error);
}

int hook_usdt(struct tracee *tracee, const struct hook *hook, const char *provider,
	      const char *name, size_t first_module, struct error *error)
{
	struct modules *modules = symbolizer_modules(tracee->symbolizer);
	struct search search = { tracee, hook, provider, name, error };
	int result = 0;

	for (size_t i = first_module; !result && i < modules_count(modules); i++) {
		search.module = modules_get(modules, i);
		if (!search.module->is_unloaded)
			result = usdt_for_each_site(search.module->binary, hook_site, &search);
	}
	return result == -ENOMEM ? fail_no_memory(error) : result ?: search.count;
}

bool hooks_are_over_budget(const struct tracee *tracee, const struct chosen_event *event)
{
	const struct hooks *hooks = tracee->hooks;
	uint8_t slot = event->config.slot;

	return hooks && hooks->budgeted_slots & 1U << slot &&
	       hook_budget_is_spent(hooks->budgets[slot].index);
}

/* The last link takes its place. */
static void detach_link(struct hooks *hooks, size_t index)
{
	uprobe_link_close_later(hooks->links.items[index].fd);
	hooks->links.items[index] = hooks->links.items[--hooks->links.count];
}

void hooks_detach_labelled(struct tracee *tracee, const char *label)
{
	struct hooks *hooks = tracee->hooks;

	for (size_t i = hooks ? hooks->links.count : 0; i-- > 0;)
		if (!strcmp(hooks->links.items[i].label, label))
			detach_link(hooks, i);
}

/*
 * A clock that stands still while the main thread waits for a CPU, so that a share of it means the
 * same in a throttled container as on an idle host.
 */
static uint64_t unhindered_time(const struct tracee *tracee, uint64_t now)
{
	const char *waited;
	char path[32], *schedstat;

	snprintf(path, sizeof(path), "/proc/%u/schedstat", tracee->pid);
	if (file_read_path(path, KIB, &schedstat, NULL))
		return now;
	waited = strchr(schedstat, ' ');
	now -= waited ? MIN(now, strtoull(waited, NULL, 10)) : 0;
	free(schedstat);
	return now;
}

/* BPF would wait until the whole burst is spent. A steady excess shows sooner what is hot. */
static void watch_pattern(struct tracee *tracee, const struct chosen_event *event, uint64_t now)
{
	struct budget *budget = &tracee->hooks->budgets[event->config.slot];
	uint64_t cost = hook_budget_cost(budget->index) - budget->cost_before_span;

	if ((!cost && !budget->strikes) || hook_budget_is_spent(budget->index))
		return;
	now = unhindered_time(tracee, now);
	if (now < budget->span_start + PATTERN_SPAN)
		return;
	if (cost * budget_divisor(event) > now - budget->span_start)
		budget->strikes++;
	else if (budget->strikes)
		budget->strikes--;
	if (budget->strikes == PATTERN_STRIKES)
		hook_budget_spend(budget->index);
	budget->cost_before_span += cost;
	budget->span_start = now;
}

void hooks_poll(struct tracee *tracee, uint64_t now)
{
	struct hooks *hooks = tracee->hooks;

	if (!hooks)
		return;
	for (size_t slot = 0; slot < MAX_SLOTS; slot++) {
		const struct chosen_event *event = &tracee->session->options.events.events[slot];

		if (hooks->budgeted_slots & 1U << slot && event->id == EVENT_FUNC)
			watch_pattern(tracee, event, now);
	}
	for (size_t i = hooks->links.count; i-- > 0;) {
		const struct link *link = &hooks->links.items[i];

		if (!hooks_are_over_budget(tracee, link->event))
			continue;
		tracee_warn(
			tracee,
			"%s: its uprobes fired too often, and were detached from process %u for going over their rate budget of %u%% of a core. What they measured ends there. Choose something that happens less often.",
			link->event->text, tracee->pid, 100 / budget_divisor(link->event));
		tracee_set_hook_up(tracee, link->event, link->label, false);
		detach_link(hooks, i);
	}
}

void hooks_detach_all(struct tracee *tracee)
{
	struct hooks *hooks = tracee->hooks;

	if (!hooks)
		return;
	while (hooks->links.count)
		detach_link(hooks, 0);
	for (size_t slot = 0; slot < MAX_SLOTS; slot++)
		if (hooks->budgeted_slots & 1U << slot)
			hook_budget_close(hooks->budgets[slot].index);
	hook_maps_release();
	vec_free(&hooks->links);
	strings_free(&hooks->labels);
	free(hooks);
	tracee->hooks = NULL;
}

void hooks_wait_for_detach(void)
{
	uprobe_links_wait_for_close();
}
