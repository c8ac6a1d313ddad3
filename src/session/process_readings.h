/* The process_* metrics and nodejs_version_info. */
#pragma once

#include "family/family.h"

struct process_readings {
	int stat_fd, descriptors_fd, limits_fd;
	struct proc_stat stat;	    /* the latest; it stays once the process is gone */
	uint64_t start_time;	    /* Unix time */
	uint64_t cpu_ns;	    /* 0 until it is known */
	uint64_t open_fds, max_fds; /* likewise */
	uint64_t slow_read_at;
};

void process_readings_open(struct process_readings *readings, const struct target *target);
void process_readings_close(struct process_readings *readings);

/* Returns the CPU time that the process has used since the last call. */
uint64_t process_readings_update(struct process_readings *readings, const struct target *target,
				 uint64_t now);
void process_readings_publish(const struct process_readings *readings, struct tracee *tracee);
