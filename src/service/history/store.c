#include "service/history/store.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "service/history/file_io.h"
#include "service/history/summaries.h"

/* A summary is deleted only once all of it is too old, so it may be only this share of the limit.
 */
#define SUMMARY_SHARE_OF_AGE 4
#define MAX_UNWRITTEN_LOSSES 1000

static int lock_store(int history_fd, unsigned number)
{
	int fd = store_open(history_fd, number);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	return -EBUSY;
}

static int take_over(struct store *store)
{
	file_list files;
	int err = store_list(store->fd, &files);

	vec_for_each(file, &files)
		store->next_number = MAX(store->next_number, file->last + 2);
	vec_free(&files);
	history_remove_drafts(store->fd);
	store->clock = steady_clock_resume(store->history_fd);
	return err;
}

int store_claim(struct store *store, int history_fd, const struct history_limits *limits,
		struct error *error)
{
	*store = (struct store){ .history_fd = history_fd,
				 .fd = -1,
				 .limits = *limits,
				 .next_number = 1,
				 .summarised_window = UINT64_MAX,
				 .saving = PTHREAD_MUTEX_INITIALIZER };
	for (store->number = 1; store->number <= MAX_STORES; store->number++) {
		char name[16];
		int err;

		snprintf(name, sizeof(name), "%u", store->number);
		err = mkdirat(history_fd, name, 0700) && errno != EEXIST ? -errno : 0;
		if (!err && (store->fd = lock_store(history_fd, store->number)) < 0)
			continue;
		err = err ?: take_over(store);
		if (!err)
			return 0;
		file_close(&store->fd);
		return fail(error, err, "cannot keep history: %s. Choose another --state-dir.",
			    strerror(-err));
	}
	return fail(
		error, -EBUSY,
		"the limit of %d services to a state directory is reached. Choose another --state-dir.",
		MAX_STORES);
}

void store_release(struct store *store)
{
	store->is_released = true;
	pthread_mutex_lock(&store->saving);
	flock(store->fd, LOCK_UN);
	pthread_mutex_unlock(&store->saving);
	coverage_free(&store->unwritten);
}

static int save(struct store *store, const struct history_file *file, const struct packed *packed)
{
	int err = history_save(store->fd, file_path(file).text, packed);

	if (!err)
		store->bytes += history_file_bytes(store->fd, file);
	return err;
}

static int add_segment(struct store *store, const struct recording *segment)
{
	struct history_file file = { { segment->start, MAX(segment->start, segment->end) },
				     store->next_number,
				     store->next_number,
				     steady_clock_now(&store->clock),
				     LEVEL_SEGMENT };
	struct packed packed;
	int err = history_pack(segment, &packed) ?: save(store, &file, &packed);

	free(packed.bytes);
	if (err)
		return err;
	store->next_number++;
	store->window = segment->start / levels[LEVEL_MINUTES].length;
	return 0;
}

/* In a segment of their own, so that a range that holds only them finds them. */
int store_add_losses(struct store *store)
{
	struct span span = { UINT64_MAX, 0 };
	struct recording *segment;
	int err = 0;

	if (!store->unwritten.losses.count)
		return 0;
	segment = recording_new();
	if (!segment)
		return -ENOMEM;
	vec_for_each(loss, &store->unwritten.losses) {
		span = span_around(span, loss->span);
		err = err ?: coverage_add_loss(&segment->coverage, loss);
	}
	segment->start = span.start;
	segment->end = span.end;
	err = err ?: add_segment(store, segment);
	if (!err)
		coverage_free(&store->unwritten);
	recording_free(segment);
	return err;
}

static void remember_loss(struct store *store, struct loss loss)
{
	size_t count = store->unwritten.losses.count;

	/* Past the limit the last one grows over the time between. */
	if (count >= MAX_UNWRITTEN_LOSSES)
		loss.span = span_around(loss.span, store->unwritten.losses.items[count - 1].span);
	coverage_add_loss(&store->unwritten, &loss);
}

int store_add(struct store *store, const struct recording *segment)
{
	int err = store_add_losses(store) ?: add_segment(store, segment);

	if (!err)
		return 0;
	vec_for_each(loss, &segment->coverage.losses)
		remember_loss(store, *loss);
	remember_loss(store, (struct loss){ LOSS_DROPPED, { segment->start, segment->end }, 1 });
	return err;
}

static int save_summary(void *context, const struct history_file *file,
			const struct recording *summary)
{
	struct store *store = context;
	struct packed packed;
	int err = history_pack(summary, &packed);

	pthread_mutex_lock(&store->saving);
	if (!err)
		err = store->is_released ? -ECANCELED : save(store, file, &packed);
	pthread_mutex_unlock(&store->saving);
	free(packed.bytes);
	return err;
}

static int summarise(struct store *store)
{
	struct summariser summariser = { store->fd, &store->is_released, save_summary, store };
	int err = 0;

	for (enum level_id level = LEVEL_SEGMENT + 1; level < LEVEL_COUNT && !err; level++)
		if (levels[level].length <= store->limits.age_ns / SUMMARY_SHARE_OF_AGE)
			err = summaries_write(&summariser, level);
	return err;
}

/* What a service left that no longer runs would otherwise stay for ever. */
static void prune_abandoned(struct store *store, uint64_t now)
{
	struct history_limits by_age = { UINT64_MAX, store->limits.age_ns };
	uint64_t ignored;

	for (unsigned number = 1; number <= MAX_STORES && !store->is_released; number++) {
		int fd = number == store->number ? -1 : lock_store(store->history_fd, number);

		if (fd >= 0)
			retention_prune(fd, &by_age, now, &store->is_released, &ignored);
		file_close(&fd);
	}
}

static int prune(struct store *store, uint64_t now)
{
	uint64_t before = store->bytes, kept;
	int err = retention_prune(store->fd, &store->limits, now, &store->is_released, &kept);

	/* A segment that came meanwhile may count twice, which only brings the next pruning
	 * forward. */
	if (!err)
		store->bytes += kept - before;
	store->next_pruning = now + store->limits.age_ns / PRUNING_SHARE;
	prune_abandoned(store, now);
	return err;
}

int store_upkeep(struct store *store)
{
	uint64_t window = store->window, now;
	int err = window == store->summarised_window ? 0 : summarise(store);

	/* After a failure too: the next window tries again. */
	store->summarised_window = window;
	now = steady_clock_now(&store->clock);
	if (now >= store->next_pruning || store->bytes > store->limits.bytes)
		err = prune(store, now) ?: err;
	return err;
}
