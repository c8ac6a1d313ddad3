/*
 * Which services a store has history of, in a small file of its own, so that the live page can
 * offer them without reading that history. It is a recording that has only watches, of whole hours.
 */
#pragma once

#include "model/recording.h"

struct service_list {
	int store_fd;
	struct recording *recording;
	bool is_saved;
};

/* What the store has listed so far. Where it has no list, it looks at a few of the store's files.
 */
int service_list_open(struct service_list *list, int store_fd);
/* Adds the services of `segment`, forgets those past `age`, and saves the list if it has changed.
 */
int service_list_update(struct service_list *list, const struct recording *segment, uint64_t age);
void service_list_close(struct service_list *list);

/* Adds to `names` the services of every store that were watched at or after `since`. */
int service_list_read(int history_fd, uint64_t since, struct strings *names);
/* The Unix time at which history starts, or UINT64_MAX. It may be a minute out of date. */
uint64_t history_oldest(int history_fd);
