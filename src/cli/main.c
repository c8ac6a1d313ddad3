#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/census.h"
#include "cli/command.h"
#include "session/census_spawn.h"

/* The first is the one that runs when none is named. */
static const struct command *const commands[] = {
	&record_command, &top_command,	  &trace_command, &dump_command, &heap_command,
	&serve_command,	 &report_command, &diff_command,  &list_command, &doctor_command,
};

static void print_help(const struct command *command)
{
	printf("Usage: nodeprof %s %s\n\n%s\n", command->name, command->usage,
	       command->details ?: command->summary);
	options_print_help(stdout, command->groups);
}

static void print_overview(FILE *out)
{
	fputs("nodeprof finds the JavaScript that burns the CPU or blocks the event loop, in a running\n"
	      "Node.js process that needs no flag and no restart.\n\n"
	      "Usage: sudo nodeprof -p PID\n"
	      "       nodeprof COMMAND [OPTION]...\n\n"
	      "Commands (each has its own --help; the first is the default):\n",
	      out);
	array_for_each(command, commands)
		options_print_row(out, (*command)->name, (*command)->summary);
	options_print_help(out, commands[0]->groups);
	options_print_row(out, "-V, --version", "show the version");
}

static int run(const struct command *command, char **argv, bool was_named)
{
	void *settings = calloc(1, command->settings_size ?: 1);
	struct error error = { "" };
	struct operands operands;
	int status;

	if (!settings) {
		log_info("out of memory");
		return EXIT_FAILURE;
	}
	if (command->set_defaults)
		command->set_defaults(settings);

	status = options_parse(command->groups, argv, settings, &operands, &error);
	if (status == OPTIONS_WANT_HELP) {
		was_named ? print_help(command) : print_overview(stdout);
		status = EXIT_SUCCESS;
	} else {
		status = status ? EXIT_USAGE : command->run(settings, &operands, &error);
	}
	if (status && error.message[0])
		log_info("%s", error.message);
	if (status == EXIT_USAGE && error.message[0])
		fprintf(stderr, "Try 'nodeprof %s%s--help'.\n", was_named ? command->name : "",
			was_named ? " " : "");
	operands_free(&operands);
	free(settings);
	return status;
}

static int refuse_command(const char *word)
{
	if (!word[strspn(word, "0123456789,")])
		log_info("to profile process %s, run: sudo nodeprof -p %s", word, word);
	else
		log_info(
			"there is no command '%s'. To run and profile a program, put -- before it. Try 'nodeprof --help'.",
			word);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	/* A closed pipe or a file size limit is an error to report, not a reason to die unheard. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	/* Left to itself, glibc keeps the 25 MB that loading needs for a moment. */
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	mallopt(M_ARENA_MAX, 1);

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("nodeprof " NODEPROF_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "help") == 0) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], CENSUS_COMMAND) == 0)
		return census_main(argv[2]);
	if (argv[1][0] == '-')
		return run(commands[0], argv + 1, false);
	array_for_each(command, commands)
		if (strcmp(argv[1], (*command)->name) == 0)
			return run(*command, argv + 2, true);
	return refuse_command(argv[1]);
}
