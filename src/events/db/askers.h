/*
 * Who asked: pairs the replies in one read with the chains of awaits that they woke.
 *
 * Usually there is one of each, or as many in the same order. But a reply can also wake the next in
 * a pool's queue, a pipeline wakes one asker for many replies, and nobody may await a call at all.
 * Where the counts differ, a call goes only to a line that has been seen to make it before.
 */
#pragma once

#include "base/table.h"

#define NO_ASKER (-1)

struct reply {
	uint64_t statement;
	uint64_t sent_at; /* the same for the calls of one write */
	int asker;	  /* the result: an index, or NO_ASKER */
};

struct waker {
	uint64_t line; /* a hash of its awaiting functions */
	uint64_t request;
};

struct askers {
	struct table known; /* lines with their statements */
};

void askers_init(struct askers *askers);
void askers_free(struct askers *askers);
void askers_pair(struct askers *askers, struct reply *replies, size_t reply_count,
		 const struct waker *wakers, size_t waker_count);
