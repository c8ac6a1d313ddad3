/* The report as data, for scripts and CI. docs/findings.md describes it. */
#pragma once

#include "base/json_writer.h"
#include "format/format.h"
#include "report/findings/finding.h"

int report_json_write(FILE *out, const struct recording *recording,
		      const struct write_options *options, struct error *error);

/* Its rule, severity and subject, as members of the object that is open. */
void finding_write_heading(struct json_writer *json, const struct finding *finding);
