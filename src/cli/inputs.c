#include "cli/inputs.h"

#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int inputs_check(const struct operands *operands, const struct outputs *outputs,
		 struct error *error)
{
	bool reads_stdin = false;

	if (operands->command)
		return fail(
			error, -EINVAL,
			"this command runs no program. Write a file whose name starts with - as ./-NAME.");
	for (size_t i = 0; i < operands->count; i++) {
		const char *path = operands->words[i];

		if (strcmp(path, "-") == 0 && reads_stdin)
			return fail(error, -EINVAL, "standard input can be read only once.");
		reads_stdin |= strcmp(path, "-") == 0;
		for (size_t output = 0; output < outputs->count; output++)
			if (is_same_file(path, outputs->paths[output]))
				return fail(
					error, -EINVAL,
					"%s is both read and written. Choose another name for -o.",
					path);
	}
	return 0;
}

int inputs_lack_event(const struct recording *recording, const char *event, struct error *error)
{
	char held[256] = "";
	size_t used = 0;

	vec_for_each(profile, &recording->profiles)
		if (used < sizeof(held))
			used += snprintf(held + used, sizeof(held) - used, "%s%s", used ? ", " : "",
					 profile->event);
	return fail(error, -ENOENT, "there are no stacks of '%s'. What was read has: %s.", event,
		    used ? held : "none");
}
