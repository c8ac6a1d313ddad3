/* The report's tables of the lines that make errors, at which requests wait, and that make calls.
 */
#include "report/sites.h"
#include "report/statements.h"
#include "report/terminal/parts.h"

#define MAX_ROWS 5

static int write_sites(const struct report *report, const struct site_query *query, uint64_t total,
		       const char *title, struct words amount,
		       struct words (*describe)(const struct stacks *, const struct site *))
{
	site_list sites;
	int err = summarize_sites(report->recording, query, &sites);

	if (!err && sites.count)
		report_heading(report, title, amount.text);
	for (size_t i = 0; !err && i < MIN(sites.count, MAX_ROWS); i++)
		fprintf(report->out, "  %5.1f%%  %s\n",
			100 * share_of(sites.items[i].weight, total),
			describe(&report->recording->stacks, &sites.items[i]).text);
	vec_free(&sites);
	return err;
}

int report_errors(const struct report *report, uint32_t profile)
{
	double made = metrics_sum(&report->recording->metrics, SERIES(METRIC_ERRORS, NULL));
	uint64_t total = recording_total_weight(report->recording, profile);

	return write_sites(report, &(struct site_query){ "error" }, total,
			   "Errors made, caught or not",
			   count_words(made > 0 ? to_uint64(made) : total), error_site_words);
}

int report_waits(const struct report *report, uint32_t profile)
{
	uint64_t total = recording_total_weight(report->recording, profile);

	return write_sites(report, &(struct site_query){ "await", .joins_markers = true }, total,
			   "Where requests wait",
			   words_of("%s of their time was watched",
				    weight_words(total, UNIT_MICROSECONDS).text),
			   wait_site_words);
}

int report_statement_uses(const struct report *report, uint32_t profile)
{
	uint64_t total = recording_total_weight(report->recording, profile);
	statement_uses uses;
	int err = summarize_statement_uses(report->recording, &uses);

	if (!err && uses.count)
		report_heading(report, "Who calls the databases",
			       words_of("%s of calls were sampled",
					weight_words(total, UNIT_MICROSECONDS).text)
				       .text);
	for (size_t i = 0; !err && i < MIN(uses.count, MAX_ROWS); i++) {
		const struct statement_use *use = &uses.items[i];

		fprintf(report->out, "  %5.1f%%  %s\n          %s%s%s\n",
			100 * share_of(use->weight, total), safe_words(use->statement).text,
			safe_words(use->route).text, *use->route ? " " : "",
			use->stack == STACK_EMPTY
				? "at no await that could be found"
				: wait_site_words(&report->recording->stacks,
						  &(struct site){ "", use->stack })
					  .text);
	}
	vec_free(&uses);
	return err;
}
