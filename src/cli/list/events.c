#include "cli/list/events.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "events/calls/syscall_names.h"
#include "sym/function_search.h"
#include "sym/usdt.h"

#define MAX_LINE 2048

/* Clones, overloads and the sites of one probe make one line. */
struct listing {
	struct strings lines;
	const char *glob;
};

static int add_line(struct listing *listing, const char *line)
{
	return strings_intern(&listing->lines, line) == STRING_FAILED ? -ENOMEM : 0;
}

static int add_functions(struct listing *listing, struct modules *modules)
{
	struct function_pattern pattern;
	struct function_matches matches;
	int err;

	function_pattern_parse(listing->glob, &pattern);
	err = functions_search(modules, 0, &pattern, &matches);
	vec_for_each(match, &matches.all) {
		char line[MAX_LINE];

		snprintf(line, sizeof(line), "func:%s:%s",
			 text_basename(match->module->mapping.path), match->name);
		err = err ?: add_line(listing, line);
	}
	function_matches_free(&matches);
	return err;
}

static int add_probe(const struct usdt_site *site, void *context)
{
	struct listing *listing = context;
	char line[MAX_LINE];

	snprintf(line, sizeof(line), "usdt:%s:%s", site->provider, site->name);
	if (fnmatch(listing->glob, line + strlen("usdt:"), 0) &&
	    fnmatch(listing->glob, site->provider, 0) && fnmatch(listing->glob, site->name, 0))
		return 0;
	return add_line(listing, line);
}

static int add_probes(struct listing *listing, struct modules *modules)
{
	int err = 0;

	for (size_t i = 0; !err && i < modules_count(modules); i++)
		err = usdt_for_each_site(modules_get(modules, i)->binary, add_probe, listing);
	return err;
}

static int add_syscalls(struct listing *listing)
{
	struct syscall_names names;
	int err = 0;

	syscall_names_load(&names);
	array_for_each(name, names.by_number) {
		char line[MAX_LINE];

		if (!*name || fnmatch(listing->glob, *name, FNM_CASEFOLD))
			continue;
		snprintf(line, sizeof(line), "syscall:%s", *name);
		err = err ?: add_line(listing, line);
	}
	syscall_names_free(&names);
	return err;
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int print_sorted(FILE *out, const struct strings *lines)
{
	size_t count = strings_count(lines) - 1;
	const char **texts = calloc(count + 1, sizeof(*texts));

	if (!texts)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		texts[i] = strings_text(lines, i + 1);
	qsort(texts, count, sizeof(*texts), compare_texts);
	for (size_t i = 0; i < count && !ferror(out); i++) {
		text_write_escaped(out, texts[i], "");
		putc('\n', out);
	}
	free(texts);
	return (int)count;
}

int list_events(FILE *out, struct modules *modules, const char *pattern)
{
	const char *colon = strchr(pattern, ':');
	struct listing listing = { .glob = colon ? colon + 1 : pattern };
	char around[MAX_PATTERN];
	int result;

	strings_init(&listing.lines);
	if (text_starts_with(pattern, "syscall:")) {
		result = add_syscalls(&listing);
	} else if (text_starts_with(pattern, "func:")) {
		result = add_functions(&listing, modules);
	} else if (text_starts_with(pattern, "usdt:")) {
		result = add_probes(&listing, modules);
	} else {
		snprintf(around, sizeof(around), "*%s*", pattern);
		listing.glob = strpbrk(pattern, "*?[") ? pattern : around;
		result = add_functions(&listing, modules) ?: add_probes(&listing, modules);
	}
	result = result ?: print_sorted(out, &listing.lines);
	strings_free(&listing.lines);
	return result;
}
