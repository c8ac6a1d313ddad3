/* Reading and writing one file of history. Paths start at the store's directory. */
#pragma once

#include "base/error.h"
#include "model/recording.h"
#include "service/history/layout.h"

/* A recording as the bytes of a file, which the caller frees. */
struct packed {
	char *bytes;
	size_t size;
};

int history_pack(const struct recording *recording, struct packed *packed);
/* Writes it whole or not at all, and to last through a power cut. One writer to a directory. */
int history_save(int store_fd, const char *path, const struct packed *packed);
/* Removes what a writer left that was killed. */
void history_remove_drafts(int store_fd);

/*
 * Both give a new recording. A failure's message is a clause. -ENOENT means that the file has been
 * deleted; is_shortage() errors say nothing about it; any other means that it cannot be read.
 */
int history_load(int store_fd, const struct history_file *file, struct recording **recording,
		 struct error *error);
int history_load_path(int store_fd, const char *path, struct recording **recording,
		      struct error *error);
