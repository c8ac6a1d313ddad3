/* V8's strings: flat, external, or a tree of slices and concatenations. */
#pragma once

#include "v8/heap.h"

bool v8_is_string(struct v8_heap *heap, uint64_t object);
/* In UTF-16 code units; 0 for what is not a string. */
uint32_t v8_string_length(struct v8_heap *heap, uint64_t string);

typedef bool v8_string_visitor(const uint16_t *units, size_t count, void *context);

/* Passes the first `limit` code units to `visit`, in pieces. False if that or a read failed. */
bool v8_string_visit(struct v8_heap *heap, uint64_t string, uint32_t limit,
		     v8_string_visitor *visit, void *context);

/* Its first `limit` code units as UTF-8, or NULL. The caller frees it. */
char *v8_string_text(struct v8_heap *heap, uint64_t string, uint32_t limit);
