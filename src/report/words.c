#include "report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/census_event.h"
#include "report/summary.h"

#define MAX_NAME_BYTES 100
#define MAX_PATH_BYTES 130
#define MAX_NAMED_PROCESSES 3
#define NOTABLE_PART 0.1 /* of a stall */
#define DOMINANT_SHARE 0.5

/* What does not fit is cut at a whole character. */
static void append_list(struct words *words, const char *format, va_list arguments)
{
	size_t used = strlen(words->text);
	char piece[2 * sizeof(words->text)];

	vsnprintf(piece, sizeof(piece), format, arguments);
	text_escape(words->text + used, sizeof(words->text) - used, piece, "");
}

static PRINTF_LIKE(2, 3) void append(struct words *words, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_list(words, format, arguments);
	va_end(arguments);
}

struct words words_of(const char *format, ...)
{
	struct words words = { "" };
	va_list arguments;

	va_start(arguments, format);
	append_list(&words, format, arguments);
	va_end(arguments);
	return words;
}

struct words count_words(uint64_t count)
{
	struct words words = { "" };

	if (count < 1000) {
		append(&words, "%" PRIu64, count);
		return words;
	}
	words = count_words(count / 1000);
	append(&words, ",%03" PRIu64, count % 1000);
	return words;
}

struct words plural_words(uint64_t count, const char *noun)
{
	struct words words = count_words(count);

	append(&words, " %s%s", noun, count == 1 ? "" : text_ends_with(noun, "s") ? "es" : "s");
	return words;
}

struct words times_words(uint64_t count)
{
	return count == 1 ? (struct words){ "once" } : plural_words(count, "time");
}

struct words percent_words(double share)
{
	struct words words = { "" };

	if (share > 0 && share < 0.001)
		append(&words, "<0.1%%");
	else
		append(&words, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
	return words;
}

struct words bytes_words(double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	struct words words = { "" };
	size_t unit = 0;

	for (; bytes >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1000;
	append(&words, "%.*f %s", unit && bytes < 9.95, bytes, units[unit]);
	return words;
}

struct words weight_words(uint64_t weight, enum weight_unit unit)
{
	switch (unit) {
	case UNIT_SAMPLES:
		return plural_words(weight, "sample");
	case UNIT_MICROSECONDS:
		return safe_words(duration_text(weight * MICROSECOND).text);
	case UNIT_BYTES:
		return bytes_words((double)weight);
	default:
		return plural_words(weight, "event");
	}
}

struct words safe_words(const char *text)
{
	struct words words;

	text_escape(words.text, sizeof(words.text), text, "");
	if (strlen(words.text) > MAX_NAME_BYTES) {
		text_escape(words.text, MAX_NAME_BYTES, text, "");
		append(&words, "...");
	}
	return words;
}

struct words process_words(const struct process *process)
{
	return words_of("%s (pid %u%s%s)",
			*process->service ? safe_words(process->service).text : "node",
			process->pid, *process->version ? ", Node " : "", process->version);
}

struct words subject_words(const struct recording *recording)
{
	struct words words = { "" };

	if (recording->processes.count > MAX_NAMED_PROCESSES)
		return plural_words(recording->processes.count, "process");
	vec_for_each(process, &recording->processes)
		append(&words, "%s%s", *words.text ? ", " : "", process_words(process).text);
	return words;
}

struct words route_words(const char *method, const char *route)
{
	struct words words = safe_words(method ? method : "");

	append(&words, "%s%s", *words.text ? " " : "", safe_words(route ? route : "").text);
	return words;
}

struct words peer_words(const char *address, const char *port)
{
	bool has_port = *port && strcmp(port, "0") != 0;
	bool needs_brackets = has_port && strchr(address, ':') && *address != '[';
	struct words words = { "" };

	append(&words, needs_brackets ? "[%s]" : "%s", safe_words(address).text);
	if (has_port)
		append(&words, ":%s", safe_words(port).text);
	return words;
}

struct words frame_words(const struct frame *frame)
{
	struct words words = safe_words(frame->name);
	uint32_t line = frame->line ? frame->line : frame->function_line;
	const char *file = frame->file ? frame->file : "";
	size_t length = strlen(file);

	if (!length || (frame->kind != FRAME_JS && !line))
		return words;
	/* The end of a path says the most. */
	if (length > MAX_PATH_BYTES)
		for (file += length - MAX_PATH_BYTES; (*file & 0xc0) == 0x80;)
			file++;
	append(&words, " %s%s", length > MAX_PATH_BYTES ? "..." : "", file);
	if (line)
		append(&words, ":%u", line);
	return words;
}

static uint32_t innermost_named_user_frame(const struct stacks *stacks, uint32_t stack)
{
	while (stack != STACK_EMPTY && stacks_frame(stacks, stack).kind != FRAME_NATIVE)
		stack = stacks_node(stacks, stack)->caller;
	return stack;
}

struct words place_words(const struct stacks *stacks, uint32_t stack)
{
	uint32_t script = stacks_innermost_js(stacks, stack);
	uint32_t application = innermost_application_frame(stacks, script);
	uint32_t shown = script ? script : innermost_named_user_frame(stacks, stack);
	struct words words = { "" };
	struct frame frame;

	if (shown == STACK_EMPTY)
		return words;
	frame = stacks_frame(stacks, shown);
	words = frame_words(&frame);
	if (application && application != script) {
		frame = stacks_frame(stacks, application);
		append(&words, ", called from %s", frame_words(&frame).text);
	}
	return words;
}

struct words cause_words(enum stall_cause cause)
{
	static const char *const causes[STALL_CAUSE_COUNT] = {
		[STALL_CPU] = "on CPU",
		[STALL_GC] = "collecting garbage",
		[STALL_BLOCKED] = "asleep in a synchronous call",
		[STALL_STARVED] = "waiting for a CPU",
		[STALL_STOPPED] = "stopped",
	};

	return words_of("%s", causes[cause]);
}

/* Of the time that has stacks: a pause or a wait for a CPU may have none. 1 where it is unknown. */
static double blamed_share(const struct event *event)
{
	const struct field *blamed = event_field(event, STALL_BLAMED, FIELD_DURATION);
	int64_t seen = event_number(event, STALL_SEEN, FIELD_DURATION);

	return blamed && seen > 0 ? MIN((double)blamed->number / (double)seen, 1) : 1;
}

struct words blame_words(const struct stacks *stacks, const struct event *event)
{
	const struct stall *stall = event->stall;
	struct words words = { "" }, place = place_words(stacks, event->stack);
	double blamed = blamed_share(event);

	if (stall->saturated) {
		append(&words, " through many short callbacks");
		return words;
	}
	if (*place.text && event_number(event, STALL_COMMON_CALLER, FIELD_BOOLEAN))
		append(&words, " in many functions, %s of it under %s", percent_words(blamed).text,
		       place.text);
	else if (*place.text && blamed < DOMINANT_SHARE)
		append(&words, " in many functions, the heaviest with %s in %s",
		       percent_words(blamed).text, place.text);
	else if (*place.text)
		append(&words, " in %s", place.text);
	if (stall->route && *stall->route)
		append(&words, ", handling %s", route_words(stall->method, stall->route).text);
	return words;
}

struct words stall_words(const struct stacks *stacks, const struct event *event)
{
	return words_of("%s%s", cause_words(stall_leading_cause(event)).text,
			blame_words(stacks, event).text);
}

struct words split_words(const struct event *event)
{
	struct words words = { "" };
	size_t parts = 0;

	for (enum stall_cause cause = 0; cause < STALL_CAUSE_COUNT; cause++)
		if (share_of(stall_part(event, cause), event->duration_ns) >= NOTABLE_PART)
			append(&words, "%s%s %s", parts++ ? ", " : "",
			       duration_text(stall_part(event, cause)).text,
			       cause_words(cause).text);
	return parts > 1 ? words : (struct words){ "" };
}

struct words exit_words(const struct event *event)
{
	const struct field *signal = event_field(event, "signal", FIELD_TEXT);

	switch (exit_reason_of(event)) {
	case EXIT_REASON_OUT_OF_MEMORY:
		return words_of(event_number(event, EXIT_HEAP_FULL, FIELD_BOOLEAN)
					? "ran out of memory and died with its heap full"
					: "ran out of memory and was killed");
	case EXIT_REASON_SIGNAL:
		return words_of("died of %s", safe_words(signal->text).text);
	case EXIT_REASON_TERMINATED:
		return words_of("was ended by %s", signal->text);
	default:
		return words_of("exited with status %" PRId64,
				event_number(event, "status", FIELD_INTEGER));
	}
}
