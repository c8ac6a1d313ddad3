/* Says how many lines of each file read as names. With -v it lists those that do not. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "net/route_name_reader.h"

static bool is_name(const char *line)
{
	struct name_reader reader = {};

	for (; *line && *line != '\n'; line++) {
		if (!name_read(&reader, *line))
			return false;
	}
	return name_read(&reader, '/');
}

int main(int argc, char **argv)
{
	bool is_verbose = argc > 1 && strcmp(argv[1], "-v") == 0;

	for (int i = 1 + is_verbose; i < argc; i++) {
		FILE *file = fopen(argv[i], "r");
		char line[ROUTE_PATH_SIZE];
		size_t all = 0, names = 0;

		if (!file)
			err(1, "%s", argv[i]);
		for (; fgets(line, sizeof(line), file); all++) {
			if (is_name(line))
				names++;
			else if (is_verbose)
				fputs(line, stdout);
		}
		fclose(file);
		printf("%s: %zu of %zu stay, %.2f%%\n", argv[i], names, all,
		       all ? 100.0 * names / all : 0);
	}
	return 0;
}
