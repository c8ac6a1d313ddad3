/*
 * Forks every few milliseconds. For each line of input it prints how long the forks since the last
 * took. It runs ahead of all ordinary processes, so that it measures the kernel's locks and not the
 * wait for a CPU.
 */
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_MS 10

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_fork(void)
{
	double start = now_ms(), end;
	pid_t child = fork();

	if (!child)
		_exit(0);
	end = now_ms();
	if (child < 0 || waitpid(child, NULL, 0) < 0)
		err(1, "cannot fork");
	return end - start;
}

int main(void)
{
	char line[64];

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "cannot take a real-time priority");
	do {
		double longest = time_fork();

		while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, PAUSE_MS)) {
			double ms = time_fork();

			longest = ms > longest ? ms : longest;
		}
		printf("{\"longest\":%.2f}\n", longest);
		fflush(stdout);
	} while (read(STDIN_FILENO, line, sizeof(line)) > 0);
	return 0;
}
