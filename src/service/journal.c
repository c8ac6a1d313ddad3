#include "service/journal.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "service/drops.h"

#define MAX_PART 640

static const struct field *find_field(const struct event *event, const char *name)
{
	for (size_t i = 0; i < event->field_count; i++)
		if (strcmp(event->fields[i].name, name) == 0)
			return &event->fields[i];
	return NULL;
}

bool journal_wants(const struct event *event)
{
	return event->stall || (strcmp(event->name, "exit") == 0 && find_field(event, "signal"));
}

static void describe_place(char out[MAX_PART], const struct stacks *stacks, uint32_t stack)
{
	uint32_t innermost = stacks_innermost_js(stacks, stack) ?: stack;
	struct frame frame;

	*out = '\0';
	if (innermost == STACK_EMPTY)
		return;
	frame = stacks_frame(stacks, innermost);
	if (frame.kind == FRAME_JS && frame.file && (frame.line || frame.function_line))
		snprintf(out, MAX_PART, " in %s %s:%u", frame.name, frame.file,
			 frame.line ?: frame.function_line);
	else
		snprintf(out, MAX_PART, " in %s", frame.name);
}

static void write_stall(const struct recording *recording, const struct event *event,
			const char *service)
{
	char place[MAX_PART] = " across many callbacks", request[MAX_PART] = "", delayed[64] = "";
	const struct stall *stall = event->stall;

	if (!stall->saturated)
		describe_place(place, &recording->stacks, event->stack);
	if (stall->method && stall->route)
		snprintf(request, sizeof(request), ", handling %s %s", stall->method, stall->route);
	if (stall->delayed_count)
		snprintf(delayed, sizeof(delayed), ", delaying %" PRIu64 " request%s",
			 stall->delayed_count, stall->delayed_count == 1 ? "" : "s");
	log_info("stall: %s[%u] %s %s %s%s (%s)%s%s%s", service, event->pid,
		 stall->thread ?: "loop", stall->ongoing ? "is still stalled after" : "stalled for",
		 stall->began_before_attach && !stall->ongoing ? "over " : "",
		 duration_text(event->duration_ns).text, stall_cause_name(stall->cause), place,
		 request, delayed);
}

static void write_exit(const struct event *event, const char *service)
{
	const struct field *signal = find_field(event, "signal");
	const struct field *out_of_memory = find_field(event, "out_of_memory");
	const char *why = out_of_memory && out_of_memory->number ? ", out of memory" : "";

	log_info("exit: %s[%u] was ended by signal %s%s", service, event->pid, signal->text, why);
}

/* A log that nobody reads must not stop the sampling. */
static bool log_has_room(void)
{
	return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) != 0;
}

void journal_write(const struct recording *recording)
{
	vec_for_each(event, &recording->events) {
		const struct process *process;

		if (!journal_wants(event))
			continue;
		process = recording_find_process(recording, event->pid);
		if (!log_has_room())
			drops_count(DROP_JOURNAL_LINE);
		else if (event->stall)
			write_stall(recording, event, process ? process->service : "");
		else
			write_exit(event, process ? process->service : "");
	}
}
