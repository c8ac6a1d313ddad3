#include "hooks/hooks.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "hooks/hook_maps.h"
#include "hooks/link_closer.h"
#include "hooks/uprobe.h"
#include "hooks/uprobe_link.h"
#include "sym/exits.h"
#include "sym/usdt.h"

/* A pattern is detached once it has been over its share in this many more spans than under it. */
#define PATTERN_STRIKES 6
#define PATTERN_SPAN (90 * MILLISECOND)

/* In one process. Optional hooks leave room for the others. */
#define MAX_LINKS 1024
#define MAX_OPTIONAL_LINKS 512
/* The kernel's own ENOTSUPP. */
#define EKERNEL_UNSUPPORTED 524

struct budget {
	bool is_open;
	uint16_t index;
	uint32_t divisor; /* its hooks may take one part in so many of a core; 0 for any */
	uint64_t span_start, cost_before_span;
	uint32_t strikes;
};

struct link {
	int fd;
	uint64_t place; /* for link_closer_add() */
	const struct chosen_event *event;
	const char *label;
	bool is_optional;
};

struct hooks {
	VEC(struct link) links;
	struct strings labels;
	struct budget budgets[MAX_SLOTS][2]; /* the second is for optional hooks */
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
 * A default event's hooks follow the traffic and must last through a peak of it, while a pattern
 * easily hits something hot by mistake.
 */
static uint32_t budget_divisor(const struct hook *hook)
{
	if (hook->is_optional)
		return 20;
	if (hook->is_for_counting)
		return 0;
	if (hook->event->id == EVENT_FUNC)
		return 10;
	return event_types[hook->event->id].by_default ? 3 : 5;
}

/* Returns the index of the hook's budget; -EDQUOT once that is spent. */
static int budget_of(struct hooks *hooks, const struct hook *hook)
{
	struct budget *budget = &hooks->budgets[hook->event->config.slot][hook->is_optional];

	if (!budget->is_open) {
		int index = hook_budget_open(budget_divisor(hook));

		if (index < 0)
			return index;
		*budget = (struct budget){ true, index, budget_divisor(hook) };
	}
	return hook_budget_is_spent(budget->index) ? -EDQUOT : budget->index;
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

/* The sites of one link. */
struct placement {
	const struct module *module;
	const struct hook_site *sites;
	size_t count;
	const struct usdt_spec *spec; /* NULL for a function */
};

static uint64_t place_id(const struct placement *place)
{
	const struct mapping *file = &place->module->mapping;
	uint64_t words[] = { file->device, file->inode, place->sites[0].address };

	return hash_bytes(words, sizeof(words));
}

static int add_link(struct tracee *tracee, const struct hook *hook, const struct placement *place)
{
	struct hooks *hooks = tracee->hooks;
	struct uprobe_request request = {
		.kind = place->spec ? UPROBE_USDT : UPROBE_FUNCTION,
		.count = place->count,
		.process = tracee->target->id,
		.start = place->module->mapping.start,
		.end = place->module->mapping.end,
	};
	uint32_t label = strings_intern(&hooks->labels, hook->label);
	int budget = budget_of(hooks, hook);
	int spec_index = place->spec ? hook_usdt_spec_add(tracee->session, place->spec) : 0;
	int fd;

	if (budget < 0 || spec_index < 0)
		return MIN(budget, spec_index);
	if (!stays_on_thread_stack(hook->program))
		return -ELIBBAD;
	if (hooks->links.count >= (hook->is_optional ? MAX_OPTIONAL_LINKS : MAX_LINKS))
		return -ENOSPC;
	if (label == STRING_FAILED || !vec_reserve(&hooks->links, hooks->links.count + 1))
		return -ENOMEM;
	for (size_t i = 0; i < place->count; i++) {
		union hook_cookie cookie = { .own = place->sites[i].cookie, budget, spec_index };

		request.sites[i] = (struct uprobe_site){ place->sites[i].address, cookie.bits };
	}
	fd = uprobe_attach(&request, bpf_program__fd(hook->program));
	if (fd < 0)
		return fd;
	hooks->links.items[hooks->links.count++] =
		(struct link){ fd, place_id(place), hook->event,
			       strings_text(&hooks->labels, label), hook->is_optional };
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
	case ENOEXEC:
		return "the kernel cannot probe its first instruction. Trace a caller instead";
	case ETXTBSY:
		return "it is one of V8's builtins, which V8 may copy, and a copied breakpoint kills the process. -e cpu shows its time";
	case ENODATA:
		return "none of its return instructions could be found for certain. Please report this, with the file's version";
	case ELIBBAD:
		return "its BPF program does not call hook_hit(), and so is unsafe. Please report this fault in nodeprof";
	case EDQUOT:
		return "this event has spent its rate budget";
	case ENOSPC:
		return "there are too many hooks. Choose fewer events or processes";
	case ESRCH:
		return "the process has exited";
	default:
		return strerror(-code);
	}
}

static int fail_to_hook(const struct tracee *tracee, const struct module *module, const char *name,
			int code, struct error *error)
{
	return fail(error, code, "cannot hook %.200s in %s of process %u: %s.", name,
		    text_basename(module->mapping.path), tracee->pid, explain(code));
}

static int conclude(struct tracee *tracee, const struct hook *hook, const struct module *module,
		    const char *name, int result, struct error *error)
{
	if (!hook->is_optional)
		tracee_set_hook_up(tracee, hook->event, hook->label, !result);
	return result ? fail_to_hook(tracee, module, name, result, error) : 0;
}

int hook_sites(struct tracee *tracee, const struct hook *hook, const struct module *module,
	       const char *name, const struct hook_site *sites, size_t count, struct error *error)
{
	size_t per_link = kernel_has_multi_uprobes() ? MAX_LINK_PLACES : 1;
	int result = open_hooks(tracee);

	for (size_t i = 0; !result && i < count; i += per_link)
		result = add_link(
			tracee, hook,
			&(struct placement){ module, sites + i, MIN(per_link, count - i) });
	return conclude(tracee, hook, module, name, result, error);
}

int hook_find_entry(const struct tracee *tracee, const struct module *module,
		    const struct symbol *symbol, uint64_t *address, struct error *error)
{
	int result = entry_find(module->binary, symbol, address);

	return result ? fail_to_hook(tracee, module, symbol->name, result, error) : 0;
}

int hook_function(struct tracee *tracee, const struct hook *hook, const struct module *module,
		  const struct symbol *symbol, struct error *error)
{
	struct hook_site site = { .cookie = hook->cookie };
	int result = entry_find(module->binary, symbol, &site.address);

	return result ? conclude(tracee, hook, module, symbol->name, result, error)
		      : hook_sites(tracee, hook, module, symbol->name, &site, 1, error);
}

int hook_returns(struct tracee *tracee, const struct hook *hook, const struct module *module,
		 const struct symbol *symbol, struct error *error)
{
	struct hook_site sites[MAX_EXITS];
	struct exits exits;
	size_t count = 0;

	exits_find(module->binary, symbol, &exits);
	for (size_t i = 0; i < exits.count; i++)
		if (exits.all[i].kind == EXIT_RETURN)
			sites[count++] = (struct hook_site){ exits.all[i].address, hook->cookie };
	return count ? hook_sites(tracee, hook, module, symbol->name, sites, count, error)
		     : conclude(tracee, hook, module, symbol->name, -ENODATA, error);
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

static int hook_usdt_site(const struct usdt_site *site, void *context)
{
	struct search *search = context;
	struct usdt_syntax syntax = { USDT_THIS_MACHINE, find_variable, (void *)search->module };
	struct usdt_spec spec;
	struct hook_site own = { site->address, search->hook->cookie };
	struct placement place = { search->module, &own, 1, &spec };
	int result;

	if (strcmp(site->provider, search->provider) != 0 || strcmp(site->name, search->name) != 0)
		return 0;
	usdt_parse_spec(site->arguments, &syntax, &spec);
	search->count++;
	result = open_hooks(search->tracee) ?: add_link(search->tracee, search->hook, &place);
	return conclude(search->tracee, search->hook, search->module, site->name, result,
			search->error);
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
			result = usdt_for_each_site(search.module->binary, hook_usdt_site, &search);
	}
	return result == -ENOMEM ? fail_no_memory(error) : result ?: search.count;
}

static bool is_spent(const struct budget *budget)
{
	return budget->is_open && hook_budget_is_spent(budget->index);
}

bool hooks_are_over_budget(const struct tracee *tracee, const struct chosen_event *event)
{
	return tracee->hooks && is_spent(tracee->hooks->budgets[event->config.slot]);
}

/* In a hurry, because the process pays for each hit until then. The last link takes its place. */
static void detach_link(struct hooks *hooks, size_t index)
{
	link_closer_add(hooks->links.items[index].fd, hooks->links.items[index].place);
	link_closer_hurry();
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
static void watch_pattern(struct tracee *tracee, struct budget *budget, uint64_t now)
{
	uint64_t cost = hook_budget_cost(budget->index) - budget->cost_before_span;

	if ((!cost && !budget->strikes) || hook_budget_is_spent(budget->index))
		return;
	now = unhindered_time(tracee, now);
	if (now < budget->span_start + PATTERN_SPAN)
		return;
	if (cost * budget->divisor > now - budget->span_start)
		budget->strikes++;
	else if (budget->strikes)
		budget->strikes--;
	if (budget->strikes == PATTERN_STRIKES)
		hook_budget_spend(budget->index);
	budget->cost_before_span += cost;
	budget->span_start = now;
}

static void report_spent(struct tracee *tracee, const struct link *link, uint32_t percent)
{
	if (link->is_optional) {
		tracee_warn(
			tracee,
			"%s ends in tail calls to functions that run too often, and their uprobes were detached from process %u for going over their rate budget of %u%% of a core. From there on, calls that end in them are only counted, as func_no_return.",
			link->event->text, tracee->pid, percent);
		return;
	}
	tracee_warn(
		tracee,
		"%s: its uprobes fired too often, and were detached from process %u for going over their rate budget of %u%% of a core. What they measured ends there. Choose something that happens less often.",
		link->event->text, tracee->pid, percent);
	tracee_set_hook_up(tracee, link->event, link->label, false);
}

void hooks_poll(struct tracee *tracee, uint64_t now)
{
	struct hooks *hooks = tracee->hooks;
	const struct event_set *events = &tracee->session->options.events;

	if (!hooks)
		return;
	for (size_t slot = 0; slot < events->count; slot++)
		array_for_each(budget, hooks->budgets[slot])
			if (budget->is_open && events->events[slot].id == EVENT_FUNC)
				watch_pattern(tracee, budget, now);
	for (size_t i = hooks->links.count; i-- > 0;) {
		const struct link *link = &hooks->links.items[i];
		const struct budget *budget =
			&hooks->budgets[link->event->config.slot][link->is_optional];

		if (is_spent(budget))
			report_spent(tracee, link, 100 / budget->divisor);
		else if (!link->is_optional || !hooks_are_over_budget(tracee, link->event))
			continue;
		detach_link(hooks, i);
	}
}

void hooks_detach_all(struct tracee *tracee)
{
	struct hooks *hooks = tracee->hooks;

	if (!hooks)
		return;
	vec_for_each(link, &hooks->links)
		link_closer_add(link->fd, link->place);
	for (size_t slot = 0; slot < MAX_SLOTS; slot++)
		array_for_each(budget, hooks->budgets[slot])
			if (budget->is_open)
				hook_budget_close(budget->index);
	hook_maps_release();
	vec_free(&hooks->links);
	strings_free(&hooks->labels);
	free(hooks);
	tracee->hooks = NULL;
}

void hooks_wait_for_detach(void)
{
	link_closer_finish();
}
