/*
 * The Prometheus servers, and their like, that scrape this service. A new series is shown to them
 * as 0 until each has seen it so (totals_copy() says why). All are given the same view, and it only
 * moves forward: mistaking one scraper for another can lose a 0, but never makes a counter fall.
 */
#pragma once

#include <stdint.h>

#define MAX_SCRAPERS 64

struct scraper_id {
	const void *connection;
	uint64_t
		origin; /* the same on each of its connections: a hash of its address and headers */
};

/*
 * Notes a scrape that is about to copy the totals. Returns the time after which a series must have
 * been made to be shown as 0. Both times are monotonic. Any thread may call these.
 */
uint64_t scrapers_note_scrape(struct scraper_id id, uint64_t now);
void scrapers_note_closed(const void *connection);
