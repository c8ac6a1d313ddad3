/* A typed growable array. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Returns the array with room for `needed` items, or as it was when memory ran out. */
void *vec_grown(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `needed` items in all. False when memory ran out. */
#define vec_reserve(vec, needed)                                                                   \
	((vec)->capacity >= (needed) ||                                                            \
	 ((vec)->items = vec_grown((vec)->items, &(vec)->capacity, needed, sizeof(*(vec)->items)), \
	  (vec)->capacity >= (needed)))

/* Appends a value. False when memory ran out. */
#define vec_push(vec, ...)                                                                         \
	(vec_reserve(vec, (vec)->count + 1) &&                                                     \
	 ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
