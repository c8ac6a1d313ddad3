/* How a Node process was started. It is read for a name or a path, and never kept. */
#pragma once

#include "target/target.h"

struct command_line {
	char *words; /* each ends in a NUL */
	size_t size;
};

/* `line` may be freed whatever the result. */
int command_line_read(const struct target *target, struct command_line *line);
/* The same for a process that has not been opened. */
int command_line_read_public(pid_t pid, struct command_line *line);
void command_line_free(struct command_line *line);

/* The value of "--name=VALUE", or NULL. */
const char *command_line_option(const struct command_line *line, const char *name);
/* The script that node was given, or NULL: under -e, say, or once process.title has replaced it
 * all. */
const char *command_line_script(const struct command_line *line);
