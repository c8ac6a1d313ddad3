#include "service/privilege/broker_client.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static int broker = -1;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* The answer is an errno, and with 0 a descriptor. */
static int ask(const struct request *request, int sent_fd)
{
	int answer = 0, fd = -1, err;

	pthread_mutex_lock(&turn);
	err = channel_send(broker, request, sizeof(*request), sent_fd);
	if (!err)
		err = channel_receive(broker, &answer, sizeof(answer), &fd);
	pthread_mutex_unlock(&turn);
	return err ?: answer ?: fd;
}

/* A file of nodeprof's own, under --source-maps, needs no privilege and gets none. */
static int open_own_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return fd;
	close(fd);
	return -EINVAL;
}

static int ask_to_open(const struct access_request *request)
{
	if (request->kind == ACCESS_READABLE_FILE && request->process.pid == getpid())
		return open_own_file(request->path);
	return ask(&(struct request){ REQUEST_OPEN, .open = *request }, -1);
}

static int ask_for_uprobe(const struct uprobe_request *request, int program_fd)
{
	return ask(&(struct request){ REQUEST_UPROBE, .uprobe = *request }, program_fd);
}

static int ask_for_cpu_timer(const struct cpu_timer_request *request)
{
	return ask(&(struct request){ REQUEST_CPU_TIMER, .cpu_timer = *request }, -1);
}

int broker_client_start_census(const struct census_order *order)
{
	return ask(&(struct request){ REQUEST_CENSUS, .census = *order }, -1);
}

static int ask_for_watchpoint(const struct watchpoint_request *request)
{
	return ask(&(struct request){ REQUEST_WATCHPOINT, .watchpoint = *request }, -1);
}

void broker_client_start(int channel)
{
	broker = channel;
	access_delegate_to(ask_to_open);
	uprobe_delegate_to(ask_for_uprobe);
	cpu_timer_delegate_to(ask_for_cpu_timer);
	watchpoint_delegate_to(ask_for_watchpoint);
}

int broker_client_tell(enum request_type type)
{
	return channel_send(broker, &(struct request){ type }, sizeof(struct request), -1);
}
