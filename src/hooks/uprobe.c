#include "hooks/uprobe.h"

#include <errno.h>
#include <unistd.h>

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

static bool is_exit(const struct exits *exits, uint64_t address)
{
	for (size_t i = 0; i < exits->count; i++)
		if (exits->all[i].address == address)
			return exits->all[i].kind != EXIT_UNPROBEABLE;
	return false;
}

static bool are_function_sites(struct binary *binary, const struct uprobe_request *request)
{
	char name[MAX_SYMBOL_NAME_SIZE];
	struct symbol function;
	struct exits exits;
	uint64_t entry;
	bool has_entry;

	if (binary_symbol_at(binary, request->sites[0].address, &function, name))
		return false;
	has_entry = symbol_is_called(name) && !entry_find(binary, &function, &entry);
	exits_find(binary, &function, &exits);
	for (size_t i = 0; i < request->count; i++)
		if (!(has_entry && request->sites[i].address == entry) &&
		    !is_exit(&exits, request->sites[i].address))
			return false;
	return true;
}

static int take_semaphore(const struct usdt_site *site, void *context)
{
	struct usdt_site *wanted = context;

	wanted->semaphore = site->semaphore;
	return site->address == wanted->address;
}

/* The kernel raises the semaphore, and lowers it with the link, so none outlives nodeprof. */
static bool locate_semaphore(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	struct usdt_site site = { .address = address };

	return usdt_for_each_site(binary, take_semaphore, &site) > 0 &&
	       (!site.semaphore || binary_address_to_offset(binary, site.semaphore, offset));
}

static int locate(struct binary *binary, const struct uprobe_request *request,
		  struct uprobe_places *places)
{
	if (request->kind == UPROBE_USDT ? !locate_semaphore(binary, request->sites[0].address,
							     places->semaphore_offsets)
					 : !are_function_sites(binary, request))
		return -ENOENT;
	for (size_t i = 0; i < request->count; i++) {
		if (!binary_address_to_offset(binary, request->sites[i].address,
					      &places->offsets[i]))
			return -ENOENT;
		places->cookies[i] = request->sites[i].cookie;
	}
	places->file_fd = binary_fd(binary);
	return 0;
}

static bool is_well_formed(const struct uprobe_request *request)
{
	/* PID 0 would mean every process. */
	return request->kind <= UPROBE_USDT && request->process.pid > 0 && request->count &&
	       request->count <= (request->kind == UPROBE_USDT ? 1 : MAX_LINK_PLACES);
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
	struct uprobe_places places = { .pid = request->process.pid, .count = request->count };
	struct binary *binary;
	int result;

	if (!is_well_formed(request))
		return -EINVAL;
	result = access_open_directly(&file);
	if (result >= 0)
		result = binary_open(result, &binary);
	if (result)
		return result;
	result = locate(binary, request, &places) ?: uprobe_link_create(&places, program_fd);
	binary_release(binary);
	if (result >= 0 && !is_same_process(&request->process)) {
		close(result);
		return -ESRCH;
	}
	return result;
}
