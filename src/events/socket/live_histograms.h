/* Emptying the histograms that BPF counts in place, into what the tallies would have given. */
#pragma once

#include "base/vec.h"
#include "socket.h"

struct taken_bucket {
	struct tally_key key;
	struct tally tally;
};

typedef VEC(struct taken_bucket) bucket_list;

/* Appends the buckets that are not empty, under `key`. What finds no memory stays for the next
 * time. */
void live_histogram_take(struct live_histogram *histogram, struct tally_key key,
			 bucket_list *taken);

/* The same for a series that is claimed. One that has been idle for long is freed for another. */
void direct_series_take(struct direct_series *series, bucket_list *taken);
/* For one that no program writes to any more. */
void direct_series_free(struct direct_series *series);
