/* Numbers, UUIDs and long hex ids are the commonest ids by far, and are known with no judging. */
#pragma once

#include "portable.h"

#define MIN_HEX_ID_LENGTH 16
/* Stands for any id in the hash of a path. */
#define VARIABLE_HASH 1

/* The top bit of each byte of `word` that is an ASCII character from `first` to `last`. */
PORTABLE_INLINE uint64_t bytes_between(uint64_t word, uint8_t first, uint8_t last)
{
	uint64_t low = word & EACH_BYTE(0x7f);

	return (low + EACH_BYTE(0x80 - first)) & ~(low + EACH_BYTE(0x7f - last)) & ~word &
	       EACH_BYTE(0x80);
}

PORTABLE_INLINE uint64_t bytes_not_digits(uint64_t word)
{
	return bytes_between(word, '0', '9') ^ EACH_BYTE(0x80);
}

/* A hex id may have dashes. */
PORTABLE_INLINE uint64_t bytes_not_hex(uint64_t word)
{
	return bytes_not_digits(word) &
	       ~(bytes_between(word | EACH_BYTE(0x20), 'a', 'f') | bytes_between(word, '-', '-'));
}

/* For a segment of `length` bytes, among which those two found these. */
PORTABLE_INLINE bool is_plain_id(uint64_t length, uint64_t not_digits, uint64_t not_hex)
{
	return length >= MIN_HEX_ID_LENGTH ? !not_hex : length && !not_digits;
}
