/* What the stores hold, as runs: the files that one service wrote between a start and a stop. */
#pragma once

#include "model/recording.h"
#include "service/history/layout.h"

struct listed_store {
	int fd; /* -1 where there is none */
	file_list files;
};

struct run {
	unsigned store;				/* its number */
	const struct history_file *files, *end; /* within that store's list */
	const struct recording *unwritten;	/* what follows them, or NULL */
	struct span span;
	bool is_latest;	      /* of its store */
	size_t process_count; /* for the query's own use */
};

struct runs {
	struct listed_store
		stores[MAX_STORES + 1]; /* by number; 0 is for a service that has none */
	unsigned closed_store;		/* one that the service may not read, and left out; or 0 */
	VEC(struct run) list;		/* by their starts */
};

/*
 * `unwritten` may be NULL. Otherwise it is the newest history of the store `own`, and takes the
 * place of any segments that were written from it meanwhile. Free `runs` after a failure too.
 */
int runs_find(struct runs *runs, int history_fd, unsigned own, const struct recording *unwritten);
void runs_free(struct runs *runs);
