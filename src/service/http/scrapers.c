#include "service/http/scrapers.h"

#include <pthread.h>

#include "service/totals.h"

struct scraper {
	struct scraper_id id; /* its connection is NULL once closed */
	uint64_t scraped_at;  /* 0 in an empty place */
	bool keeps_connection;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct scraper scrapers[MAX_SCRAPERS];
/* Every scraper has been shown the series that were made by this time. */
static uint64_t seen_by_all;

/* Its own place, or else that of the scraper that has been away longest. */
static struct scraper *place_for(struct scraper_id id)
{
	struct scraper *reconnected = NULL, *oldest = scrapers;

	array_for_each(scraper, scrapers) {
		if (scraper->id.connection == id.connection)
			return scraper;
		if (scraper->scraped_at && !scraper->id.connection &&
		    scraper->id.origin == id.origin)
			reconnected = scraper;
		if (scraper->scraped_at < oldest->scraped_at)
			oldest = scraper;
	}
	return reconnected ?: oldest;
}

uint64_t scrapers_note_scrape(struct scraper_id id, uint64_t now)
{
	struct scraper *place;
	uint64_t seen = now;

	pthread_mutex_lock(&lock);
	array_for_each(scraper, scrapers)
		if (scraper->scraped_at && scraper->scraped_at + MAX_ZERO_SHOWN >= now)
			seen = MIN(seen, scraper->scraped_at);
	seen = seen_by_all = MAX(seen_by_all, seen);
	place = place_for(id);
	*place = (struct scraper){ id, now, place->id.connection == id.connection };
	pthread_mutex_unlock(&lock);
	return seen;
}

void scrapers_note_closed(const void *connection)
{
	pthread_mutex_lock(&lock);
	array_for_each(scraper, scrapers) {
		if (scraper->id.connection != connection)
			continue;
		scraper->id.connection = NULL;
		/* It has stopped, and is not waited for. One that always reconnects will be back.
		 */
		if (scraper->keeps_connection)
			*scraper = (struct scraper){ 0 };
	}
	pthread_mutex_unlock(&lock);
}
