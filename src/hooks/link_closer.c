#include "hooks/link_closer.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/vec.h"

#define MAX_THREADS 256
#define THREAD_STACK (256 * KIB)
/* In a hurry about this many places overlap, or more while that makes fewer than this many links.
 */
#define HURRIED_PLACES 3
#define HURRIED_LINKS 32
/* Each link holds a descriptor, so a longer queue is a reason to hurry. */
#define MAX_CALM_QUEUE 1024

struct queued_link {
	int fd;
	uint64_t place;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t all_closed;
	/* The first `ready` are of the place whose turn it is. The rest wait for theirs. */
	VEC(struct queued_link) queue;
	size_t ready, last_turn; /* how many that place had */
	size_t closing, threads; /* a thread that is not closing is about to look for a link */
	bool is_hurried;
} closer = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void give_turn_to(uint64_t place)
{
	vec_for_each(link, &closer.queue) {
		struct queued_link other = closer.queue.items[closer.ready];

		if (link->place == place) {
			closer.queue.items[closer.ready++] = *link;
			*link = other;
		}
	}
	closer.last_turn = closer.ready;
}

static bool may_begin_turn(void)
{
	if (!closer.is_hurried && closer.queue.count <= MAX_CALM_QUEUE)
		return !closer.closing;
	return closer.closing < MAX(HURRIED_LINKS, (HURRIED_PLACES - 1) * closer.last_turn + 1);
}

static bool has_ready_link(void)
{
	if (!closer.ready && closer.queue.count && may_begin_turn())
		give_turn_to(closer.queue.items[0].place);
	return closer.ready;
}

static int take_ready_link(void)
{
	struct queued_link *last_ready = &closer.queue.items[--closer.ready];
	int fd = last_ready->fd;

	*last_ready = closer.queue.items[--closer.queue.count];
	return fd;
}

static void add_thread_if_needed(void);

/* With the lock held, as one of `threads`. */
static void close_ready_links(void)
{
	while (has_ready_link()) {
		int fd = take_ready_link();

		closer.closing++;
		add_thread_if_needed();
		pthread_mutex_unlock(&closer.lock);
		close(fd);
		pthread_mutex_lock(&closer.lock);
		closer.closing--;
	}
	if (--closer.threads)
		return;
	vec_free(&closer.queue);
	closer.is_hurried = false;
	pthread_cond_broadcast(&closer.all_closed);
}

static void *run_thread(void *unused)
{
	pthread_mutex_lock(&closer.lock);
	close_ready_links();
	pthread_mutex_unlock(&closer.lock);
	return unused;
}

static void add_thread_if_needed(void)
{
	sigset_t all, before;
	pthread_attr_t attr;
	pthread_t thread;

	if (closer.threads > closer.closing || closer.threads == MAX_THREADS || !has_ready_link() ||
	    pthread_attr_init(&attr))
		return;
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, THREAD_STACK);
	/* Signals are for the main thread, whose wait they end. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	closer.threads += !pthread_create(&thread, &attr, run_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);
}

void link_closer_add(int fd, uint64_t place)
{
	struct queued_link link = { fd, place };
	bool is_queued;

	pthread_mutex_lock(&closer.lock);
	is_queued = vec_push(&closer.queue, link);
	add_thread_if_needed();
	if (!closer.threads) { /* none could be started, so this one does the work */
		closer.threads++;
		close_ready_links();
	}
	pthread_mutex_unlock(&closer.lock);
	if (!is_queued)
		close(fd);
}

void link_closer_hurry(void)
{
	pthread_mutex_lock(&closer.lock);
	closer.is_hurried = closer.threads;
	add_thread_if_needed();
	pthread_mutex_unlock(&closer.lock);
}

void link_closer_finish(void)
{
	link_closer_hurry();
	pthread_mutex_lock(&closer.lock);
	while (closer.threads)
		pthread_cond_wait(&closer.all_closed, &closer.lock);
	pthread_mutex_unlock(&closer.lock);
}
