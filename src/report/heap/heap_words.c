#include "report/heap/heap_words.h"

#include <stdio.h>

struct step_text step_text(const struct census *census, const struct census_step *step)
{
	const char *name = strings_text(&census->names, step->name);
	const char *detail = strings_text(&census->names, step->detail);
	const char *before = "", *between = *detail && *detail != '[' ? "." : "";
	struct step_text words;

	switch (step->kind) {
	case STEP_CLOSURE:
		before = *detail ? "" : "closure ";
		break;
	case STEP_CAPTURED:
		before = "variable ";
		break;
	case STEP_GAP:
		before = "…";
		break;
	case STEP_VARIABLE:
		between = ", a variable in ";
		break;
	case STEP_GLOBAL:
		between = ", a global variable";
		break;
	case STEP_NATIVE:
		before = "native code, in Node or an addon";
		break;
	case STEP_ENGINE:
		before = "V8 itself";
		break;
	case STEP_STACK:
		before = "a function that is running";
		break;
	default:
		break;
	}
	snprintf(words.text, sizeof(words.text), "%s%s%s%s", before, name, between, detail);
	return words;
}

#define WALKED "These counts include garbage, and name no holders: "

const char *census_caveat(const struct census *census)
{
	static const char *const caveats[CENSUS_METHODS] = {
		[CENSUS_WALKED_FOR_MEMORY] = WALKED
		"a copy of the heap takes more memory than this host, or nodeprof's cgroup, has to spare.",
		[CENSUS_WALKED_FOR_COLLECTIONS] = WALKED
		"collections left no time for a consistent copy of the heap. Try again when it or the host is less busy.",
		[CENSUS_WALKED_FOR_LAYOUT] = WALKED
		"the heap's roots were not recognised. A newer nodeprof may know this Node.",
	};

	return caveats[census->method];
}
