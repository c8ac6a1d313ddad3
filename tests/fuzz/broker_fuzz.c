/*
 * The broker's judgement of any message, with the fuzzer itself as the one target. Nothing that it
 * allows is carried out.
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/privilege/broker.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct permits permits;
static struct process_id own;
static int ends[2];

static void set_up(void)
{
	struct proc_stat stat;

	own.pid = getpid();
	permits_init(&permits);
	if (proc_stat_read(own.pid, &stat) || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) ||
	    permits_choose(&permits, &(struct target_choice){ { own.pid }, 1 }))
		abort();
	own.start_ticks = stat.start_ticks;
	permits.is_starting = false;
}

static void check_allowed(const struct request *request)
{
	const struct access_request *open = &request->open;

	if (request->type == REQUEST_CPU_TIMER) /* concerns no process */
		return;
	if (request->type == REQUEST_WATCHPOINT) {
		if (request->watchpoint.process.pid != own.pid)
			abort();
		return;
	}
	if (request->type == REQUEST_CENSUS) {
		if ((pid_t)request->census.pid != own.pid)
			abort();
		return;
	}
	if ((request->type == REQUEST_OPEN ? open->process : request->uprobe.process).pid !=
	    own.pid)
		abort();
	if (request->type == REQUEST_OPEN && open->kind == ACCESS_PROC_FILE &&
	    (strchr(open->path, '.') || strstr(open->path, "auxv") || strstr(open->path, "fd/")))
		abort();
}

/* The first byte says whether to pad the message, and whether to put in the target's identity. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request sent = { 0 }, received;
	size_t length = MIN(size - 1, sizeof(sent));
	int fd;

	if (size < 2)
		return 0;
	if (!own.pid)
		set_up();
	memcpy(&sent, data + 1, length);
	if (data[0] & 1)
		length = sizeof(sent);
	if (data[0] & 2)
		sent.open.process = own;

	if (!channel_send(ends[0], &sent, length, -1) &&
	    !channel_receive(ends[1], &received, sizeof(received), &fd) &&
	    !broker_judge(&permits, &received))
		check_allowed(&received);
	return 0;
}
