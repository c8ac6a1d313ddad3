#include "report/findings/json.h"

#include <math.h>
#include <string.h>

#include "format/jsonl/jsonl.h"
#include "report/findings/findings.h"
#include "report/findings/wording.h"
#include "report/startup.h"
#include "report/summary.h"

#define REPORT_VERSION 1

static void write_duration(struct json_writer *json, const char *key, uint64_t ns)
{
	if (ns)
		json_write_seconds(json, key, ns);
}

static void write_ratio(struct json_writer *json, const char *key, double ratio)
{
	if (ratio > 0)
		json_write_double(json, key, round(ratio * 1e6) / 1e6);
}

/* A writer for each type in FINDING_VALUES. */
#define write_text json_write_string_if_any
#define write_count json_write_uint_if_any
#define write_flag json_write_flag_if_set

void finding_write_heading(struct json_writer *json, const struct finding *finding)
{
	json_write_string(json, "rule", rule_name(finding->rule));
	json_write_string(json, "severity", severity_name(finding->severity));
	json_write_string_if_any(json, "service", finding->subject.service);
	json_write_uint_if_any(json, "pid", finding->subject.pid);
	json_write_string_if_any(json, "thread", finding->subject.thread);
	json_write_string_if_any(json, "event", finding->profile);
}

static void write_lines(struct json_writer *json, const struct recording *recording,
			const struct finding *finding)
{
	char joined[MAX_FINDING_LINES * (MAX_FINDING_LINE + 3)] = "", *end = joined;
	struct finding_text text;

	finding_word(recording, finding, &text);
	for (size_t i = 0; i < text.count; i++)
		end = stpcpy(stpcpy(end, i ? "\n  " : ""), text.lines[i]);
	json_write_string(json, "text", joined);
}

static void write_evidence(struct json_writer *json, const struct finding *finding)
{
	static const char *const blind_spots[] = {
		[BLIND_TO_RANGE] = "range",	  [BLIND_TO_GAPS] = "gaps",
		[BLIND_TO_SEGMENTS] = "segments", [BLIND_TO_EVENT] = "event",
		[BLIND_TO_NAMES] = "names",	  [BLIND_TO_SAMPLES] = "samples",
		[BLIND_TO_TRAFFIC] = "traffic",
	};
	const struct event *event = finding->event;

	json_write_string_if_any(json, "missing", blind_spots[finding->blind_spot]);
	json_write_flag_if_set(json, "ongoing", finding->ongoing);
	if (!event)
		return;
	json_write_string(json, "time", timestamp_text(event->time).text);
	if (event->stall)
		json_write_string(json, "cause", stall_cause_name(event->stall->cause));
	jsonl_write_fields(json, event);
}

static int write_startup_parts(struct json_writer *json, const struct recording *recording,
			       const struct event *startup)
{
	struct startup_parts parts;
	int err = summarize_startup(recording, startup, &parts);

	json_begin_array(json, "parts");
	vec_for_each(part, &parts.events) {
		json_begin_object(json, NULL);
		jsonl_write_fields(json, *part);
		json_write_seconds(json, "seconds", (*part)->duration_ns);
		json_end_object(json);
	}
	json_end_array(json);
	vec_free(&parts.events);
	return err;
}

static int write_finding(struct json_writer *json, const struct recording *recording,
			 const struct finding *finding)
{
	int err = 0;

	json_begin_object(json, NULL);
	finding_write_heading(json, finding);
	write_lines(json, recording, finding);
#define WRITE_VALUE(type, member, name) write_##type(json, name, finding->member);
	FINDING_VALUES(WRITE_VALUE)
	write_evidence(json, finding);
	if (finding->stack != STACK_EMPTY)
		jsonl_write_stack(json, &recording->stacks, finding->stack);
	if (finding->rule == RULE_STARTUP)
		err = write_startup_parts(json, recording, finding->event);
	json_end_object(json);
	return err;
}

static void write_processes(struct json_writer *json, const struct recording *recording)
{
	json_begin_array(json, "processes");
	vec_for_each(process, &recording->processes) {
		json_begin_object(json, NULL);
		json_write_uint(json, "pid", process->pid);
		json_write_string_if_any(json, "service", process->service);
		json_write_string_if_any(json, "node_version", process->version);
		json_write_seconds(json, "covered_seconds",
				   recording_covered_time(recording, NULL, process->pid));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_span(struct json_writer *json, struct span span)
{
	json_write_string(json, "start", timestamp_text(span.start).text);
	json_write_string(json, "end", timestamp_text(span.end).text);
}

static int write_report(struct json_writer *json, const struct recording *recording,
			const struct findings *findings, const span_list *gaps)
{
	struct span range = recording_range(recording);
	int err = 0;

	json_begin_object(json, NULL);
	json_write_uint(json, "version", REPORT_VERSION);
	json_write_seconds(json, "duration_seconds", span_length(range));
	json_write_seconds(json, "covered_seconds", recording_covered_time(recording, NULL, 0));
	if (span_length(range))
		write_span(json, range);
	json_begin_array(json, "findings");
	vec_for_each(finding, &findings->list)
		err = err ?: write_finding(json, recording, finding);
	json_end_array(json);
	write_processes(json, recording);
	json_begin_array(json, "gaps");
	vec_for_each(gap, gaps) {
		json_begin_object(json, NULL);
		write_span(json, *gap);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "notes");
	vec_for_each(note, &recording->notes)
		json_write_string(json, NULL, *note);
	json_end_array(json);
	json_end_object(json);
	return err;
}

int report_json_write(FILE *out, const struct recording *recording,
		      const struct write_options *options, struct error *error)
{
	struct findings findings;
	span_list gaps = { 0 };
	int err = findings_collect(recording, &findings) ?: summarize_gaps(recording, &gaps);

	(void)options;
	if (!err) {
		err = write_report(&(struct json_writer){ .out = out }, recording, &findings,
				   &gaps);
		putc('\n', out);
	}
	findings_free(&findings);
	vec_free(&gaps);
	return err ? fail_no_memory(error) : 0;
}
