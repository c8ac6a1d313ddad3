#include "service/history/writer.h"

#include <malloc.h>
#include <semaphore.h>
#include <string.h>

#include "base/log.h"
#include "service/drops.h"
#include "service/history/service_list.h"
#include "service/history/store.h"
#include "service/state_directory.h"

struct upkeep {
	struct store store;
	sem_t wake;
};

static int excuse_default(const struct history_writer *writer, int err, struct error *error)
{
	if (writer->settings->state_directory)
		return err;
	log_warning("%s Going on without history.", error->message);
	error->message[0] = '\0';
	return 0;
}

int history_writer_prepare(struct history_writer *writer, const struct service_settings *settings,
			   const struct account *owner, struct error *error)
{
	int fd = state_open_history(settings, owner, error);

	*writer = (struct history_writer){ settings, { MAX(fd, -1) } };
	return fd < 0 ? excuse_default(writer, fd, error) : 0;
}

static void *keep_up(void *context)
{
	struct upkeep *upkeep = context;
	bool has_warned = false;

	while (!upkeep->store.is_released) {
		int err = store_upkeep(&upkeep->store);

		if (err && err != -ECANCELED && !has_warned)
			log_warning(
				"cannot summarise history: %s. Nothing is lost, and it will try again.",
				strerror(-err));
		has_warned |= err;
		malloc_trim(0);
		sem_wait(&upkeep->wake);
	}
	return NULL;
}

static bool holds_anything(const struct recording *segment)
{
	return segment->processes.count || segment->coverage.losses.count;
}

static void tell_of_change(const struct history_writer *writer, int err)
{
	if (err)
		log_warning(
			"cannot write history: %s. What it holds is safe, and it goes on once there is room in %s.",
			strerror(-err), state_directory(writer->settings));
	else
		log_info("history is being written again");
}

static void write_segments(struct history_writer *writer, struct store *store)
{
	const struct recording *segment;
	struct service_list services;
	int last_err = 0;

	service_list_open(&services, store->fd);
	while ((segment = hub_next_segment(writer->hub))) {
		int err = holds_anything(segment) ? store_add(store, segment)
						  : store_add_losses(store);

		if (err && holds_anything(segment))
			drops_count(DROP_HISTORY_SEGMENT);
		if (err != last_err)
			tell_of_change(writer, err);
		last_err = err;
		if (!err && services.recording)
			service_list_update(&services, segment, store->limits.age_ns);
		sem_post(&writer->upkeep->wake);
	}
	store_add_losses(store);
	service_list_close(&services);
}

static void *run(void *context)
{
	struct history_writer *writer = context;

	if (writer->upkeep)
		write_segments(writer, &writer->upkeep->store);
	while (!writer->upkeep && hub_next_segment(writer->hub))
		continue;
	return NULL;
}

static int cannot_start_thread(struct error *error, int code)
{
	return fail(error, -code, "cannot start a thread: %s. Raise the limit on tasks.",
		    strerror(code));
}

static int start_upkeep(struct history_writer *writer, struct error *error)
{
	/* A worker has one, and its thread may outlast the writer until the process ends. */
	static struct upkeep upkeep;
	pthread_t thread;
	int err = store_claim(&upkeep.store, writer->place.history_fd, &writer->settings->history,
			      error);

	if (err)
		return excuse_default(writer, err, error);
	sem_init(&upkeep.wake, 0, 0);
	writer->upkeep = &upkeep;
	writer->place.store = upkeep.store.number;
	err = pthread_create(&thread, NULL, keep_up, &upkeep);
	return err ? cannot_start_thread(error, err) : -pthread_detach(thread);
}

int history_writer_start(struct history_writer *writer, struct hub *hub, struct error *error)
{
	int err = writer->place.history_fd < 0 ? 0 : start_upkeep(writer, error);

	if (err)
		return err;
	writer->hub = hub;
	err = pthread_create(&writer->thread, NULL, run, writer);
	writer->is_running = !err;
	return err ? cannot_start_thread(error, err) : 0;
}

void history_writer_finish(struct history_writer *writer)
{
	if (writer->is_running)
		pthread_join(writer->thread, NULL);
	writer->is_running = false;
	if (!writer->upkeep)
		return;
	store_release(&writer->upkeep->store);
	sem_post(&writer->upkeep->wake);
}
