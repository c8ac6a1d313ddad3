#include "hooks/uprobe_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

/* In a perf event's config: see /sys/bus/event_source/devices/uprobe/format. */
#define PERF_SEMAPHORE_SHIFT 32

/* Each claims to be a page long. */
#define MAX_SYSFS_FILE (64 * KIB)

/* BPF_LINK_CREATE's part of union bpf_attr. */
struct multi_link_attr {
	uint32_t program_fd, target_fd, attach_type, flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, uprobe_flags;
	int32_t pid;
	uint32_t reserved;
};

static int create_multi_link(const char *path, const struct uprobe_places *places, int program_fd)
{
	struct multi_link_attr attr = {
		.program_fd = program_fd,
		.attach_type = ATTACH_TYPE_UPROBE_MULTI,
		.path = path,
		.offsets = places->offsets,
		.semaphore_offsets = places->semaphore_offsets,
		.cookies = places->cookies,
		.count = places->count,
		.pid = places->pid,
	};
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? -errno : (int)fd;
}

static int perf_uprobe_type(void)
{
	char *text;
	long type;

	if (file_read_path("/sys/bus/event_source/devices/uprobe/type", MAX_SYSFS_FILE, &text,
			   NULL))
		return -EOPNOTSUPP;
	type = strtol(text, NULL, 10);
	free(text);
	return type > 0 ? (int)type : -EOPNOTSUPP;
}

static int create_perf_link(const char *path, const struct uprobe_places *places, int program_fd)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = places->cookies[0]);
	int type = perf_uprobe_type(), event, link;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = type,
		.config = places->semaphore_offsets[0] << PERF_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = places->offsets[0],
	};

	if (type < 0)
		return type;
	if (places->semaphore_offsets[0] > UINT32_MAX)
		return -EFBIG;
	event = (int)syscall(SYS_perf_event_open, &attr, places->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
	close(event); /* the link holds it */
	return link;
}

int uprobe_link_create(const struct uprobe_places *places, int program_fd)
{
	char path[32];
	int link;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", places->file_fd);
	link = create_multi_link(path, places, program_fd);
	return link == -EINVAL && places->count == 1 ? create_perf_link(path, places, program_fd)
						     : link;
}

static bool test_multi_uprobes(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_TYPE_UPROBE_MULTI);
	const struct bpf_insn nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", nothing,
				    ARRAY_SIZE(nothing), &options);
	bool works;

	if (program < 0)
		return false;
	/*
	 * A kernel that has them gets as far as refusing the directory. The first such kernels saw
	 * only a process's main thread; the change that mended this also refuses a negative PID.
	 */
	works = create_multi_link("/", &(struct uprobe_places){ .count = 1 }, program) == -EBADF &&
		create_multi_link("/", &(struct uprobe_places){ .pid = -1, .count = 1 }, program) ==
			-EINVAL;
	close(program);
	return works;
}

bool kernel_has_multi_uprobes(void)
{
	static int known = -1;

	/* The variable lets a test take the older way on any kernel. */
	if (known < 0)
		known = !getenv("NODEPROF_NO_MULTI_UPROBES") && test_multi_uprobes();
	return known;
}
