/* What one thread's heap held at one moment: its objects by class, and who held them. */
#pragma once

#include "base/strings.h"

/* Stands for a key that may be data. */
#define CENSUS_KEY "[key]"
#define MAX_PATH_STEPS 12

enum census_step_kind {
	STEP_OBJECT,   /* of the class `name`, through the property `detail` if there is one */
	STEP_CLOSURE,  /* of the function `name`; likewise */
	STEP_CAPTURED, /* the variable `name`, of which each call has its own */
	STEP_GAP,      /* steps that are left out */
	/* A path ends with one of these, or with a gap. */
	STEP_VARIABLE, /* `name`, in the file `detail` */
	STEP_GLOBAL,   /* `name` */
	STEP_NATIVE,   /* a handle of Node or of an addon */
	STEP_ENGINE,   /* V8's own roots */
	STEP_STACK,
	STEP_KINDS,
};

struct census_step {
	uint32_t kind;
	uint32_t name, detail; /* strings */
};

/* From the nearest holder outwards. Unused steps are zero. */
struct census_path {
	uint32_t length;
	struct census_step steps[MAX_PATH_STEPS];
};

struct census_class {
	uint32_t name;
	uint64_t count;
	uint64_t bytes; /* their own, with the contents of buffers */
};

struct census_holder {
	struct census_holding {
		uint32_t class_name;
		struct census_path path;
	} key;
	uint64_t count, bytes;
};

enum census_method {
	CENSUS_MARKED, /* only what is alive, with holders */
	/* The others count garbage too, and have no holders. */
	CENSUS_WALKED_FOR_MEMORY,
	CENSUS_WALKED_FOR_COLLECTIONS,
	CENSUS_WALKED_FOR_LAYOUT,
	CENSUS_METHODS,
};

struct census {
	struct strings names;
	struct table classes, holders;
	uint32_t method;
	bool overlapped_scavenge; /* only a walk can */
	uint64_t used_bytes;	  /* in the heap */
	uint64_t external_bytes;  /* the contents of buffers */
	uint64_t broken_references;
	uint64_t unplaced; /* objects whose holder was not followed, past the limit on paths */
};

void census_init(struct census *census);
void census_free(struct census *census);
/* As after census_init(). */
void census_clear(struct census *census);

/* Both add to what is there, and return 0 or -ENOMEM. */
int census_count(struct census *census, uint32_t class_name, uint64_t count, uint64_t bytes);
int census_hold(struct census *census, const struct census_holding *holding, uint64_t count,
		uint64_t bytes);
/* Those with less than one of `parts` of their class's bytes. */
void census_drop_small_holders(struct census *census, uint32_t parts);

uint64_t census_object_count(const struct census *census);
/* Whether few enough references led nowhere for the counts to stand. */
bool census_is_whole(const struct census *census);

/* Of a path that grows too long, it keeps both ends. */
void census_path_add(struct census_path *path, struct census_step step);
