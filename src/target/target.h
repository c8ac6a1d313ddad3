/* One process, from now until it exits or execs. Nothing here changes it. */
#pragma once

#include "base/error.h"
#include "target/access.h"
#include "target/mappings.h"
#include "target/memory.h"
#include "target/procfs.h"

struct target {
	struct memory memory;
	struct process_id id;
	struct proc_status status;
	int pidfd; /* readable once it has exited */
	int memory_fd, maps_fd;
	struct mappings mappings; /* as of the last target_read_mappings() */
};

int target_open(pid_t pid, struct target **opened, struct error *error);
void target_close(struct target *target);

bool target_has_exited(const struct target *target);
/* Replaces `mappings.all`. Once the process is gone it fails, and they stay as they were. */
int target_read_mappings(struct target *target);

/* These return what access_open() does. */
int target_open_file(const struct target *target, enum access_kind kind, const char *path);
int target_open_mapped(const struct target *target, const struct mapping *mapping);
/* The whole of such a file, as file_read_all() gives it. */
int target_read_file(const struct target *target, enum access_kind kind, const char *path,
		     size_t limit, char **text, size_t *size);
