#include "service/history/archivist.h"

#include <malloc.h>
#include <string.h>

#include "base/log.h"
#include "service/drops.h"
#include "service/state_directory.h"

static int excuse_default(const struct archivist *archivist, int err, struct error *error)
{
	if (archivist->settings->state_directory)
		return err;
	log_warning("%s Going on without history.", error->message);
	error->message[0] = '\0';
	return 0;
}

int archivist_prepare(struct archivist *archivist, const struct service_settings *settings,
		      const struct account *owner, struct error *error)
{
	int fd = state_open_history(settings, owner, error);

	*archivist = (struct archivist){ settings, MAX(fd, -1), .shelf.fd = -1 };
	return fd < 0 ? excuse_default(archivist, fd, error) : 0;
}

static void *run(void *context)
{
	struct archivist *archivist = context;
	const struct recording *segment;
	int last_err = 0;

	while ((segment = hub_next_segment(archivist->hub))) {
		int err;

		if (archivist->shelf.fd < 0 || !segment->processes.count)
			continue;
		err = shelf_add(&archivist->shelf, segment);
		if (err)
			drops_count(DROP_HISTORY_SEGMENT);
		if (err && err != last_err)
			log_warning(
				"cannot write history: %s. What it holds is safe, and it goes on once there is room in %s.",
				strerror(-err), state_directory(archivist->settings));
		else if (!err && last_err)
			log_info("history is being written again");
		last_err = err;
		malloc_trim(0);
	}
	return NULL;
}

int archivist_start(struct archivist *archivist, struct hub *hub, struct error *error)
{
	int err = 0;

	if (archivist->history_fd >= 0)
		err = shelf_claim(&archivist->shelf, archivist->history_fd,
				  &archivist->settings->history, error);
	if (err && excuse_default(archivist, err, error))
		return err;

	archivist->hub = hub;
	err = -pthread_create(&archivist->thread, NULL, run, archivist);
	archivist->is_running = !err;
	return err ? fail(error, err, "cannot start a thread: %s. Raise the limit on tasks.",
			  strerror(-err))
		   : 0;
}

void archivist_finish(struct archivist *archivist)
{
	if (archivist->is_running)
		pthread_join(archivist->thread, NULL);
	archivist->is_running = false;
}
