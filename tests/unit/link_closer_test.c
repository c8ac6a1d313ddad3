/* The order in which links are closed. A link here is a number that close() below holds on to. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unit/unit.h"

#include "hooks/link_closer.h"

#define FIRST_LINK 1000000
#define PLACES 5

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	int closing[PLACES], closing_in_all, closed;
	int permits; /* how many more may finish */
} kernel = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

int close(int fd)
{
	if (fd < FIRST_LINK)
		return (int)syscall(SYS_close, fd);
	pthread_mutex_lock(&kernel.lock);
	kernel.closing[fd % PLACES]++;
	kernel.closing_in_all++;
	pthread_cond_broadcast(&kernel.changed);
	while (!kernel.permits)
		pthread_cond_wait(&kernel.changed, &kernel.lock);
	kernel.permits--;
	kernel.closing[fd % PLACES]--;
	kernel.closing_in_all--;
	kernel.closed++;
	pthread_cond_broadcast(&kernel.changed);
	pthread_mutex_unlock(&kernel.lock);
	return 0;
}

/* Waits until that many are being closed at once, and lets them end. Returns their places' count.
 */
static int end_round(int links)
{
	int places = 0, closed;

	pthread_mutex_lock(&kernel.lock);
	while (kernel.closing_in_all < links)
		pthread_cond_wait(&kernel.changed, &kernel.lock);
	for (int place = 0; place < PLACES; place++)
		places += kernel.closing[place] > 0;
	closed = kernel.closed + links;
	kernel.permits = links;
	pthread_cond_broadcast(&kernel.changed);
	while (kernel.closed < closed)
		pthread_cond_wait(&kernel.changed, &kernel.lock);
	pthread_mutex_unlock(&kernel.lock);
	return places;
}

static void add_processes(int count)
{
	for (int fd = FIRST_LINK; fd < FIRST_LINK + count * PLACES; fd++)
		link_closer_add(fd, fd % PLACES);
}

static void places_take_turns_and_their_links_go_together(void **state)
{
	const int processes = 20;

	(void)state;
	link_closer_add(FIRST_LINK, 0); /* holds up the rest until all are queued */
	add_processes(processes);
	assert_int_equal(end_round(1), 1);
	for (int turn = 0; turn < PLACES; turn++)
		assert_int_equal(end_round(processes), 1);
	link_closer_finish();
	assert_int_equal(kernel.closed, 1 + processes * PLACES);
}

static void in_a_hurry_a_few_links_all_go_at_once(void **state)
{
	(void)state;
	add_processes(1);
	link_closer_hurry();
	assert_int_equal(end_round(PLACES), PLACES);
	link_closer_finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places_take_turns_and_their_links_go_together),
		cmocka_unit_test(in_a_hurry_a_few_links_all_go_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
