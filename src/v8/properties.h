/* The named properties of JavaScript objects, and the variables of contexts. */
#pragma once

#include "v8/heap.h"

/* Slots count an object's words from its map, which is slot 0. */
#define V8_PROPERTIES_SLOT 1
#define V8_ELEMENTS_SLOT 2
#define V8_SCOPE_SLOT 2 /* of a context */
#define V8_OUTER_CONTEXT_SLOT 3
#define V8_EXTENSION_SLOT 4

/* These give strings and symbols as the target has them, which may be its users' data. */

bool v8_map_is_dictionary(struct v8_heap *heap, const struct v8_object_layout *layout,
			  uint64_t map);

/* The value of an own data property, or 0. `name` is ASCII, and may be like "Symbol.iterator". */
uint64_t v8_property(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t object,
		     const char *name);

/* The key of the property in a slot of the objects of `map`, or of their property array; else 0. */
uint64_t v8_field_key(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t map,
		      uint32_t slot, bool is_in_property_array);

/* Visits each variable of a context, until `visit` returns non-zero, and returns that. */
int v8_for_each_variable(struct v8_heap *heap, uint64_t context,
			 int (*visit)(void *argument, uint64_t name, uint32_t slot),
			 void *argument);

/* From the word that a context holds for it: V8 14 puts some variables in a box. */
uint64_t v8_variable_value(struct v8_heap *heap, const struct v8_object_layout *layout,
			   uint64_t word);

/* The name of a JavaScript function, as a string; else 0. */
uint64_t v8_function_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			  uint64_t function);

/* The same, from its SharedFunctionInfo. */
uint64_t v8_shared_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			uint64_t shared);

/* As V8's own snapshots name it, alike for all objects of one map; 0 for a plain object. */
uint64_t v8_constructor_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			     uint64_t object);
