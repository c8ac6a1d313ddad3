#include "session/wrong_target.h"

#include <string.h>

#include "base/text.h"
#include "sym/node_binary.h"
#include "target/command_line.h"

/* By the title that they set, or else by their script: "npm run start", ".../bin/yarn.js". */
static const char *launcher_name(const struct target *target)
{
	static const char *const launchers[] = { "npm", "npx", "yarn", "pnpm", "corepack" };
	const char *name = NULL, *program;
	struct command_line line;

	if (command_line_read(target, &line))
		return NULL;
	program = command_line_script(&line);
	program = program ? text_basename(program) : line.words;
	array_for_each(launcher, launchers) {
		const char *rest =
			text_starts_with(program, *launcher) ? program + strlen(*launcher) : NULL;

		if (rest && (!*rest || strchr(" .", *rest) || text_starts_with(rest, "-cli.")))
			name = *launcher;
	}
	command_line_free(&line);
	return name;
}

static bool is_application(pid_t pid)
{
	struct target *target;
	bool is_launcher;

	if (!process_is_node(pid) || target_open(pid, &target, NULL))
		return false;
	is_launcher = launcher_name(target);
	target_close(target);
	return !is_launcher;
}

static int point_to_child(pid_t parent, const char *name, struct error *error)
{
	pid_list pids = { 0 };
	int err = 0;

	proc_list_processes(&pids);
	vec_for_each(pid, &pids)
		if (!err && proc_descends_from(*pid, parent) && is_application(*pid))
			err = fail(
				error, -ENOEXEC,
				"%d is %s, not a Node.js application; its child %d is. Try -p %d, or add --children.",
				parent, name, *pid, *pid);
	vec_free(&pids);
	return err;
}

int refuse_if_launcher(const struct target *target, struct error *error)
{
	const char *name = launcher_name(target);

	return name ? point_to_child(target->id.pid, name, error) : 0;
}

int refuse_as_not_node(pid_t pid, struct error *error)
{
	struct proc_stat stat = { .comm = "gone" };

	proc_stat_read(pid, &stat);
	return point_to_child(pid, stat.comm, error)
		       ?: fail(error, -ENOEXEC,
			       "%d is %s, not a Node.js process. 'nodeprof list' shows those that are.",
			       pid, stat.comm);
}
