#include "model/frame.h"

const char *tier_name(enum tier tier)
{
	static const char *const names[TIER_COUNT] = {
		[TIER_UNKNOWN] = "",
		[TIER_INTERPRETER] = "interpreter",
		[TIER_SPARKPLUG] = "sparkplug",
		[TIER_MAGLEV] = "maglev",
		[TIER_TURBOFAN] = "turbofan",
	};

	return names[tier];
}
