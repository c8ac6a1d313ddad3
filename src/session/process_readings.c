#include "session/process_readings.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define SLOW_READ_INTERVAL (10 * SECOND)

void process_readings_open(struct process_readings *readings, const struct target *target)
{
	*readings = (struct process_readings){
		.stat_fd = target_open_file(target, ACCESS_PROC_FILE, "stat"),
		.descriptors_fd = target_open_file(target, ACCESS_PROC_FILE, "fd"),
		.limits_fd = target_open_file(target, ACCESS_PROC_FILE, "limits"),
		.start_time = clock_unix() - proc_age_ns(target->id.start_ticks),
	};
}

void process_readings_close(struct process_readings *readings)
{
	file_close(&readings->stat_fd);
	file_close(&readings->descriptors_fd);
	file_close(&readings->limits_fd);
}

static uint64_t count_descriptors(int directory_fd)
{
	char entries[16 * KIB] __attribute__((aligned(8)));
	uint64_t count = 0;
	ssize_t size;

	lseek(directory_fd, 0, SEEK_SET);
	while ((size = getdents64(directory_fd, entries, sizeof(entries))) > 0) {
		const struct dirent64 *entry;

		for (ssize_t at = 0; at < size; at += entry->d_reclen) {
			entry = (const struct dirent64 *)(entries + at);
			count += entry->d_name[0] != '.';
		}
	}
	return count;
}

static uint64_t read_descriptor_limit(int limits_fd)
{
	static const char label[] = "Max open files";
	const char *line;
	uint64_t limit;
	char *text;

	if (file_read_all(limits_fd, 64 * KIB, &text, NULL))
		return 0;
	line = strstr(text, label);
	limit = line ? strtoull(line + strlen(label), NULL, 10) : 0;
	free(text);
	return limit;
}

uint64_t process_readings_update(struct process_readings *readings, const struct target *target,
				 uint64_t now)
{
	bool is_slow_read =
		!readings->slow_read_at || now - readings->slow_read_at >= SLOW_READ_INTERVAL;
	uint64_t before = readings->cpu_ns, cpu_ns = clock_process_cpu(target->id.pid);
	struct stat directory;
	struct proc_stat stat;

	if ((cpu_ns == before && !is_slow_read) || proc_stat_read_fd(readings->stat_fd, &stat))
		return 0;
	readings->cpu_ns = MAX(before, cpu_ns);
	/* A process that has exited has no memory to report, but did have. */
	if (!stat.virtual_bytes) {
		stat.virtual_bytes = readings->stat.virtual_bytes;
		stat.resident_bytes = readings->stat.resident_bytes;
	}
	readings->stat = stat;

	/* From Linux 6.2 the directory's size is the count. */
	if (!fstat(readings->descriptors_fd, &directory) && directory.st_size)
		readings->open_fds = directory.st_size;
	else if (is_slow_read)
		readings->open_fds = count_descriptors(readings->descriptors_fd);
	if (is_slow_read) {
		readings->max_fds = read_descriptor_limit(readings->limits_fd);
		readings->slow_read_at = now;
	}
	return before ? readings->cpu_ns - before : 0;
}

static void set_reading(struct tracee *tracee, enum metric_id metric, double value)
{
	tracee_set(tracee, SERIES(metric, tracee->service, tracee->pid_label), value);
}

static void publish_version(struct tracee *tracee)
{
	const char *version = symbolizer_node_version(tracee->symbolizer);
	char label[64], parts[64], *rest = parts;
	const char *major, *minor;

	snprintf(label, sizeof(label), "v%s", version);
	text_copy(parts, sizeof(parts), version);
	major = strsep(&rest, ".");
	minor = strsep(&rest, ".");
	if (rest)
		tracee_set(tracee,
			   SERIES(METRIC_NODE_VERSION, tracee->service, tracee->pid_label, label,
				  major, minor, strsep(&rest, "-")),
			   1);
}

void process_readings_publish(const struct process_readings *readings, struct tracee *tracee)
{
	double user = to_seconds(proc_ticks_to_ns(readings->stat.user_ticks));
	double system = to_seconds(proc_ticks_to_ns(readings->stat.system_ticks));

	publish_version(tracee);
	if (!readings->slow_read_at)
		return;
	set_reading(tracee, METRIC_PROCESS_CPU,
		    readings->cpu_ns ? to_seconds(readings->cpu_ns) : user + system);
	set_reading(tracee, METRIC_PROCESS_CPU_USER, user);
	set_reading(tracee, METRIC_PROCESS_CPU_SYSTEM, system);
	set_reading(tracee, METRIC_PROCESS_RESIDENT_MEMORY, readings->stat.resident_bytes);
	set_reading(tracee, METRIC_PROCESS_VIRTUAL_MEMORY, readings->stat.virtual_bytes);
	set_reading(tracee, METRIC_PROCESS_START_TIME,
		    to_seconds(readings->start_time - readings->start_time % SECOND));
	if (readings->open_fds)
		set_reading(tracee, METRIC_PROCESS_OPEN_FDS, readings->open_fds);
	if (readings->max_fds)
		set_reading(tracee, METRIC_PROCESS_MAX_FDS, readings->max_fds);
}
