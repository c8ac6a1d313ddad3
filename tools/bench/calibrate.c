/*
 * The costs that BPF's own statistics leave out, for the benchmark. Each answer is a line of JSON.
 *
 *   calibrate traps      nanoseconds for a uprobe's trap, a sampling timer's interrupt, a system
 *                        call's two tracepoints, and what the statistics give an empty program
 *   calibrate syscalls   nanoseconds for a system call that no probe wants, and for a read
 *   calibrate stats      keeps the kernel timing BPF programs until its input ends
 */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define REPEATS 30
#define TIMER_PERIOD (100 * MICROSECOND)
#define INTERRUPTS 5000
#define SHORTEST_INTERRUPT_NS 400

static int zero_fd;

/* Built with a frame pointer, so that it starts with a push as Node's functions do. */
__attribute__((noinline)) static void probed(void)
{
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

static void unwanted_call(void)
{
	syscall(SYS_getppid);
}

static void read_call(void)
{
	char byte;

	if (read(zero_fd, &byte, 1) != 1)
		err(1, "/dev/zero");
}

/* The best of several runs, which leaves out what else the machine was doing. */
static double ns_per_call(void (*function)(void), int calls)
{
	uint64_t best = UINT64_MAX;

	for (int repeat = 0; repeat < REPEATS; repeat++) {
		uint64_t start = clock_monotonic(), elapsed;

		for (int i = 0; i < calls; i++)
			function();
		elapsed = clock_monotonic() - start;
		best = MIN(best, elapsed);
	}
	return (double)best / calls;
}

static int load_empty_program(enum bpf_prog_type type)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };

	return bpf_prog_load(type, "empty", "Dual BSD/GPL", return_zero, ARRAY_SIZE(return_zero),
			     NULL);
}

static int attach_empty_program(struct perf_event_attr *attributes, enum bpf_prog_type type)
{
	int program = load_empty_program(type), event;

	attributes->size = sizeof(*attributes);
	event = syscall(SYS_perf_event_open, attributes, 0, -1, -1, 0);
	if (program < 0 || event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "attaching an empty BPF program");
	close(program);
	return event;
}

/* Turns an address in the program, which comes first, into an offset in its file. */
static int to_file_offset(struct dl_phdr_info *program, size_t size, void *address)
{
	uint64_t own = *(uint64_t *)address - program->dlpi_addr;

	(void)size;
	for (const ElfW(Phdr) *part = program->dlpi_phdr;
	     part < program->dlpi_phdr + program->dlpi_phnum; part++)
		if (part->p_type == PT_LOAD && own - part->p_vaddr < part->p_filesz)
			*(uint64_t *)address = own - part->p_vaddr + part->p_offset;
	return 1;
}

static int compare_gaps(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

/* An interrupt shows as a gap between two readings of the clock, and nearly all are the timer's. */
static int median_interrupt_ns(void)
{
	int gaps[INTERRUPTS];
	size_t count = 0;

	for (uint64_t before = clock_monotonic(), now; count < INTERRUPTS; before = now) {
		now = clock_monotonic();
		if (now - before > SHORTEST_INTERRUPT_NS)
			gaps[count++] = (int)(now - before);
	}
	qsort(gaps, count, sizeof(*gaps), compare_gaps);
	return gaps[count / 2];
}

static int enable_statistics(void)
{
	int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

	if (fd < 0)
		err(1, "enabling BPF statistics");
	return fd;
}

static void measure_tracepoints(double *call_ns, double *empty_run_ns)
{
	double bare = ns_per_call(unwanted_call, 20000);
	int program = load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT);
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	if (bpf_raw_tracepoint_open("sys_enter", program) < 0 ||
	    bpf_raw_tracepoint_open("sys_exit", program) < 0)
		err(1, "attaching an empty BPF program");
	*call_ns = ns_per_call(unwanted_call, 20000) - bare;
	enable_statistics();
	ns_per_call(unwanted_call, 2000);
	if (bpf_obj_get_info_by_fd(program, &info, &size))
		err(1, "reading BPF statistics");
	*empty_run_ns = (double)info.run_time_ns / (double)info.run_cnt;
}

static void measure_traps(void)
{
	struct perf_event_attr timer = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = TIMER_PERIOD };
	struct perf_event_attr uprobe = { .uprobe_path = (uintptr_t) "/proc/self/exe",
					  .probe_offset = (uintptr_t)probed };
	double bare = ns_per_call(probed, 5000), trap_ns, call_ns, empty_run_ns;
	int event = attach_empty_program(&timer, BPF_PROG_TYPE_PERF_EVENT);
	int interrupt_ns = median_interrupt_ns();
	char *type;

	close(event);
	if (file_read_path("/sys/bus/event_source/devices/uprobe/type", 64 * KIB, &type, NULL))
		errx(1, "the kernel has no uprobes");
	uprobe.type = strtoul(type, NULL, 10);
	free(type);
	dl_iterate_phdr(to_file_offset, &uprobe.probe_offset);
	attach_empty_program(&uprobe, BPF_PROG_TYPE_KPROBE);
	trap_ns = ns_per_call(probed, 5000) - bare;
	measure_tracepoints(&call_ns, &empty_run_ns);
	printf("{\"uprobe\":%.0f,\"timer\":%d,\"call\":%.0f,\"emptyRun\":%.0f}\n", trap_ns,
	       interrupt_ns, call_ns, empty_run_ns);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	if (strcmp(mode, "traps") == 0) {
		measure_traps();
	} else if (strcmp(mode, "syscalls") == 0) {
		zero_fd = open("/dev/zero", O_RDONLY);
		printf("{\"unwanted\":%.1f,\"read\":%.1f}\n", ns_per_call(unwanted_call, 20000),
		       ns_per_call(read_call, 20000));
	} else if (strcmp(mode, "stats") == 0) {
		enable_statistics();
		puts("{}");
		fflush(stdout);
		while (getchar() != EOF)
			;
	} else {
		errx(2, "give traps, syscalls or stats");
	}
	return 0;
}
