/*
 * The privileged step of placing uprobes. A request is plain data and its answer a descriptor, so
 * that the service can send it to its broker, which trusts none of it: a breakpoint in the middle
 * of an instruction would corrupt the target. There is no way to ask for a return probe.
 */
#pragma once

#include <stdbool.h>

#include "hooks/uprobe_link.h"
#include "target/access.h"

enum uprobe_kind {
	UPROBE_FUNCTION,
	UPROBE_USDT,
};

struct uprobe_site {
	uint64_t address; /* in the file's own terms */
	uint64_t cookie;
};

struct uprobe_request {
	uint32_t kind; /* enum uprobe_kind */
	/* One USDT probe; or the entry and exits of one function, one at a time on older kernels.
	 */
	uint32_t count;
	struct process_id process;
	uint64_t start, end; /* of a mapping of the file */
	struct uprobe_site sites[MAX_LINK_PLACES];
};

/*
 * Both return a link, whose closing removes the uprobes and lowers their semaphore, or a negative
 * errno: those of access_open(), and -ENOENT where the file does not confirm every site.
 */
int uprobe_attach(const struct uprobe_request *request, int program_fd);
int uprobe_attach_directly(const struct uprobe_request *request, int program_fd);

/* From now on uprobe_attach() asks `delegate`. */
void uprobe_delegate_to(int (*delegate)(const struct uprobe_request *request, int program_fd));
