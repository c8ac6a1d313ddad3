#include "events/calls/usdt_request.h"

#include <string.h>

#include "base/text.h"

#define SYNTAX "usdt:PROVIDER:NAME[..NAME2][:join=N][:label=N]"

/* "3" or "arg3". */
static bool parse_position(const char *text, uint8_t *position)
{
	uint64_t number;

	if (text_starts_with(text, "arg"))
		text += strlen("arg");
	if (!text_to_u64(text, 1, MAX_USDT_ARGUMENTS, &number))
		return false;
	*position = number;
	return true;
}

/* "1"; or "7/4", where the two probes have it in different places. */
static bool parse_join(char *text, struct usdt_choice *choice)
{
	const char *start = strsep(&text, "/");

	return parse_position(start, &choice->start_join) &&
	       parse_position(text ?: start, &choice->end_join);
}

static bool parse_option(char *text, struct usdt_choice *choice)
{
	const char *name = strsep(&text, "=");

	if (!text)
		return false;
	if (!strcmp(name, "label"))
		return parse_position(text, &choice->label);
	choice->joins_text = !strcmp(name, "join-text");
	return (choice->joins_text || !strcmp(name, "join")) && parse_join(text, choice);
}

int usdt_request_parse(const char *text, struct usdt_request *request, struct error *error)
{
	char copy[MAX_EVENT_TEXT], *rest = copy, *provider, *start, *dots;

	*request = (struct usdt_request){};
	text_copy(copy, sizeof(copy), text);
	provider = strsep(&rest, ":");
	start = strsep(&rest, ":");
	dots = start ? strstr(start, "..") : NULL;
	if (dots) {
		*dots = '\0';
		text_copy(request->end, sizeof(request->end), dots + strlen(".."));
	}
	if (!*provider || !start || !*start || (dots && !request->end[0]))
		return fail(error, -EINVAL, "'usdt:%s' does not name a probe. Write " SYNTAX ".",
			    text);
	if (strpbrk(text, "*?"))
		return fail(
			error, -EINVAL,
			"'usdt:%s' is a pattern, and an event is one probe or one pair. `nodeprof list -p PID -e 'usdt:%s'` shows which there are.",
			text, text);
	if (!strcmp(start, request->end))
		return fail(error, -EINVAL, "'usdt:%s' ends where it starts. Name two probes.",
			    text);
	text_copy(request->provider, sizeof(request->provider), provider);
	text_copy(request->start, sizeof(request->start), start);

	while (rest)
		if (!parse_option(strsep(&rest, ":"), &request->choice))
			return fail(
				error, -EINVAL,
				"'usdt:%s' has an option that is not join=N, join-text=N or label=N, where N is an argument from 1 to %d. Write " SYNTAX
				".",
				text, MAX_USDT_ARGUMENTS);
	if (request->choice.start_join && !dots)
		return fail(error, -EINVAL,
			    "'usdt:%s' has a join but only one probe. Write NAME..NAME2.", text);
	return 0;
}
