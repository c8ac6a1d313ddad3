#include "service/progress.h"

#include <dirent.h>
#include <stdio.h>

#include "service/notify.h"

static int64_t count_entries(pid_t pid, const char *name)
{
	int64_t count = 0;
	DIR *directory;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	directory = opendir(path);
	if (!directory)
		return 0;
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

/* Grows as the worker gets on. */
static int64_t measure(const struct progress *progress)
{
	int64_t held;

	if (progress->phase == WORKER_KILLED)
		return clock_process_cpu(progress->pid);
	held = count_entries(progress->pid, "fd") + count_entries(progress->pid, "task");
	return progress->phase == WORKER_STARTING ? held : -held;
}

void progress_begin(struct progress *progress, pid_t pid, enum worker_phase phase)
{
	*progress = (struct progress){ pid, phase, INT64_MIN, clock_monotonic() };
}

bool progress_check(struct progress *progress)
{
	uint64_t now = clock_monotonic();
	int64_t reached;

	if (now - progress->checked_at < PROGRESS_INTERVAL_MS * MILLISECOND)
		return now - progress->advanced_at <= PROGRESS_PATIENCE;
	progress->checked_at = now;
	reached = measure(progress);
	if (reached > progress->best) {
		progress->best = reached;
		progress->advanced_at = now;
	}
	if (now - progress->advanced_at > PROGRESS_PATIENCE)
		return false;
	notify_watchdog();
	notify_extend_timeout(PROGRESS_PATIENCE);
	return true;
}
