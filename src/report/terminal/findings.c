/* The report's findings, or its word that there are none. */
#include <string.h>

#include "report/findings/findings.h"
#include "report/findings/wording.h"
#include "report/terminal/parts.h"

#define MAX_SHOWN 10
/* Of one rule and one service, so that a hundred workers or routes hide nothing else. */
#define MAX_ALIKE 3

static void write_finding(const struct report *report, const struct finding *finding)
{
	const char *colours[] = { [SEVERITY_NOTICE] = "",
				  [SEVERITY_WARNING] = report->yellow,
				  [SEVERITY_CRITICAL] = report->red };
	struct finding_text text;

	finding_word(report->recording, finding, &text);
	fprintf(report->out, "\n%s%s%s%s\n", report->bold, colours[finding->severity],
		text.lines[0], report->reset);
	for (size_t i = 1; i < text.count; i++)
		fprintf(report->out, "  %s\n", text.lines[i]);
}

static size_t count_alike(const struct finding *const *shown, size_t count,
			  const struct finding *finding)
{
	size_t alike = 0;

	for (size_t i = 0; i < count; i++)
		alike += shown[i]->rule == finding->rule &&
			 strcmp(shown[i]->subject.service ?: "", finding->subject.service ?: "") ==
				 0;
	return alike;
}

/* With -e, or from a file of stacks, the rules that matter most may have had nothing to judge. */
static void write_all_clear(const struct report *report)
{
	const struct metrics *metrics = &report->recording->metrics;
	bool has_stalls = metrics_has(metrics, SERIES(METRIC_LOOP_STALLS, NULL));
	bool has_requests = metrics_has(metrics, SERIES(METRIC_HTTP_SERVER_REQUESTS, NULL));

	fputs("\nNothing stands out in what was measured.\n", report->out);
	if (!has_stalls || !has_requests)
		fprintf(report->out, "  %s were not measured\n",
			has_stalls     ? "requests"
			: has_requests ? "stalls"
				       : "stalls and requests");
}

int report_findings(const struct report *report)
{
	const struct finding *shown[MAX_SHOWN];
	struct findings findings;
	int err = findings_collect(report->recording, &findings);
	size_t count = 0, gaps = 0;

	vec_for_each(finding, &findings.list) {
		gaps += finding->blind_spot == BLIND_TO_GAPS;
		if (err || count == MAX_SHOWN || count_alike(shown, count, finding) == MAX_ALIKE)
			continue;
		shown[count++] = finding;
		write_finding(report, finding);
	}
	if (!err && findings.list.count > count)
		fprintf(report->out, "\nand %s, which -o FILE.html and -o FILE.json hold\n",
			plural_words(findings.list.count - count, "more finding").text);
	if (!err && findings.list.count == gaps)
		write_all_clear(report);
	findings_free(&findings);
	return err;
}
