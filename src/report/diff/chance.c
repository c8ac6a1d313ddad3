#include "report/diff/chance.h"

#include <math.h>

/* Of a difference in one direction. So one figure in a hundred differs by chance. */
#define CHANCE_LIMIT 0.005
/* Past this the normal distribution is close enough, and below it a tail has few terms. */
#define LARGE_VARIANCE 100
#define MAX_TERMS 1000
/* A rate is a share of so many moments for each occurrence that two never fall in one. */
#define MOMENTS_EACH 1000
/* The rule of three: where three were to be expected, none comes once in twenty times. */
#define TELLING_ABSENCE 3

static double log_choose(double n, double k)
{
	return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

/* Fisher's exact test: the chance that `high` gets as many of all the counts as it did, or more. */
static double chance_of_excess(struct frequency high, struct frequency low)
{
	double count = high.count + low.count, size = high.size + low.size, sum = 0;
	double mean = count * high.size / size;
	double variance = mean * (low.size / size) * (size - count) / (size - 1);

	if (variance > LARGE_VARIANCE)
		return erfc((high.count - mean - 0.5) / sqrt(2 * variance)) / 2;
	for (int moved = 0; moved <= fmin(fmin(low.count, high.size - high.count), MAX_TERMS);
	     moved++)
		sum += exp(log_choose(high.size, high.count + moved) +
			   log_choose(low.size, low.count - moved) - log_choose(size, count));
	return sum;
}

bool shares_differ(struct frequency a, struct frequency b)
{
	if (!(a.size >= 1 && b.size >= 1))
		return false;
	return (a.count / a.size > b.count / b.size ? chance_of_excess(a, b)
						    : chance_of_excess(b, a)) < CHANCE_LIMIT;
}

bool rates_differ(struct frequency a, struct frequency b)
{
	double scale;

	if (!(a.size > 0 && b.size > 0))
		return false;
	if (!a.count || !b.count)
		return a.count * b.size / a.size + b.count * a.size / b.size >= TELLING_ABSENCE &&
		       a.count + b.count >= TELLING_ABSENCE;
	scale = MOMENTS_EACH * (a.count + b.count) / fmin(a.size, b.size);
	return shares_differ((struct frequency){ round(a.count), round(a.size * scale) },
			     (struct frequency){ round(b.count), round(b.size * scale) });
}
