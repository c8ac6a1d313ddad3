/* A state directory, and made-up segments whose counts a test can work out by hand. */
#pragma once

#include "service/history/query.h"
#include "service/history/store.h"

/* A midnight. */
#define SCENE_START (20000 * DAY)
#define SCENE_PID 100
#define FOR_EVER (36500 * DAY)

/* In each whole second it does the same: see the next three. */
struct actor {
	const char *service;
	uint32_t pid;
	bool has_only_cpu; /* as `serve -e cpu` sees it */
	const char *status;
};

#define TICKS_A_SECOND 2
#define REQUESTS_A_SECOND 3
/* Its resident memory is the number of the second, from SCENE_START. */

extern const struct actor the_shop;
extern char scene_directory[64];

/* For cmocka. All that follows aborts on a failure. */
int scene_set_up(void **state);
int scene_tear_down(void **state);

struct store *scene_claim(uint64_t bytes, uint64_t age);

/* Times are seconds from SCENE_START. */
static inline uint64_t scene_time(double seconds)
{
	return SCENE_START + (uint64_t)(seconds * 1000) * MILLISECOND;
}

struct recording *scene_segment(const struct actor *actor, double from, double until);
void scene_act(struct recording *segment, const struct actor *actor);
void scene_add_stall(struct recording *segment, double from, double until, bool ongoing);
void scene_add_exit(struct recording *segment, uint32_t pid, double time);
/* Adds `segment`, and frees it. */
void scene_write(struct store *store, struct recording *segment);
/* Segments of `length` seconds. */
void scene_run(struct store *store, const struct actor *actor, double from, double until,
	       double length);

/* The result is freed by the next call, or by the tear-down. Negative times leave that end open. */
const struct recording *scene_read(double since, double until);
uint64_t requests_in(const struct recording *recording, const char *status);
size_t scene_count_files(const struct store *store, enum level_id level);
/* Deletes the files of `level` that start before `until`. */
void scene_delete(const struct store *store, enum level_id level, double until);
