/* What an object's map says about it: its kind, its size, and which of its words are references. */
#pragma once

#include "base/table.h"
#include "v8/heap.h"

#define V8_SHAPE_CACHE 8192

enum v8_kind {
	V8_KIND_OBJECT, /* of JavaScript, other than a function */
	V8_KIND_FUNCTION,
	V8_KIND_CONTEXT, /* the variables that closures share */
	V8_KIND_STRING,
	V8_KIND_NUMBER,
	V8_KIND_SYMBOL,
	V8_KIND_STORAGE, /* an object's elements, properties or hash table */
	V8_KIND_LINK,	 /* a cell, a promise's reaction or the like: internal, but holds values */
	V8_KIND_CODE,
	V8_KIND_SYSTEM,
	V8_KIND_FREE,
};

enum v8_sizing {
	V8_SIZE_FIXED,
	V8_SIZE_ARRAY, /* a header, and `unit` bytes for each of its length */
	V8_SIZE_STRING,
	V8_SIZE_PROPERTIES,
	V8_SIZE_DESCRIPTORS,
	V8_SIZE_BIGINT,
	V8_SIZE_TO_NEXT_MAP, /* for the kinds that hold no map, and whose length is intricate */
};

struct v8_shape {
	uint64_t map; /* 0 where there is no shape */
	uint16_t type;
	uint16_t header; /* in bytes; all of it where the size is fixed */
	uint8_t kind, sizing, unit;
	uint8_t reference_words; /* how many of its first words can be references; 0 for all */
};

struct v8_shapes {
	struct v8_heap reader;
	const struct v8_object_layout *objects;
	struct {
		uint64_t word;
		struct v8_shape shape;
	} cache[V8_SHAPE_CACHE];
};

struct v8_object {
	uint64_t address; /* tagged */
	const uint64_t *words;
	uint64_t size; /* in bytes */
	struct v8_shape shape;
};

struct v8_shape v8_shape_read(struct v8_shapes *shapes, uint64_t word);

/* Of the objects whose first word is `word`. */
static inline struct v8_shape v8_shape_of(struct v8_shapes *shapes, uint64_t word)
{
	__typeof__(&shapes->cache[0]) known = &shapes->cache[word / 8 % V8_SHAPE_CACHE];

	if (!v8_is_pointer(word))
		return (struct v8_shape){};
	if (known->word != word) {
		known->shape = v8_shape_read(shapes, word);
		known->word = word;
	}
	return known->shape;
}

/*
 * Fills in the shape and size of the object whose address and words are set. `held` words of it are
 * at hand, and its page has `room` bytes left. False where no object is there.
 */
bool v8_object_measure(struct v8_shapes *shapes, struct v8_object *object, size_t held,
		       uint64_t room);

/* What it keeps outside the heap: the contents of an ArrayBuffer or of a long external string. */
uint64_t v8_object_external_bytes(const struct v8_shapes *shapes, const struct v8_object *object);

/* The word at a byte offset, or 0 past its end. */
static inline uint64_t v8_object_field(const struct v8_object *object, uint64_t offset)
{
	return offset / 8 < object->size / 8 ? object->words[offset / 8] : 0;
}
