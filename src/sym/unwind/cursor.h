/* Reading DWARF's numbers from untrusted bytes. Past the end they are 0, and the cursor fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

/* Passes `size` bytes, and returns a cursor over them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	cursor->failed |= size > (uint64_t)(cursor->end - start);
	cursor->at = cursor->failed ? cursor->end : start + size;
	return (struct cursor){ start, cursor->at, cursor->failed };
}

/* Little-endian, of up to 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	struct cursor bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return value;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
	return cursor_fixed(cursor, 1);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 63; shift += 7) {
		uint8_t byte = cursor_byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed && byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_signed(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* Passes the next byte if it is `byte`. */
static inline bool cursor_skip(struct cursor *cursor, uint8_t byte)
{
	bool matches = cursor->at < cursor->end && *cursor->at == byte;

	cursor->at += matches;
	return matches;
}
