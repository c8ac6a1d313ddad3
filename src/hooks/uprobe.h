/*
 * The privileged step of placing one uprobe. A request is plain data and its answer a descriptor,
 * so that the service can send it to its broker, which trusts none of it: a breakpoint in the
 * middle of an instruction would corrupt the target.
 */
#pragma once

#include <stdbool.h>

#include "target/access.h"

#define MAX_UPROBE_NAME 2048
#define MAX_UPROBE_PROVIDER 128

enum uprobe_kind {
	UPROBE_ENTRY,
	UPROBE_RETURN, /* replaces the return address */
	UPROBE_EXIT,   /* on one return instruction */
	UPROBE_USDT,
};

struct uprobe_request {
	uint32_t kind; /* enum uprobe_kind */
	struct process_id process;
	uint64_t start, end; /* of a mapping of the file */
	uint64_t address;    /* in the file's own terms: of the function, or of the probe's site */
	uint64_t exit_address;
	uint64_t cookie;
	char provider[MAX_UPROBE_PROVIDER]; /* of a USDT probe */
	char name[MAX_UPROBE_NAME];	    /* a mangled symbol, or a USDT probe */
};

/*
 * Both return a link, whose closing removes the uprobe and lowers its semaphore, or a negative
 * errno: those of access_open(), -ENOENT where `address` is not what `name` says, -EDEADLK where
 * the target might not survive a return probe there, and -ENOTRECOVERABLE where seccomp would not
 * let it.
 */
int uprobe_attach(const struct uprobe_request *request, int program_fd);
int uprobe_attach_directly(const struct uprobe_request *request, int program_fd);

/* From now on uprobe_attach() asks `delegate`. */
void uprobe_delegate_to(int (*delegate)(const struct uprobe_request *request, int program_fd));
