#include "hooks/uprobe.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "hooks/uprobe_link.h"
#include "sym/exits.h"
#include "sym/usdt.h"
#include "target/procfs.h"

static int (*attach)(const struct uprobe_request *request, int program_fd) = uprobe_attach_directly;

void uprobe_delegate_to(int (*delegate)(const struct uprobe_request *request, int program_fd))
{
	attach = delegate;
}

int uprobe_attach(const struct uprobe_request *request, int program_fd)
{
	return attach(request, program_fd);
}

/* Whether something may read the return address, which a return probe replaces. */
static bool return_address_is_read(const char *name)
{
	static const char *const marks[] = {
		/* V8 looks up each one into its own code in a collection, and aborts at a stranger.
		 */
		"Builtins_",
		"Builtin_",
		"Runtime_",
		"FunctionCallbackInfo",
		"PropertyCallbackInfo",
		"CheckStackGuardState",
		"MatchForCallFromJs",
		/* These return twice, or elsewhere, or ask who called. */
		"setjmp",
		"longjmp",
		"vfork",
		"getcontext",
		"swapcontext",
		"setcontext",
		"_Unwind_",
		"__cxa_",
		"_dl_",
		"dlopen",
		"dlmopen",
		"dlsym",
		"dlvsym",
		"__restore_rt",
		"__start_context",
		"__libc_start",
		"mcount",
		"__morestack",
	};

	array_for_each(mark, marks)
		if (strstr(name, *mark))
			return true;
	return !strcmp(name, "_start");
}

/* An exception cannot unwind past a return probe. Node itself throws none, but addons do. */
static bool may_unwind(struct binary *binary)
{
	static const char catcher[] = "__cxa_begin_catch", unwinder[] = "_Unwind_RaiseException";
	struct symbol symbol;
	void *names;
	size_t size;
	bool found;

	if (!binary_find_symbol(binary, SYMBOLS_EXPORTED, "node_module_register", &symbol))
		return false;
	if (binary_read_section(binary, ".dynstr", &names, &size, NULL))
		return true;
	found = memmem(names, size, catcher, sizeof(catcher)) ||
		memmem(names, size, unwinder, sizeof(unwinder));
	free(names);
	return found;
}

struct function_search {
	const struct uprobe_request *request;
	struct symbol found;
};

static int visit_symbol(const struct symbol *symbol, void *context)
{
	struct function_search *search = context;

	search->found = *symbol;
	search->found.name = search->request->name;
	return symbol->is_function && symbol->address == search->request->address &&
	       !strcmp(symbol->name, search->request->name);
}

static bool find_function(struct binary *binary, struct function_search *search)
{
	struct symbol symbol;

	if (binary_find_symbol(binary, SYMBOLS_ALL, search->request->name, &symbol))
		return false;
	/* Local functions may share a name. */
	return visit_symbol(&symbol, search) ||
	       binary_for_each_symbol(binary, SYMBOLS_ALL, visit_symbol, search) > 0;
}

static bool is_exit(struct binary *binary, const struct symbol *function, uint64_t address)
{
	struct exits exits;

	if (exits_find(binary, function, &exits))
		return false;
	for (size_t i = 0; i < exits.count; i++)
		if (exits.addresses[i] == address)
			return true;
	return false;
}

/* The kernel must step over an endbr64, but emulates the push after it, at a quarter of the cost.
 */
static uint64_t cheapest_entry(const struct binary *binary, uint64_t address)
{
#ifdef __x86_64__
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	uint8_t code[sizeof(endbr64) + 2];
	const uint8_t *next = code + sizeof(endbr64);

	if (binary_read(binary, address, code, sizeof(code)) ||
	    memcmp(code, endbr64, sizeof(endbr64)) != 0)
		return address;
	if (*next == 0x41) /* r8 to r15 */
		next++;
	if ((*next & 0xf8) == 0x50)
		return address + sizeof(endbr64);
#else
	(void)binary;
#endif
	return address;
}

static int check_return_probe(struct binary *binary, const struct uprobe_request *request)
{
	struct proc_status status;
	int result;

	if (return_address_is_read(request->name) || may_unwind(binary))
		return -EDEADLK;
	result = proc_status_read(request->process.pid, &status);
	if (result)
		return result;
	return status.has_seccomp && kernel_filters_uretprobes() ? -ENOTRECOVERABLE : 0;
}

static int locate_function(struct binary *binary, const struct uprobe_request *request,
			   struct uprobe_place *place)
{
	struct function_search search = { request };
	uint64_t address = request->exit_address;

	if (!symbol_is_called(request->name) || !find_function(binary, &search))
		return -ENOENT;
	if (request->kind != UPROBE_EXIT)
		address = cheapest_entry(binary, request->address);
	else if (!is_exit(binary, &search.found, address))
		return -ENOENT;
	if (!binary_address_to_offset(binary, address, &place->offset))
		return -ENOENT;
	place->on_return = request->kind == UPROBE_RETURN;
	return place->on_return ? check_return_probe(binary, request) : 0;
}

struct site_search {
	const struct uprobe_request *request;
	uint64_t semaphore;
};

static int visit_site(const struct usdt_site *site, void *context)
{
	struct site_search *search = context;

	search->semaphore = site->semaphore;
	return site->address == search->request->address &&
	       !strcmp(site->provider, search->request->provider) &&
	       !strcmp(site->name, search->request->name);
}

/* The kernel raises the semaphore, and lowers it with the link, so none outlives nodeprof. */
static int locate_site(const struct binary *binary, const struct uprobe_request *request,
		       struct uprobe_place *place)
{
	struct site_search search = { request };

	if (usdt_for_each_site(binary, visit_site, &search) <= 0 ||
	    !binary_address_to_offset(binary, request->address, &place->offset))
		return -ENOENT;
	if (search.semaphore &&
	    !binary_address_to_offset(binary, search.semaphore, &place->semaphore_offset))
		return -ENOENT;
	return 0;
}

static bool is_well_formed(const struct uprobe_request *request)
{
	/* PID 0 would mean every process. */
	return request->kind <= UPROBE_USDT && request->process.pid > 0 &&
	       memchr(request->provider, 0, sizeof(request->provider)) &&
	       memchr(request->name, 0, sizeof(request->name));
}

static bool is_same_process(const struct process_id *process)
{
	struct proc_stat stat;

	return !proc_stat_read(process->pid, &stat) && stat.start_ticks == process->start_ticks;
}

int uprobe_attach_directly(const struct uprobe_request *request, int program_fd)
{
	struct access_request file = { ACCESS_MAPPED_FILE, request->process, request->start,
				       request->end };
	struct uprobe_place place = { .pid = request->process.pid, .cookie = request->cookie };
	struct binary *binary;
	int result;

	if (!is_well_formed(request))
		return -EINVAL;
	result = access_open_directly(&file);
	if (result >= 0)
		result = binary_open(result, &binary);
	if (result)
		return result;
	place.file_fd = binary_fd(binary);
	result = request->kind == UPROBE_USDT ? locate_site(binary, request, &place)
					      : locate_function(binary, request, &place);
	if (!result)
		result = uprobe_link_create(&place, program_fd);
	binary_release(binary);
	if (result >= 0 && !is_same_process(&request->process)) {
		close(result);
		return -ESRCH;
	}
	return result;
}
