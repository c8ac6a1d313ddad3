#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define array_for_each(item, array)                                                                \
	for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + ARRAY_SIZE(array);       \
	     (item)++)

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB 1024UL
#define MIB (1024 * KIB)

#define PRINTF_LIKE(format_index, first_argument)                                                  \
	__attribute__((format(printf, format_index, first_argument)))
