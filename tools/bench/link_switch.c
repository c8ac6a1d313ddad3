/*
 * Preloaded into any build of nodeprof. From SIGUSR1 to SIGUSR2 its programs on the tracepoints
 * that TRACEPOINTS names are detached. Each signal is answered on standard error.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 1024
#define INFO_SIZE 1024

/* By the descriptor of each link, that of its program; or 0. */
static int programs[MAX_DESCRIPTORS];

/* The word after `field` in the kernel's account of a descriptor, or "". */
static const char *read_field(int fd, const char *field, char text[INFO_SIZE])
{
	ssize_t size;
	char *found;
	int file;

	snprintf(text, INFO_SIZE, "/proc/self/fdinfo/%d", fd);
	file = open(text, O_RDONLY);
	size = read(file, text, INFO_SIZE - 1);
	close(file);
	text[size > 0 ? size : 0] = '\0';
	found = strstr(text, field);
	if (!found)
		return "";
	found += strlen(field) + 1;
	found[strcspn(found, "\n")] = '\0';
	return found;
}

static void find_links(void)
{
	const char *wanted = getenv("TRACEPOINTS") ?: "";
	char text[INFO_SIZE];

	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
		const char *name = read_field(fd, "tp_name:", text);
		union bpf_attr program = { 0 };

		if (!*name || !strstr(wanted, name))
			continue;
		program.prog_id = strtoul(read_field(fd, "prog_id:", text), NULL, 10);
		programs[fd] =
			(int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &program, sizeof(program));
	}
}

static void on_signal(int number)
{
	const char *answer = number == SIGUSR1 ? "links off\n" : "links on\n";
	static int has_links;

	if (!has_links++)
		find_links();
	for (int link = 0; link < MAX_DESCRIPTORS; link++) {
		union bpf_attr attach = { .raw_tracepoint.prog_fd = programs[link] };
		int fd;

		if (!programs[link])
			continue;
		fd = number == SIGUSR1 ? open("/dev/null", O_RDONLY)
				       : (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach,
						      sizeof(attach));
		if (dup2(fd, link) < 0 || close(fd))
			abort();
	}
	if (write(STDERR_FILENO, answer, strlen(answer)) < 0)
		abort();
}

__attribute__((constructor)) static void start(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
}
