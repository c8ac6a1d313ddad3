/* For code that runs in the kernel and is also compiled as plain C, to be tested and fuzzed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PORTABLE_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__
/*
 * The verifier checks such a function once, insists on tests for NULL arguments, and knows nothing
 * of its result. It is weak so that the compiler knows nothing either, and leaves callers' tests
 * in.
 */
#define GLOBAL_FUNCTION __attribute__((noinline, weak))
#define repeat(count, step, context) bpf_loop(count, step, context, 0)
#define copy_bytes(to, from, size) bpf_probe_read_kernel(to, size, from)
#define KEEP_ROLLED _Pragma("nounroll")
#else
#define GLOBAL_FUNCTION static inline
/* Calls step(index, context) until it returns non-zero. */
#define repeat(count, step, context)                                                               \
	for (uint32_t turn = 0; turn < (count) && !step(turn, context); turn++)
#define copy_bytes(to, from, size) __builtin_memcpy(to, from, size)
#define KEEP_ROLLED
#endif

/* `index` modulo a power of two, in a way that the compiler cannot hide from the verifier. */
PORTABLE_INLINE uint64_t bounded(uint64_t index, uint64_t size)
{
	__asm__ volatile("" : "+r"(index));
	return index & (size - 1);
}

/* The same for a limit that is no power of two. */
PORTABLE_INLINE uint64_t at_most(uint64_t index, uint64_t limit)
{
	__asm__ volatile("" : "+r"(index));
	if (index > limit)
		index = limit;
	__asm__ volatile("" : "+r"(index));
	return index;
}

/* BPF has no instruction for it. */
PORTABLE_INLINE uint64_t count_bits(uint64_t word)
{
	word -= word >> 1 & 0x5555555555555555;
	word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
	return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* Eight bytes at any address, the first in the lowest bits. One instruction, unlike memcpy(). */
#ifdef __bpf__
typedef uint64_t unaligned_word __attribute__((may_alias));
#else
typedef uint64_t unaligned_word __attribute__((may_alias, aligned(1)));
#endif

#define WORD_AT(address) (*(unaligned_word *)(address))
#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))
