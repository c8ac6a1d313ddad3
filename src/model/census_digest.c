#include "model/census_digest.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LARGEST_FIGURE (1ULL << 48)
/* A class of the application's own stands for its variable if it has this much of the growth. */
#define TELLING_PART 100

void census_digest_check(struct census_digest *digest)
{
	digest->row_count = MIN(digest->row_count, MAX_DIGEST_ROWS);
	digest->used_bytes = MIN(digest->used_bytes, LARGEST_FIGURE);
	digest->external_bytes = MIN(digest->external_bytes, LARGEST_FIGURE);
	array_for_each(row, digest->rows) {
		row->class_name[MAX_DIGEST_CLASS - 1] = row->held_by[MAX_DIGEST_PATH - 1] = '\0';
		row->root_at = MIN(row->root_at, MAX_DIGEST_PATH - 1);
		row->count = MIN(row->count, LARGEST_FIGURE);
		row->bytes = MIN(row->bytes, LARGEST_FIGURE);
	}
}

static int compare_roots(const struct digest_row *a, const struct digest_row *b)
{
	return strcmp(a->held_by + a->root_at, b->held_by + b->root_at);
}

static struct suspect compare_row(const struct digest_row *row, const struct census_digest *before)
{
	struct suspect suspect = { row, .bytes_growth = (int64_t)row->bytes };

	for (uint32_t i = 0; before && i < before->row_count; i++) {
		const struct digest_row *earlier = &before->rows[i];

		if (strcmp(earlier->class_name, row->class_name) != 0 ||
		    strcmp(earlier->held_by, row->held_by) != 0)
			continue;
		suspect.has_growth = true;
		suspect.count_growth = (int64_t)(row->count - earlier->count);
		suspect.bytes_growth = (int64_t)(row->bytes - earlier->bytes);
		break;
	}
	return suspect;
}

/* Its strings and its Map's table may weigh more than a Session, but they tell less. */
static int telling_rank(const struct suspect *suspect, int64_t root_growth)
{
	const char *name = suspect->row->class_name;

	if (suspect->bytes_growth * TELLING_PART < root_growth || name[0] == '(')
		return 0;
	return strcmp(name, "Object") == 0 || strcmp(name, "Array") == 0 ? 1 : 2;
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return COMPARE(b->root_growth, a->root_growth) ?: compare_roots(a->row, b->row)
		       ?: COMPARE(telling_rank(b, b->root_growth), telling_rank(a, a->root_growth))
		       ?: COMPARE(b->bytes_growth, a->bytes_growth);
}

static int64_t bytes_of_root(const struct census_digest *digest, const struct digest_row *row)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; digest && i < digest->row_count; i++)
		bytes += compare_roots(&digest->rows[i], row) == 0 ? digest->rows[i].bytes : 0;
	return (int64_t)bytes;
}

uint32_t census_digest_suspects(const struct census_digest *now, const struct census_digest *before,
				struct suspect suspects[MAX_DIGEST_ROWS])
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < now->row_count; i++) {
		const struct digest_row *row = &now->rows[i];

		suspects[i] = compare_row(row, before);
		suspects[i].root_growth = bytes_of_root(now, row) - bytes_of_root(before, row);
	}
	qsort(suspects, now->row_count, sizeof(*suspects), compare_suspects);
	for (uint32_t i = 0; i < now->row_count; i++)
		if (!count || compare_roots(suspects[count - 1].row, suspects[i].row) != 0)
			suspects[count++] = suspects[i];
	return count;
}
