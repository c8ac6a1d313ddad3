#include "report/terminal/trace_line.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/words.h"

#define DURATION_SUFFIX "_seconds"

void trace_line_write_heading(FILE *out)
{
	fprintf(out, "%-12s %7s %7s  %-11s %8s  %s\n", "TIME", "PID", "TID", "EVENT", "DURATION",
		"DETAILS");
}

static void write_time(FILE *out, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / SECOND);
	struct tm local = {};

	localtime_r(&seconds, &local);
	fprintf(out, "%02d:%02d:%02d.%03u", local.tm_hour, local.tm_min, local.tm_sec,
		(unsigned)(unix_ns % SECOND / MILLISECOND));
}

/* Without its space, so that a column is one word. */
static void write_duration(FILE *out, uint64_t ns, int width)
{
	struct time_text spaced = duration_text(ns), joined = {};
	size_t length = 0;

	for (const char *letter = spaced.text; *letter; letter++)
		if (*letter != ' ')
			joined.text[length++] = *letter;
	fprintf(out, "%*s", width, joined.text);
}

static void write_text(FILE *out, const char *text)
{
	const char *quote = !*text || strchr(text, ' ') ? "\"" : "";

	fputs(quote, out);
	text_write_escaped(out, text, "\"");
	fputs(quote, out);
}

static void write_field(FILE *out, const struct field *field)
{
	size_t length = strlen(field->name);

	if (text_ends_with(field->name, DURATION_SUFFIX))
		length -= strlen(DURATION_SUFFIX);
	fprintf(out, " %.*s=", (int)length, field->name);
	switch (field->type) {
	case FIELD_TEXT:
		write_text(out, field->text ?: "");
		break;
	case FIELD_INTEGER:
		fprintf(out, "%" PRId64, field->number);
		break;
	case FIELD_DURATION:
		write_duration(out, MAX(field->number, 0), 0);
		break;
	case FIELD_BOOLEAN:
		fputs(field->number ? "true" : "false", out);
		break;
	}
}

static void write_stall(FILE *out, const struct stacks *stacks, const struct event *event)
{
	const struct stall *stall = event->stall;

	write_field(out, &TEXT_FIELD("cause", stall_cause_name(stall->cause)));
	write_field(out, &TEXT_FIELD("thread", stall->thread));
	if (stall->delayed_count)
		write_field(out, &INTEGER_FIELD("delayed", (int64_t)stall->delayed_count));
	if (stall->ongoing)
		write_field(out, &BOOLEAN_FIELD("ongoing", true));
	fprintf(out, "  %s", stall_words(stacks, event).text);
}

static void write_stack(FILE *out, const struct stacks *stacks, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		fprintf(out, "    %s\n", frame_words(&frame).text);
	}
}

void trace_line_write(FILE *out, const struct stacks *stacks, const struct event *event,
		      bool with_stack)
{
	write_time(out, event->time);
	fprintf(out, " %7u %7u  %-11s ", event->pid, event->tid, event->name);
	if (event->duration_ns)
		write_duration(out, event->duration_ns, 8);
	else
		fprintf(out, "%8s", "-");
	if (event->field_count || event->stall)
		putc(' ', out);
	for (size_t i = 0; i < event->field_count; i++)
		write_field(out, &event->fields[i]);
	if (event->stall)
		write_stall(out, stacks, event);
	putc('\n', out);
	if (with_stack)
		write_stack(out, stacks, event->stack);
}
