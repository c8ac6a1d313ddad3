/* `nodeprof top`: the live console, or a line a second when piped. */
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/top/screen.h"

/* The first figures come early; a second's worth follows from then on. */
#define FIRST_UPDATE (500 * MILLISECOND)

struct top_settings {
	struct recorder_options recorder;
	uint64_t duration_ns;
};

struct console {
	struct recorder *recorder;
	struct top_view view;
	bool has_screen, is_paused, is_over;
	bool shares_terminal; /* with a command that it started */
};

static const struct cli_option top_options[] = {
	{ "duration", 'd', "DURATION", "stop after this long: 30s, 5m (until q or Ctrl-C)",
	  option_duration, offsetof(struct top_settings, duration_ns) },
	{ NULL },
};

static const struct option_group groups[] = {
	LIVE_OPTION_GROUPS(offsetof(struct top_settings, recorder)),
	{ "How long", top_options },
	{ NULL },
};

static void set_defaults(void *settings)
{
	struct recorder_options *options = &((struct top_settings *)settings)->recorder;

	recorder_default_options(options);
	options->session.reports_exits = true;
}

static void print_stall(const struct top_stall *stall)
{
	printf("%s  stall of %s, %s%s", time_of_day_words(stall->time).text,
	       duration_text(stall->duration_ns).text, stall->loop.text, stall->text.text);
	if (stall->delayed_count)
		printf("; it delayed %s", plural_words(stall->delayed_count, "request").text);
	putchar('\n');
}

static void print_lines(const struct top_view *view)
{
	struct words now = time_of_day_words(view->time);

	fputs(now.text, stdout);
	array_for_each(row, view->rows)
		if (row->is_measured)
			printf("  %s %s", row->title, row->value.text);
	if (view->function_count)
		printf("  hottest %s %s", percent_words(view->functions[0].self).text,
		       view->functions[0].text.text);
	putchar('\n');
	for (size_t i = view->stall_count; i-- > 0;)
		if (view->stalls[i].is_new && !view->stalls[i].is_ongoing &&
		    !view->stalls[i].is_job)
			print_stall(&view->stalls[i]);
	for (size_t i = 0; i < view->finding_count; i++)
		if (view->findings[i].is_new)
			printf("%s  %s\n", now.text, view->findings[i].headline.text);
	if (*view->banner.text)
		printf("%s  %s\n", now.text, view->banner.text);
}

static int update(struct console *console)
{
	struct recording *recording = recorder_take(console->recorder);
	int err = recording ? top_view_update(&console->view, recording) : -ENOMEM;

	if (err)
		return err;
	if (!console->has_screen) {
		print_lines(&console->view);
		console->is_over = fflush(stdout) != 0;
	} else if (!console->is_paused) {
		top_screen_draw(&console->view, false, console->shares_terminal);
	}
	return 0;
}

static int obey_key(struct console *console)
{
	enum top_key key = top_screen_read_key();
	int err = 0;

	console->is_over = key == TOP_KEY_QUIT;
	console->is_paused ^= key == TOP_KEY_PAUSE;
	if (key == TOP_KEY_NATIVE) {
		console->view.ranks_native = !console->view.ranks_native;
		err = top_view_rank(&console->view);
	}
	if (key != TOP_KEY_NONE)
		top_screen_draw(&console->view, console->is_paused, key == TOP_KEY_REDRAW);
	return err;
}

static int watch(struct console *console, uint64_t duration_ns)
{
	uint64_t start = clock_monotonic(), next_update = start + FIRST_UPDATE;
	int keyboard = console->has_screen ? top_screen_keyboard() : -1;
	int err = 0;

	if (console->has_screen) {
		console->view.subject = subject_words(recorder_peek(console->recorder));
		top_screen_draw(&console->view, false, true);
	}
	while (!err && !console->is_over &&
	       live_continues(console->recorder, duration_ns ? start + duration_ns : 0, keyboard)) {
		uint64_t now = clock_monotonic();

		if (console->has_screen)
			err = obey_key(console);
		if (!err && now >= next_update) {
			next_update = now + SECOND - (now - next_update) % SECOND;
			err = update(console);
		}
	}
	return err;
}

static void tell_of_end(const struct recording *latest)
{
	vec_for_each(event, &latest->events)
		if (strcmp(event->name, "exit") == 0)
			log_info("process %u %s.", event->pid, exit_words(event).text);
	log_info("the target has ended.");
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct top_settings *settings = argument;
	struct event_set *events = &settings->recorder.session.events;
	struct console *console;
	int status, err;

	if (live_require_targets(&settings->recorder.targets, operands, error))
		return EXIT_USAGE;
	for (size_t slot = 0; slot < events->count; slot++)
		events->events[slot].config.stacks =
			slot == 0 || events->events[slot].id == EVENT_STALL;
	console = calloc(1, sizeof(*console));
	if (!console) {
		fail_no_memory(error);
		return EXIT_FAILURE;
	}

	top_screen_listen();
	status = live_start(&settings->recorder, &console->recorder, error);
	if (!status) {
		console->shares_terminal = recorder_command_pid(console->recorder) != 0;
		console->has_screen = top_screen_open();
		err = watch(console, settings->duration_ns);
		top_screen_close();
		if (err)
			err = fail_no_memory(error);
		else if (recorder_is_done(console->recorder))
			tell_of_end(recorder_peek(console->recorder));
		status = live_finish(console->recorder, err ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	log_set_sink(NULL);
	top_view_free(&console->view);
	free(console);
	return status;
}

const struct command top_command = {
	.name = "top",
	.usage = "TARGET [-d DURATION] [-e EVENTS]",
	.summary = "a live console: load, the hottest functions, stalls",
	.details =
		"Keys: q quits, p pauses, n lists native code instead of JavaScript.\n"
		"When piped, it prints a plain line each second, and one for each stall and finding.",
	.groups = groups,
	.settings_size = sizeof(struct top_settings),
	.set_defaults = set_defaults,
	.run = run,
};
