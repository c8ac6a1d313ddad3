#include "service/hub.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "model/merge.h"
#include "service/drops.h"
#include "service/totals.h"

#define REFRESH_PATIENCE (2 * SECOND)
#define CANCEL_CHECK_INTERVAL (100 * MILLISECOND)
#define STUCK_AFTER (10 * SECOND)
#define MAX_UNWRITTEN (120 * SECOND)

/* A client's own recording, which gets every take while it is open. */
struct window {
	struct recording *recording;
	struct merge_filter filter;
	int err;
};

struct hub {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	int wake_fd;
	bool is_closed;
	uint64_t last_step;
	/* Requests for a take are numbered; one take answers all that came before it began. */
	uint64_t asked, being_answered, answered;

	struct totals totals;
	struct recording *open, *sealed; /* segments of history; either may be NULL */
	bool sealed_is_handed_out;
	struct window windows[MAX_WINDOWS];
};

struct hub *hub_new(const struct write_options *options)
{
	struct hub *hub = calloc(1, sizeof(*hub));

	if (!hub)
		return NULL;
	hub->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (hub->wake_fd < 0) {
		free(hub);
		return NULL;
	}
	pthread_mutex_init(&hub->lock, NULL);
	pthread_cond_init(&hub->changed, NULL);
	totals_init(&hub->totals, options);
	hub->last_step = clock_monotonic();
	return hub;
}

static void unlock_and_announce(struct hub *hub)
{
	pthread_cond_broadcast(&hub->changed);
	pthread_mutex_unlock(&hub->lock);
}

/* False once there is no more to wait for. */
static bool wait_for_change(struct hub *hub, uint64_t deadline)
{
	struct timespec until = clock_timeout_at(deadline);

	return !hub->is_closed &&
	       pthread_cond_clockwait(&hub->changed, &hub->lock, CLOCK_MONOTONIC, &until) == 0;
}

int hub_wake_fd(const struct hub *hub)
{
	return hub->wake_fd;
}

bool hub_poll(struct hub *hub)
{
	eventfd_t ignored;
	bool is_asked;

	pthread_mutex_lock(&hub->lock);
	hub->last_step = clock_monotonic();
	is_asked = hub->asked > hub->being_answered;
	hub->being_answered = hub->asked;
	if (is_asked)
		eventfd_read(hub->wake_fd, &ignored);
	pthread_mutex_unlock(&hub->lock);
	return is_asked;
}

static int distribute(struct hub *hub, struct recording *taken)
{
	int err = totals_update(&hub->totals, &taken->metrics, clock_monotonic());

	array_for_each(window, hub->windows)
		if (window->recording && !window->err)
			window->err =
				recording_merge(window->recording, taken, &window->filter, NULL);
	if (!hub->open) {
		hub->open = taken;
		return err;
	}
	err = recording_merge(hub->open, taken, NULL, NULL) ?: err;
	recording_free(taken);
	return err;
}

void hub_publish(struct hub *hub, struct recording *taken)
{
	if (taken)
		drops_move_into(&taken->metrics);
	pthread_mutex_lock(&hub->lock);
	if (taken && distribute(hub, taken))
		drops_count(DROP_OUT_OF_MEMORY);
	hub->answered = hub->being_answered;
	unlock_and_announce(hub);
}

void hub_inherit(struct hub *hub, const struct metrics *metrics)
{
	pthread_mutex_lock(&hub->lock);
	if (totals_inherit(&hub->totals, metrics, clock_monotonic()))
		drops_count(DROP_OUT_OF_MEMORY);
	pthread_mutex_unlock(&hub->lock);
}

static void seal(struct hub *hub)
{
	hub->sealed = hub->open;
	hub->open = NULL;
	if (hub->sealed)
		recording_sort(hub->sealed);
}

/* The next segment says what is missing before it. */
static void drop_open_segment(struct hub *hub)
{
	struct recording *dropped = hub->open;
	struct loss loss = { LOSS_DROPPED, { dropped->start, dropped->end }, 1 };
	int err;

	hub->open = recording_new();
	err = hub->open ? 0 : -ENOMEM;
	vec_for_each(earlier, &dropped->coverage.losses)
		err = err ?: coverage_add_loss(&hub->open->coverage, earlier);
	if (err || coverage_add_loss(&hub->open->coverage, &loss))
		drops_count(DROP_OUT_OF_MEMORY);
	drops_count(DROP_HISTORY_SEGMENT);
	recording_free(dropped);
}

void hub_seal(struct hub *hub)
{
	pthread_mutex_lock(&hub->lock);
	if (!hub->sealed) {
		seal(hub);
	} else if (hub->open && hub->open->end - hub->open->start > MAX_UNWRITTEN) {
		drop_open_segment(hub);
	}
	unlock_and_announce(hub);
}

void hub_close(struct hub *hub)
{
	pthread_mutex_lock(&hub->lock);
	hub->is_closed = true;
	unlock_and_announce(hub);
}

const struct recording *hub_next_segment(struct hub *hub)
{
	const struct recording *segment;

	pthread_mutex_lock(&hub->lock);
	if (hub->sealed_is_handed_out) {
		recording_free(hub->sealed);
		hub->sealed = NULL;
	}
	while (!hub->sealed && !hub->is_closed)
		pthread_cond_wait(&hub->changed, &hub->lock);
	if (!hub->sealed)
		seal(hub);
	segment = hub->sealed;
	hub->sealed_is_handed_out = true;
	pthread_mutex_unlock(&hub->lock);
	return segment;
}

bool hub_is_sampling(struct hub *hub)
{
	bool is_sampling;

	pthread_mutex_lock(&hub->lock);
	is_sampling = !hub->is_closed && clock_monotonic() - hub->last_step < STUCK_AFTER;
	pthread_mutex_unlock(&hub->lock);
	return is_sampling;
}

static void refresh(struct hub *hub)
{
	uint64_t deadline = clock_monotonic() + REFRESH_PATIENCE;
	uint64_t number = ++hub->asked;

	eventfd_write(hub->wake_fd, 1);
	while (hub->answered < number && wait_for_change(hub, deadline))
		continue;
}

void hub_refresh(struct hub *hub)
{
	pthread_mutex_lock(&hub->lock);
	refresh(hub);
	pthread_mutex_unlock(&hub->lock);
}

int hub_copy_totals_for_scraper(struct hub *hub, uint64_t zero_after, struct metrics *metrics)
{
	int err;

	pthread_mutex_lock(&hub->lock);
	err = totals_copy(&hub->totals, zero_after, metrics);
	pthread_mutex_unlock(&hub->lock);
	return err;
}

int hub_copy_totals(struct hub *hub, struct metrics *metrics)
{
	return hub_copy_totals_for_scraper(hub, UINT64_MAX, metrics);
}

struct recording *hub_copy_unwritten(struct hub *hub)
{
	struct recording *copy = recording_new();
	int err = copy ? 0 : -ENOMEM;

	pthread_mutex_lock(&hub->lock);
	if (!err && hub->sealed)
		err = recording_merge(copy, hub->sealed, NULL, NULL);
	if (!err && hub->open)
		err = recording_merge(copy, hub->open, NULL, NULL);
	if (!err && !copy->start)
		copy->start = copy->end = clock_unix();
	pthread_mutex_unlock(&hub->lock);
	if (!err)
		return copy;
	recording_free(copy);
	return NULL;
}

static int fill_window(struct hub *hub, struct window *window, const struct profile_order *order)
{
	uint64_t now = clock_monotonic(), deadline = now + order->duration;

	for (; now < deadline && !hub->is_closed && !window->err; now = clock_monotonic()) {
		if (order->is_cancelled(order->context))
			window->err = -ECANCELED;
		else
			wait_for_change(hub, MIN(deadline, now + CANCEL_CHECK_INTERVAL));
	}
	if (!window->err)
		refresh(hub);
	window->recording = NULL;
	return window->err;
}

int hub_record(struct hub *hub, const struct profile_order *order, struct recording **recording)
{
	int err = -EBUSY;

	*recording = recording_new();
	if (!*recording)
		return -ENOMEM;
	pthread_mutex_lock(&hub->lock);
	refresh(hub);
	array_for_each(window, hub->windows) {
		if (window->recording)
			continue;
		*window = (struct window){ *recording, { .service = order->service } };
		err = fill_window(hub, window, order);
		break;
	}
	pthread_mutex_unlock(&hub->lock);
	if (err) {
		recording_free(*recording);
		*recording = NULL;
	}
	return err;
}
