/* Text, eight bytes at a time. A word has its first byte in the lowest bits. */
#pragma once

#include "portable.h"

/* These mark bytes by their top bit. Only the lowest mark is sure to be right. */
PORTABLE_INLINE uint64_t bytes_below(uint64_t word, uint8_t limit)
{
	return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

PORTABLE_INLINE uint64_t bytes_equal(uint64_t word, uint8_t byte)
{
	return bytes_below(word ^ EACH_BYTE(byte), 1);
}

/* How many bytes come before the first mark: 8 where there is none. */
PORTABLE_INLINE uint32_t bytes_before(uint64_t marks)
{
	return ((((marks - 1) & ~marks) >> 7 & EACH_BYTE(1)) * EACH_BYTE(1)) >> 56;
}

/* Keeps `count` bytes, from 0 to 8. It has no branch, for the verifier to follow twice. */
PORTABLE_INLINE uint64_t first_bytes(uint64_t word, uint32_t count)
{
	return word & ((1ULL << 4 * count << 4 * count) - 1);
}

/* Right for letters, digits, '-', ':' and '/'. */
PORTABLE_INLINE uint64_t lower_case(uint64_t word)
{
	return word | EACH_BYTE(0x20);
}

/* For a literal of up to eight bytes, which the compiler turns into a number. */
#define WORD_OF(text) WORD_AT(text "\0\0\0\0\0\0\0")
#define STARTS_WITH(word, text) (first_bytes(word, sizeof(text) - 1) == WORD_OF(text))
