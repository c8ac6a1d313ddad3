#include "base/hash.h"

#include <string.h>
#include <sys/random.h>

static uint64_t seed[2] = { 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9 };

__attribute__((constructor)) static void choose_seed(void)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) == sizeof(random))
		seed[0] ^= random;
}

static uint64_t mix(uint64_t value)
{
	__uint128_t product = (__uint128_t)value * seed[1];

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_more(uint64_t hash, const void *bytes, size_t size)
{
	const unsigned char *next = bytes;
	uint64_t word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = mix(hash ^ word);
	}
	for (word = 0; size; size--)
		word = word << 8 | next[size - 1];
	return mix(hash ^ word);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return hash_more(seed[0] + size, bytes, size);
}
