/* What the files of the terminal report share. */
#pragma once

#include <stdio.h>

#include "report/words.h"

struct report {
	FILE *out;
	const struct recording *recording;
	bool has_several_services;
	/* Escape sequences; all "" where there is no colour. */
	const char *bold, *dim, *red, *yellow, *reset;
};

/* `detail` may be "". */
void report_heading(const struct report *report, const char *title, const char *detail);

/* "shop: " before a row where there are several services, else "". */
struct words report_service(const struct report *report, const char *service);

/* These return 0 or -ENOMEM. */
int report_findings(const struct report *report);
int report_startup(const struct report *report);
int report_coverage(const struct report *report);
int report_profile(const struct report *report, uint32_t index);
int report_errors(const struct report *report, uint32_t profile);
int report_waits(const struct report *report, uint32_t profile);
int report_statement_uses(const struct report *report, uint32_t profile);
int report_metrics(const struct report *report);

/* How much was lost, dropped, cut or unnamed; and nodeprof's own cost. Both go into the page too.
 */
int report_losses(FILE *out, const struct recording *recording);
void report_cost(FILE *out, const struct recording *recording);
