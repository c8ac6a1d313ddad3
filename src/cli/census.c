/*
 * One census for `record` or the service: an order on standard input, and a digest on standard
 * output. It opens the target's memory and Node's binary, and gives up its privilege before it
 * reads either.
 */
#include "cli/census.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "report/heap/digest.h"
#include "service/privilege/sandbox.h"
#include "session/census_process.h"
#include "v8/process.h"

/* On a saturated host it gets next to no CPU, and must not hold its memory and its turn for ever.
 */
#define LONGEST_SECONDS 600

static struct census_order order;
static struct target *target;
static int node_fd;

static int open_held_file(const struct access_request *request)
{
	if (request->kind == ACCESS_MAPPED_FILE && request->start == order.node_start)
		return fcntl(node_fd, F_DUPFD_CLOEXEC, 0);
	if (request->kind == ACCESS_PROC_FILE && strcmp(request->path, "maps") == 0)
		return fcntl(target->maps_fd, F_DUPFD_CLOEXEC, 0);
	return -EPERM;
}

static int open_target(struct error *error)
{
	int err = target_open((pid_t)order.pid, &target, error);

	if (err)
		return err;
	node_fd = target->id.start_ticks != order.start_ticks
			  ? -ESRCH
			  : target_open_mapped(target, &(struct mapping){ .start = order.node_start,
									  .end = order.node_end });
	if (node_fd < 0)
		return fail(error, node_fd, "cannot open its Node: %s.", strerror(-node_fd));
	access_delegate_to(open_held_file);
	return 0;
}

static int find_source(struct v8_process *process, struct v8_source *source, struct error *error)
{
	int err =
		v8_process_open(target, process, error) ?: v8_process_find_threads(process, error);

	if (err)
		return err;
	vec_for_each(thread, &process->threads)
		if (thread->isolate.address == order.isolate)
			return v8_thread_source(process, thread, source, error);
	return fail(error, -ESRCH, "its thread has ended.");
}

static int take(uint64_t memory_limit, struct census_digest *digest, struct error *error)
{
	struct v8_process process;
	struct v8_source source;
	struct v8_epoch epoch;
	struct census census;
	v8_pages pages = {};
	int err = find_source(&process, &source, error);

	census_init(&census);
	err = err
		      ?: v8_source_list_pages(&source, clock_monotonic() + source.patience_ns,
					      &epoch, &pages);
	err = err ?: census_take_here(&source, &pages, memory_limit, &census);
	err = err ?: census_digest_make(&census, digest);
	census_free(&census);
	vec_free(&pages);
	v8_process_close(&process);
	return err;
}

int census_main(const char *user)
{
	static struct census_digest digest;
	struct error error = { "" };
	struct account account;
	uint64_t memory_limit;
	int err;

	if (isatty(STDIN_FILENO) || !fread(&order, sizeof(order), 1, stdin)) {
		log_info("only nodeprof itself runs that. For a census, try 'nodeprof heap'.");
		return EXIT_FAILURE;
	}
	syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(LONGEST_SECONDS);
	err = census_wait_for_turn();
	memory_limit = census_step_back();
	if (err >= 0)
		err = sandbox_find_account(user, &account, &error)
			      ?: open_target(&error)
			      ?: sandbox_enter_for_census(&account, &error)
			      ?: take(memory_limit, &digest, &error);
	if (err)
		log_info("no census of %d: %s", (int)order.pid,
			 *error.message ? error.message : strerror(-err));
	return err || !fwrite(&digest, sizeof(digest), 1, stdout) || fflush(stdout) ? EXIT_FAILURE
										    : EXIT_SUCCESS;
}
