/* The terminal of `top`. There is one, so it has no handle. */
#pragma once

#include "cli/top/view.h"

/* From here on the latest warning is on the screen. Those made while it is open are logged later.
 */
void top_screen_listen(void);
/* False where standard output cannot be drawn on. */
bool top_screen_open(void);
void top_screen_close(void);

/* `from_scratch` wipes whatever else has written to the terminal. */
void top_screen_draw(const struct top_view *view, bool is_paused, bool from_scratch);

enum top_key {
	TOP_KEY_NONE,
	TOP_KEY_QUIT,
	TOP_KEY_PAUSE,
	TOP_KEY_NATIVE,
	TOP_KEY_REDRAW,
};

/* Never waits. */
enum top_key top_screen_read_key(void);
/* Readable when a key was pressed; -1 where there is no keyboard. */
int top_screen_keyboard(void);
