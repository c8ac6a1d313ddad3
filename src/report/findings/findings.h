/* What is wrong, in plain words, worst first. */
#pragma once

#include "base/macros.h"
#include "report/summary.h"

enum severity {
	SEVERITY_NOTICE,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
};

#define MAX_FINDING_LINES 8

struct finding {
	enum severity severity;
	double weight; /* orders those of one severity: about the share of time that it took */
	/* A headline, then details. A target's text in them is already escaped. */
	char *lines[MAX_FINDING_LINES];
	size_t line_count;
	uint32_t stack; /* where to look, or STACK_EMPTY */
};

struct findings {
	VEC(struct finding) list;
	bool out_of_memory;
};

/* Returns 0 or -ENOMEM. Free `findings` in either case. */
int findings_collect(const struct recording *recording, struct findings *findings);
void findings_free(struct findings *findings);

/* For the rules. A finding holds until the next is added; NULL takes lines and drops them. */
struct finding *findings_add(struct findings *findings, enum severity severity, double weight,
			     uint32_t stack);
void finding_say(struct findings *findings, struct finding *finding, const char *format, ...)
	PRINTF_LIKE(3, 4);
void find_loop_trouble(const struct recording *recording, struct findings *findings);
