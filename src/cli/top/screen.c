#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_HELD_WARNINGS 32
#define SPARKLINE_COLUMN 48
#define CONTROL_L 12
#define MICRO_SIGN 0xb5

static struct {
	SCREEN *screen;
	FILE *no_keyboard;
	bool is_unicode;
	attr_t alarm, graph;
	struct words latest_warning, held[MAX_HELD_WARNINGS];
	size_t held_count;
} terminal;

static void hear(enum log_level level, const char *line)
{
	if (level == LOG_LEVEL_WARNING) {
		terminal.latest_warning = words_of("warning: %s", line);
		if (terminal.screen)
			terminal.held[terminal.held_count++ % MAX_HELD_WARNINGS] =
				words_of("%s", line);
	}
	if (!terminal.screen) {
		log_set_sink(NULL);
		log_line(level, "%s", line);
		log_set_sink(hear);
	}
}

void top_screen_listen(void)
{
	log_set_sink(hear);
}

static void choose_colours(void)
{
	const char *refusal = getenv("NO_COLOR");

	terminal.alarm = A_BOLD;
	if ((refusal && *refusal) || !has_colors() || start_color() == ERR)
		return;
	use_default_colors();
	init_pair(1, COLOR_RED, -1);
	init_pair(2, COLOR_CYAN, -1);
	terminal.alarm |= COLOR_PAIR(1);
	terminal.graph = COLOR_PAIR(2);
}

bool top_screen_open(void)
{
	if (!isatty(STDOUT_FILENO))
		return false;
	setlocale(LC_CTYPE, "");
	terminal.is_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	terminal.no_keyboard = isatty(STDIN_FILENO) ? NULL : fopen("/dev/null", "re");
	terminal.screen = newterm(NULL, stdout, terminal.no_keyboard ?: stdin);
	if (!terminal.screen || !tigetstr("cup")) {
		top_screen_close();
		return false;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	/* Names must be read while they are fresh, so there is no waiting for the rest of a key. */
	set_escdelay(25);
	curs_set(0);
	choose_colours();
	return true;
}

void top_screen_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(terminal.screen);
	}
	if (terminal.no_keyboard)
		fclose(terminal.no_keyboard);
	log_set_sink(NULL);
	for (size_t i = 0; i < MIN(terminal.held_count, MAX_HELD_WARNINGS); i++)
		log_warning("%s", terminal.held[i].text);
	memset(&terminal, 0, sizeof(terminal));
}

int top_screen_keyboard(void)
{
	return terminal.no_keyboard ? -1 : STDIN_FILENO;
}

enum top_key top_screen_read_key(void)
{
	/* A terminal that has hung up is always readable. */
	if (!isatty(STDOUT_FILENO))
		return TOP_KEY_QUIT;
	switch (getch()) {
	case 'q':
	case 'Q':
		return TOP_KEY_QUIT;
	case 'p':
	case ' ':
		return TOP_KEY_PAUSE;
	case 'n':
		return TOP_KEY_NATIVE;
	case CONTROL_L:
	case KEY_RESIZE:
		return TOP_KEY_REDRAW;
	default:
		return TOP_KEY_NONE;
	}
}

/* Writes what fits of `text` before column `end`, and returns the rest. */
static const char *put(int row, int column, int end, attr_t style, const char *text)
{
	attrset(style);
	while (*text) {
		uint32_t code = '?';
		size_t length = MAX(utf8_decode(text, &code), 1);
		wchar_t character = (wchar_t)code;

		if (wcwidth(character) < 1)
			character = code == MICRO_SIGN ? L'u' : L'?';
		if (column + wcwidth(character) > MIN(end, COLS))
			break;
		mvaddnwstr(row, column, &character, 1);
		column += wcwidth(character);
		text += length;
	}
	return text;
}

/* The file's name and line matter most, so a line that is too long loses directories first. */
static struct words fitted(struct words words, int width)
{
	for (char *path = words.text;
	     (int)strlen(words.text) > width && (path = strstr(path, " /"));) {
		char *end = strchrnul(++path, ' '), *slash = memchr(path + 1, '/', end - path - 1);

		if (!memchr(path, ':', end - path) || memmem(path, end - path, "/:", 2))
			continue; /* a route */
		for (char *next; slash && (next = memchr(slash + 1, '/', end - slash - 1)) &&
				 (int)strlen(words.text) - (slash - path - 2) > width;)
			slash = next;
		if (slash && slash - path > 2) {
			path[0] = path[1] = '.';
			memmove(path + 2, slash, strlen(slash) + 1);
		}
	}
	return words;
}

static void put_line(int row, int column, attr_t style, struct words words)
{
	put(row, column, COLS, style, fitted(words, COLS - column).text);
}

static void draw_sparkline(int line, const struct top_row *row, size_t known)
{
	/* No full block, which would run into the row above. */
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const letters[] = { "_", ".", ":", "-", "=", "+", "#" };
	int count = MIN(MIN(COLS - SPARKLINE_COLUMN, TOP_HISTORY), (int)MIN(known, TOP_HISTORY));
	int highest = ARRAY_SIZE(blocks) - 1;
	double scale = row->least_scale;

	for (int i = 0; i < count; i++)
		scale = MAX(scale, row->history[TOP_HISTORY - count + i]);
	for (int i = 0; i < count; i++) {
		double value = row->history[TOP_HISTORY - count + i];

		if (value >= 0)
			put(line, SPARKLINE_COLUMN + i, COLS, value > 0 ? terminal.graph : A_DIM,
			    (terminal.is_unicode ? blocks
						 : letters)[lround(highest * value / scale)]);
	}
}

/* Each of these draws from `line` on, and returns the next free one. */
static int draw_rows(const struct top_view *view, int line)
{
	array_for_each(row, view->rows) {
		if (!row->is_measured)
			continue;
		put(line, 0, COLS, A_NORMAL, row->title);
		put(line, 12, COLS, A_BOLD, words_of("%9s", row->value.text).text);
		put(line, 23, SPARKLINE_COLUMN - 1, A_NORMAL, row->detail.text);
		draw_sparkline(line++, row, view->updates);
	}
	return line;
}

static void draw_heading(int line, struct words words)
{
	put(line, 0, COLS, A_NORMAL, words.text);
	mvchgat(line, 0, -1, A_REVERSE, 0, NULL);
}

static void draw_functions(const struct top_view *view, int line, int end)
{
	if (line >= end)
		return;
	draw_heading(line++, words_of("  self  total  Hottest %s (%s)",
				      view->ranks_native ? "native code" : "JavaScript",
				      view->ranked.text));
	for (size_t i = 0; i < view->function_count && line < end; i++, line++) {
		const struct top_function *function = &view->functions[i];

		put(line, 0, COLS, A_NORMAL,
		    words_of("%5.1f%% %5.1f%%", 100 * function->self, 100 * function->total).text);
		put_line(line, 15, function->is_own ? A_BOLD : A_NORMAL, function->text);
	}
}

static void draw_stalls(const struct top_view *view, int line, int end)
{
	draw_heading(line++, words_of("Stalls   lasted delayed cause   where"));
	for (size_t i = 0; i < view->stall_count && line < end; i++, line++) {
		const struct top_stall *stall = &view->stalls[i];

		put_line(line, 0, stall->is_ongoing ? terminal.alarm : A_NORMAL,
			 words_of("%s %6s%c%7s %-7s %s%s", time_of_day_words(stall->time).text,
				  duration_text(stall->duration_ns).text,
				  stall->is_ongoing ? '+' : ' ',
				  count_words(stall->delayed_count).text,
				  stall->is_job ? "job" : stall_cause_name(stall->cause),
				  stall->loop.text, stall->place.text));
	}
}

/* On two lines if need be: it is what the reader came for. */
static void draw_banner(const struct top_view *view)
{
	struct words banner = fitted(view->banner, 2 * COLS);
	const char *rest = banner.text;
	char *space = (int)strlen(rest) > COLS ? memrchr(banner.text, ' ', COLS) : NULL;

	if (space)
		*space = '\0';
	for (int line = 1; line <= 2 && *rest; line++) {
		put(line, 0, COLS, terminal.alarm | A_REVERSE, words_of("%*s", COLS, "").text);
		put(line, 0, COLS, terminal.alarm | A_REVERSE, rest);
		rest = space ? space + 1 : "";
	}
}

/* They share the banner's two lines. */
static void draw_findings(const struct top_view *view)
{
	for (size_t i = 0; i < MIN(view->finding_count, 2) && !*view->banner.text; i++)
		put_line(1 + (int)i, 0, terminal.alarm, view->findings[i].headline);
}

static void draw_footer(const struct top_view *view)
{
	struct words lost = { "" };

	if (view->lost)
		lost = words_of("   %s lost", plural_words(view->lost, "sample").text);
	put(LINES - 1, 0, COLS, A_DIM,
	    words_of("q quit   p pause   n native or JavaScript%s", lost.text).text);
	put(LINES - 2, 0, COLS, terminal.alarm, terminal.latest_warning.text);
}

void top_screen_draw(const struct top_view *view, bool is_paused, bool from_scratch)
{
	int end = LINES - 1 - (*terminal.latest_warning.text != '\0'), line, stall_lines;

	erase();
	clearok(stdscr, from_scratch);
	put(0, 0, COLS - 10, A_BOLD, words_of("nodeprof  %s", view->subject.text).text);
	if (view->updates) {
		put(0, MAX(COLS - 8, 0), COLS, is_paused ? A_REVERSE : A_NORMAL,
		    is_paused ? " PAUSED " : time_of_day_words(view->time).text);
		draw_banner(view);
		draw_findings(view);
		line = draw_rows(view, 3) + 1;
		stall_lines = view->stall_count
				      ? MIN((int)view->stall_count + 1, (end - line) * 2 / 5)
				      : 0;
		draw_functions(view, line, end - MAX(stall_lines, 0));
		if (stall_lines > 1)
			draw_stalls(view, end - stall_lines, end);
	} else {
		put(3, 0, COLS, A_DIM, "Measuring the first second...");
	}
	move(LINES - 1, 0);
	clrtoeol();
	draw_footer(view);
	refresh();
}
