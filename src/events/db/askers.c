#include "events/db/askers.h"

/* Past this many, all are forgotten and learned anew. */
#define MAX_KNOWN_USES 20000
/* The careful way takes time for each pair of a reply and a waker. */
#define MAX_COMPARISONS 4096

struct use {
	uint64_t line, statement;
};

void askers_init(struct askers *askers)
{
	askers->known = SET_OF(struct use);
}

void askers_free(struct askers *askers)
{
	table_free(&askers->known);
}

static size_t count_writes(const struct reply *replies, size_t count)
{
	size_t writes = 0;

	for (size_t i = 0; i < count; i++)
		writes += !i || replies[i].sent_at != replies[i - 1].sent_at;
	return writes;
}

static void pair_in_order(struct askers *askers, struct reply *replies, size_t count,
			  const struct waker *wakers, bool is_by_write)
{
	int asker = NO_ASKER;

	if (askers->known.count >= MAX_KNOWN_USES)
		table_free(&askers->known);
	for (size_t i = 0; i < count; i++) {
		asker += !is_by_write || !i || replies[i].sent_at != replies[i - 1].sent_at;
		replies[i].asker = asker;
		table_get(&askers->known,
			  &(struct use){ wakers[asker].line, replies[i].statement });
	}
}

static bool is_same_waker(const struct waker *a, const struct waker *b)
{
	return a->line == b->line && a->request == b->request;
}

static bool are_all_alike(const struct waker *wakers, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (!is_same_waker(&wakers[i], wakers))
			return false;
	return true;
}

/* The one waker whose line is known to make that statement. */
static int find_known(const struct askers *askers, uint64_t statement, const struct waker *wakers,
		      size_t count)
{
	int found = NO_ASKER;

	for (size_t i = 0; i < count; i++) {
		if (!table_find(&askers->known, &(struct use){ wakers[i].line, statement }))
			continue;
		if (found != NO_ASKER && !is_same_waker(&wakers[i], &wakers[found]))
			return NO_ASKER;
		found = (int)i;
	}
	return found;
}

/* Where two replies would go to one waker, it is not known which of them is its own. */
static void pair_by_lines(const struct askers *askers, struct reply *replies, size_t reply_count,
			  const struct waker *wakers, size_t waker_count)
{
	for (size_t i = 0; i < reply_count; i++)
		replies[i].asker = find_known(askers, replies[i].statement, wakers, waker_count);
	for (size_t i = 0; i < reply_count; i++) {
		int asker = replies[i].asker;

		for (size_t later = i + 1; asker != NO_ASKER && later < reply_count; later++)
			if (replies[later].asker == asker)
				replies[i].asker = replies[later].asker = NO_ASKER;
	}
}

void askers_pair(struct askers *askers, struct reply *replies, size_t reply_count,
		 const struct waker *wakers, size_t waker_count)
{
	size_t writes = count_writes(replies, reply_count);

	for (size_t i = 0; i < reply_count; i++)
		replies[i].asker = NO_ASKER;
	if (!waker_count)
		return;
	if (waker_count == reply_count)
		pair_in_order(askers, replies, reply_count, wakers, false);
	else if (waker_count == writes || (writes == 1 && are_all_alike(wakers, waker_count)))
		pair_in_order(askers, replies, reply_count, wakers, true);
	else if (reply_count * (waker_count + reply_count) <= MAX_COMPARISONS)
		pair_by_lines(askers, replies, reply_count, wakers, waker_count);
}
