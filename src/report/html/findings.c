#include "report/findings/findings.h"
#include "report/findings/json.h"
#include "report/findings/wording.h"
#include "report/html/parts.h"
#include "report/words.h"

int html_write_findings(struct json_writer *json, const struct recording *recording)
{
	struct findings findings;
	struct finding_text text;
	int err = findings_collect(recording, &findings);

	json_begin_array(json, "findings");
	vec_for_each(finding, &findings.list) {
		json_begin_object(json, NULL);
		finding_write_heading(json, finding);
		if (finding->route && *finding->route)
			json_write_string(json, "route",
					  route_words(finding->method, finding->route).text);
		else if (finding->rpc_method && finding->rule == RULE_FAILED_REQUESTS)
			json_write_string(json, "route",
					  words_of("POST /%s", finding->rpc_method).text);
		finding_word(recording, finding, &text);
		json_write_uint(json, "stack", finding->stack);
		COLUMN(json, "lines", json_write_string, text.count, text.lines[i]);
		json_end_object(json);
	}
	json_end_array(json);
	findings_free(&findings);
	return err;
}
