/*
 * How the controllers name their pods:
 *
 *   Deployment       NAME-HASH-RANDOM
 *   DaemonSet, Job   NAME-RANDOM
 *   CronJob          NAME-MINUTES-RANDOM, or NAME-MINUTES-INDEX-RANDOM
 *   StatefulSet      NAME-ORDINAL
 *
 * Where that would pass 63 bytes, what comes before RANDOM is cut. An indexed Job's
 * NAME-INDEX-RANDOM cannot be told from a name that ends in a number, and keeps its index.
 */
#include "format/prometheus/workload.h"

#include <stdbool.h>
#include <string.h>

#define LONGEST_GENERATED_NAME 63
#define RANDOM_LENGTH 5
#define DIGITS "0123456789"
/* Kubernetes leaves out vowels, and the digits that look like them. */
#define RANDOM_ALPHABET "bcdfghjklmnpqrstvwxz2456789"
/* A hash is a 32-bit number in decimal, with these for its digits. */
#define HASH_ALPHABET "456789bcdf"

struct part {
	const char *alphabet;
	size_t shortest, longest;
};

static const struct part random_part = { RANDOM_ALPHABET, RANDOM_LENGTH, RANDOM_LENGTH };
static const struct part hash_part = { HASH_ALPHABET, 5, 10 };
/* No word is this long without a vowel, so any controller's hash is safe to take off. */
static const struct part wide_hash_part = { RANDOM_ALPHABET, 8, 10 };
static const struct part minutes_part = { DIGITS, 8, 8 };
static const struct part number_part = { DIGITS, 1, 10 };
static const struct part cut_hash_part = { HASH_ALPHABET, 1, 10 };

/* Where the first `*length` bytes end in a dash and such a part, takes both off. */
static bool take_off(const char *name, size_t *length, const struct part *part)
{
	const char *dash = memrchr(name, '-', *length);
	size_t size = dash ? name + *length - dash - 1 : 0;

	if (!dash || dash == name || size < part->shortest || size > part->longest ||
	    strspn(dash + 1, part->alphabet) < size)
		return false;
	*length = dash - name;
	return true;
}

static size_t without_revision(const char *pod, size_t length)
{
	size_t before_index = length;

	if (take_off(pod, &length, &hash_part) || take_off(pod, &length, &wide_hash_part) ||
	    take_off(pod, &length, &minutes_part))
		return length;
	return take_off(pod, &before_index, &number_part) &&
			       take_off(pod, &before_index, &minutes_part)
		       ? before_index
		       : length;
}

/* No dash is left before its random part. */
static bool was_cut(const char *pod)
{
	return strlen(pod) == LONGEST_GENERATED_NAME &&
	       strspn(pod + LONGEST_GENERATED_NAME - RANDOM_LENGTH, RANDOM_ALPHABET) ==
		       RANDOM_LENGTH;
}

size_t workload_name_length(const char *pod)
{
	size_t length = strlen(pod);

	if (take_off(pod, &length, &random_part))
		return without_revision(pod, length);
	if (was_cut(pod)) {
		length -= RANDOM_LENGTH;
		if (take_off(pod, &length, &cut_hash_part))
			return length;
	}
	take_off(pod, &length, &number_part);
	return length;
}
