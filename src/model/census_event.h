/*
 * The fields of a "census" event. One census gives a few, each about one variable. The exit of a
 * process that ran out of memory repeats those of its last census's first.
 */
#pragma once

#define CENSUS_EVENT "census"

#define CENSUS_THREAD "heap_of"
#define CENSUS_RANK "rank" /* from 1 */
#define CENSUS_HEAP_BYTES "heap_bytes"
#define CENSUS_BUFFER_BYTES "buffer_bytes"
#define CENSUS_CLASS "class"
#define CENSUS_OBJECTS "objects"
#define CENSUS_BYTES "bytes"
#define CENSUS_HELD_BY "held_by" /* absent where the heap was only walked, garbage and all */
/* These two are absent where the census before did not have that class on that path. */
#define CENSUS_OBJECTS_GROWTH "objects_growth"
#define CENSUS_GROWTH_TIME "growth_seconds"

/* Only in an exit. */
#define EXIT_HEAP_FULL "heap_full" /* V8 gave up; else it was the kernel that killed it */
#define EXIT_HEAP_LIMIT "heap_limit_bytes"
#define EXIT_CENSUS_AGE "census_age_seconds"
