/* Collector pauses: what a hook's cookie tells BPF, and what BPF sends back. */
#pragma once

#include "core.h"

enum gc_kind {
	GC_MINOR,
	GC_MAJOR,
	GC_INCREMENTAL,
	GC_WEAK_CALLBACKS,
	GC_KIND_COUNT,
};

/* How a hook learns the kind of its pause. */
enum gc_clue {
	GC_CLUE_TYPE,		/* a v8::GCType */
	GC_CLUE_OLD_TYPE,	/* the same, from before minor mark-sweep took the second bit */
	GC_CLUE_COLLECTOR,	/* a GarbageCollector */
	GC_CLUE_INCREMENTAL,	/* it is always that */
	GC_CLUE_WEAK_CALLBACKS, /* likewise */
	GC_CLUE_COLLECTION,	/* an end only, of a minor or a major one */
};

union gc_cookie {
	uint32_t bits;
	struct {
		uint8_t clue;
		bool is_usdt;
		uint16_t attachment; /* so that a pause left open by an earlier one is forgotten */
	};
};

enum gc_tally {
	TALLY_GC_PAUSE, /* labels: kind, tid */
	TALLY_GC_STACK, /* labels: stack */
};

enum gc_drop {
	DROP_GC_NO_MEMORY,
	DROP_GC_UNKNOWN_KIND,
};

struct gc_line {
	struct line_record line;
	uint32_t kind;
};
