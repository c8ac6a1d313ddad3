/* Adding up files of history into coarser ones, which keep every event, count and total. */
#pragma once

#include <stdatomic.h>

#include "model/recording.h"
#include "service/history/layout.h"

struct summariser {
	int store_fd;
	const atomic_bool *is_stopping;
	int (*save)(void *context, const struct history_file *file,
		    const struct recording *summary);
	void *context;
};

/*
 * Summarises the files of the level below that no summary holds yet, for each window that has
 * ended. It deletes nothing. Version 1, and a file that cannot be read whole, are left as they are.
 */
int summaries_write(const struct summariser *summariser, enum level_id level);
