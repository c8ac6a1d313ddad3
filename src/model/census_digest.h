/*
 * A census that `record` or the service asks for by itself, and what is kept of it. Both are plain
 * data, since they pass between processes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_DIGEST_ROWS 96
#define MAX_DIGEST_CLASS 96
#define MAX_DIGEST_PATH 400

struct census_order {
	uint64_t pid, start_ticks;
	uint64_t isolate;
	uint64_t node_start, node_end; /* a mapping of Node's binary */
};

/* The objects of one class that one path holds. */
struct digest_row {
	char class_name[MAX_DIGEST_CLASS];
	char held_by[MAX_DIGEST_PATH]; /* "" where the heap was only walked */
	uint64_t root_at;	       /* where in that the variable starts */
	uint64_t count, bytes;
};

struct census_digest {
	uint64_t used_bytes, external_bytes;
	uint32_t is_marked; /* so that it has no garbage */
	uint32_t row_count;
	struct digest_row rows[MAX_DIGEST_ROWS]; /* the largest, by their bytes */
};

/* A row, and how it has changed. */
struct suspect {
	const struct digest_row *row;
	int64_t root_growth; /* of all that its variable holds */
	bool has_growth;     /* the row is in both censuses, so the next two are known */
	int64_t count_growth, bytes_growth;
};

/* Makes one that came from another process safe to read. */
void census_digest_check(struct census_digest *digest);

/*
 * For each variable, the class that says most about what it holds. They are ordered by what the
 * variable has gained since `before`, or by what it holds where that is NULL. Returns how many.
 */
uint32_t census_digest_suspects(const struct census_digest *now, const struct census_digest *before,
				struct suspect suspects[MAX_DIGEST_ROWS]);
