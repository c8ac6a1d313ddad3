#include "report/terminal/parts.h"

void report_heading(const struct report *report, const char *title, const char *detail)
{
	fprintf(report->out, "\n%s%s%s%s%s\n", report->bold, title, report->reset,
		*detail ? ": " : "", detail);
}

struct words report_service(const struct report *report, const char *service)
{
	if (!report->has_several_services || !*service)
		return (struct words){ "" };
	return words_of("%s: ", safe_words(service).text);
}
