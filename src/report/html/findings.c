#include "report/findings/findings.h"
#include "report/html/parts.h"

int html_write_findings(struct json_writer *json, const struct recording *recording)
{
	static const char *const severities[] = { [SEVERITY_NOTICE] = "notice",
						  [SEVERITY_WARNING] = "warning",
						  [SEVERITY_CRITICAL] = "critical" };
	struct findings findings;
	int err = findings_collect(recording, &findings);

	json_begin_array(json, "findings");
	vec_for_each(finding, &findings.list) {
		json_begin_object(json, NULL);
		json_write_string(json, "severity", severities[finding->severity]);
		json_write_uint(json, "stack", finding->stack);
		COLUMN(json, "lines", json_write_string, finding->line_count, finding->lines[i]);
		json_end_object(json);
	}
	json_end_array(json);
	findings_free(&findings);
	return err;
}
