#include "session/census_process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/free_memory.h"
#include "base/log.h"
#include "format/census/heapsnapshot.h"
#include "format/census/transfer.h"
#include "session/low_priority.h"
#include "v8/census/census.h"

#define LOCK_DIRECTORY "/run/nodeprof"
#define LOCK_PATH LOCK_DIRECTORY "/census.lock"
/* Enough for a walk. */
#define LEAST_MEMORY (64 * MIB)
#define COPY_TRIES 3
/* The child's exit status for a copy that was made but is not whole. Others are an errno. */
#define EXIT_TORN EBADMSG

struct job {
	const struct v8_source *source;
	bool copies;
	uint64_t memory_limit;
	FILE *snapshot;
};

int census_wait_for_turn(void)
{
	int fd, err = 0;

	mkdir(LOCK_DIRECTORY, 0755);
	fd = open(LOCK_PATH, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	/* Without root, runs of one binary still take turns. */
	if (fd < 0)
		fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (flock(fd, LOCK_EX | LOCK_NB)) {
		log_info("waiting for another census on this host to finish.");
		err = flock(fd, LOCK_EX) ? -errno : 0;
	}
	if (err)
		close(fd);
	return err ?: fd;
}

static void step_back(uint64_t memory_limit)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");
	struct rlimit limit;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "nodeprof-census");
	if (score) {
		fputs("1000", score);
		fclose(score);
	}
	/* A core dump would hold the target's data. */
	prctl(PR_SET_DUMPABLE, 0);
	if (!getrlimit(RLIMIT_DATA, &limit)) {
		limit.rlim_cur = MIN(limit.rlim_cur, memory_limit);
		setrlimit(RLIMIT_DATA, &limit);
	}
}

static int write_snapshot(void *stream, struct heap_graph *graph)
{
	heapsnapshot_write(stream, graph);
	return fflush(stream) || ferror(stream) ? -(errno ?: EIO) : 0;
}

struct counting {
	struct v8_copy *copy;
	struct census *census;
	FILE *snapshot;
};

static int count(void *context)
{
	const struct counting *counting = context;

	return v8_census_of_copy(counting->copy, counting->census,
				 counting->snapshot ? write_snapshot : NULL, counting->snapshot);
}

static int copy_and_count(const struct job *job, struct census *census)
{
	struct counting counting = { .census = census, .snapshot = job->snapshot };
	struct v8_source source = *job->source;
	int err = v8_copy_take(&source, &counting.copy);

	if (err)
		return err;
	log_debug("copied the heap in %u rounds", counting.copy->round);
	err = run_at_low_priority(count, &counting, &source.outside);
	log_debug("%llu references of the copy led to no object",
		  (unsigned long long)census->broken_references);
	v8_copy_free(counting.copy);
	return err == -EAGAIN ? -EXIT_TORN : err;
}

static int run_here(const struct job *job, struct census *census)
{
	census_clear(census);
	return job->copies ? copy_and_count(job, census) : v8_census_by_walk(job->source, census);
}

static int run_child(const struct job *job, int fd, struct census *census)
{
	FILE *out = fdopen(fd, "w");
	int err;

	if (!out)
		return -ENOMEM;
	step_back(job->copies ? job->memory_limit : RLIM_INFINITY);
	err = run_here(job, census);
	if (!err)
		census_transfer_write(out, census);
	return fclose(out) ? -EPIPE : err;
}

static int collect(pid_t child, int fd, struct census *census)
{
	FILE *in = fdopen(fd, "r");
	int err = in ? census_transfer_read(in, census) : -ENOMEM, status = 0;

	/* Only a signal makes reading a pipe fail. */
	if (in && ferror(in))
		err = -EINTR;
	if (err == -EINTR || err == -ENOMEM)
		kill(child, SIGKILL);
	in ? fclose(in) : close(fd);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (err != -EBADMSG)
		return err;
	if (WIFSIGNALED(status)) {
		log_warning("the process that took the census died: %s.",
			    strsignal(WTERMSIG(status)));
		return WTERMSIG(status) == SIGKILL ? -ENOMEM : -ECHILD;
	}
	return -WEXITSTATUS(status) ?: -ECHILD;
}

static int run_apart(const struct job *job, struct census *census)
{
	int ends[2], err;
	pid_t child;

	census_clear(census);
	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	child = fork();
	if (!child) {
		close(ends[0]);
		_exit(-run_child(job, ends[1], census));
	}
	err = child < 0 ? -errno : 0;
	close(ends[1]);
	if (err)
		close(ends[0]);
	return err ?: collect(child, ends[0], census);
}

static int try_methods(struct job job, const v8_pages *pages, __typeof__(run_here) *run,
		       struct census *census)
{
	enum census_method method = CENSUS_WALKED_FOR_MEMORY;
	int err = -EXIT_TORN;

	if (!job.source->isolate.global_handles) {
		method = CENSUS_WALKED_FOR_LAYOUT;
	} else if (v8_census_memory_needed(pages) <= job.memory_limit) {
		for (int tries = 0; err == -EXIT_TORN && tries < COPY_TRIES; tries++)
			err = run(&job, census);
		if (err == -EAGAIN || err == -EXIT_TORN)
			method = CENSUS_WALKED_FOR_COLLECTIONS;
		else if (err != -ENOMEM)
			return err;
	}
	job.copies = false;
	err = run(&job, census);
	census->method = method;
	return err;
}

int census_take(const struct v8_source *source, const v8_pages *pages, FILE *snapshot,
		struct census *census)
{
	/* A quarter of what is free is left to everything else. */
	return try_methods((struct job){ source, true, free_memory_bytes("") / 4 * 3, snapshot },
			   pages, run_apart, census);
}

uint64_t census_step_back(void)
{
	/* Nobody asked for this one, and its target is growing into the same memory. */
	uint64_t limit = free_memory_bytes("") / 2;

	step_back(MAX(limit, LEAST_MEMORY));
	return limit;
}

int census_take_here(const struct v8_source *source, const v8_pages *pages, uint64_t memory_limit,
		     struct census *census)
{
	return try_methods((struct job){ source, true, memory_limit }, pages, run_here, census);
}
