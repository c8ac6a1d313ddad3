/* What changed between two recordings of one program. */
#pragma once

#include "base/error.h"
#include "model/recording.h"
#include "report/diff/measures.h"
#include "report/words.h"

/* What makes the weights of two recordings comparable. */
enum diff_basis {
	DIFF_AUTOMATIC, /* by rate where both say enough for that, else by share */
	DIFF_BY_RATE,	/* per second of recording: right under equal load */
	DIFF_BY_SHARE,	/* of each one's total: when one function shrinks, the others grow */
	DIFF_BY_TOTAL,	/* as they are: right when both did the same work */
};

/* Both are fractions of the whole cost before, or where there was none, of that after. */
struct change {
	double before, after;
	enum change_verdict verdict;
};

struct function_change {
	uint32_t function; /* in `both` */
	struct change self, total;
};

struct diff {
	const char *names[DIFF_SIDES]; /* of the files; borrowed, and for the caller to set */
	struct words subjects[DIFF_SIDES];
	struct measures measures;

	struct words event;
	struct error without_stacks; /* why `both` is NULL, where it is */
	/* Its profiles are the two sides. A function that moved is where it is now in both. */
	struct recording *both;
	enum diff_basis basis;
	bool knows_noise;		   /* only the number of samples tells it */
	double sample_weights[DIFF_SIDES]; /* what one sample weighs; 0 where unknown */
	uint64_t totals[DIFF_SIDES], durations_ns[DIFF_SIDES];
	double scales[DIFF_SIDES];	       /* from a weight to a fraction of the cost before */
	VEC(struct function_change) functions; /* the largest change of `self` first */
};

/*
 * Compares their figures, and the stacks of `event` or with NULL the first that they have. It fails
 * where `event`'s cannot be compared, or nothing can. Free it either way.
 */
int diff_compute(struct diff *diff, const struct recording *before, const struct recording *after,
		 const char *event, enum diff_basis basis, struct error *error);
void diff_free(struct diff *diff);

struct change diff_change(const struct diff *diff, uint64_t before, uint64_t after);
/* "by cost per second"... */
const char *diff_basis_words(const struct diff *diff);

/*
 * The greatest growth beyond noise: of a function's own cost, else of a function with its callees,
 * else of the whole, for which `*function` is NULL. Only growth above `threshold` counts; 0 if
 * none.
 */
double diff_worst_growth(const struct diff *diff, double threshold,
			 const struct function_change **function);
