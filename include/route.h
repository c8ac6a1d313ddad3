/* Routes, as BPF and user space share them. A route is a method and the template of a path. */
#pragma once

#include "core.h"
#include "portable.h"

#define ROUTE_PATH_SIZE 256 /* a path must be shorter */
#define MAX_ROUTE_SEGMENTS 32
#define MAX_SEGMENT_VALUES 100 /* at one position, which is then :id */
#define MAX_ROUTES 1000	       /* templates of one process */
#define MAX_MISSING_ROUTES 50  /* further templates of one process, that have only had 404s */
#define MAX_ROUTE_NODES 32768  /* of all processes */
#define MAX_NEW_ROUTES 1024    /* of all processes: templates whose first request is in flight */

#define ROUTE_PATTERN_WORDS 4

/* A route's id is that of its template, with its enum http_method in the low bits. */
#define ROUTE_METHOD_MASK 0xffULL
#define TEMPLATE_OTHER 0x100ULL
#define TEMPLATE_OF_PATTERN(index) (((index) + 2ULL) << 8)
#define TEMPLATE_IS_LEARNED (1ULL << 63)

/* Without its query. A length of ROUTE_PATH_SIZE or more means that it was cut. */
struct route_path {
	uint64_t length;
	char text[ROUTE_PATH_SIZE + 8];
};

/* The templates of a process form a tree, with a node for each prefix. */
struct route_node_key {
	uint32_t pid;
	uint32_t is_missing; /* kept apart from the tree, since it has only had 404s */
	uint64_t prefix;     /* its hash; 0 for the root */
};

struct route_node {
	uint32_t values;    /* children, :id aside */
	uint32_t templates; /* at the root, in the whole tree; elsewhere, 1 if one ends here */
};

enum route_news {
	ROUTE_LEARNED,
	ROUTE_ASKED_FOR, /* its first answer will decide whether it is a route */
	ROUTE_FORGOTTEN, /* it is none; the record has only the id */
};

/* A template that was not seen before. */
struct route_record {
	struct record record;
	uint64_t id;
	uint32_t variables; /* a bit for each segment that is :id */
	uint16_t length;
	uint8_t news;
	char path[ROUTE_PATH_SIZE]; /* only `length` bytes are sent */
};

/* One step of every hash of a segment or a prefix. */
PORTABLE_INLINE uint64_t route_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* A bit for each --route pattern. */
struct pattern_set {
	uint64_t words[ROUTE_PATTERN_WORDS];
};

/* The patterns are matched all at once. Each of these keys gives a pattern_set. */
#define PATTERNS_WITH_TEXT(position, hash) (((hash) & ~0xffULL) | 0x80 | (position))
#define PATTERNS_WITH_VARIABLE(position) (0x100ULL | (position))
#define PATTERNS_WITH_REST(position) (0x200ULL | (position))
#define PATTERNS_ENDING(position) (0x300ULL | (position))

/* How far route_name_reader.h has come in a segment. */
struct name_reader {
	uint32_t word_hash;
	int16_t cost, saved; /* of this part */
	int16_t debt;	     /* of the short parts just before it */
	uint8_t word[3];     /* the latest symbols */
	uint8_t length, classes, previous;
	uint8_t digits; /* in the whole segment */
	bool is_mixed;
};

/* Scratch memory for finding one path's template. */
struct route_search {
	uint64_t seed;
	uint32_t pid;
	bool learns; /* or else the tree stays as it is */

	bool is_new; /* the template that was found is not in the tree */
	bool is_cut, is_full;
	uint32_t count;		     /* of segments */
	uint32_t variables, empties; /* a bit for each */
	uint64_t prefix;
	/* Of the segment being read. A hex id may have dashes. */
	uint32_t start, length;
	uint64_t hash, not_digits, not_hex;
	uint64_t hashes[MAX_ROUTE_SEGMENTS];
	uint8_t starts[MAX_ROUTE_SEGMENTS]; /* offsets in the path */
	struct pattern_set candidates, matches;

	/* On the way down the tree. */
	uint32_t position;
	struct route_node node; /* a copy of that of `prefix` */
	uint32_t next_byte;	/* of a new segment while it is judged, else 0 */
	struct name_reader reader;
};
