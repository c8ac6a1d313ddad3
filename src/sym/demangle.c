#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#undef ARRAY_SIZE /* libiberty has its own */

#include "base/macros.h"
#include "base/text.h"
#include "sym/symbol_table.h"

/* Longer names end in "...". */
#define MAX_DEMANGLED_LENGTH 1000
#define ELLIPSIS "..."

struct output {
	char text[MAX_DEMANGLED_LENGTH + sizeof(ELLIPSIS)];
	size_t length;
	jmp_buf full;
};

/* Back references let a short name expand exponentially, so the demangler is stopped. */
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t kept = MIN(length, MAX_DEMANGLED_LENGTH - output->length);

	memcpy(output->text + output->length, text, kept);
	output->length += kept;
	output->text[output->length] = '\0';
	if (kept < length) {
		memcpy(output->text + output->length, ELLIPSIS, sizeof(ELLIPSIS));
		longjmp(output->full, 1); /* NOLINT(cert-err52-cpp) */
	}
}

static bool demangle(const char *name, struct output *output)
{
	if (setjmp(output->full)) /* NOLINT(cert-err52-cpp) */
		return true;
	/* Rust's older names are valid C++ ones too, with a hash at the end. */
	if (rust_demangle_callback(name, 0, append, output))
		return true;
	output->length = 0;
	/* libiberty's own limit is on length, and refuses some of V8's names. */
	return cplus_demangle_v3_callback(name, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, output);
}

/* Past the parenthesis that closes the one at `text`, or NULL. */
static char *skip_parentheses(char *text)
{
	for (int depth = 0; *text; text++) {
		depth += (*text == '(') - (*text == ')');
		if (!depth)
			return text + 1;
	}
	return NULL;
}

/* The name of a lambda or a local class includes its function's, with parameters. */
static void cut_inner_parameters(char *name)
{
	static const char constant[] = " const";

	for (char *open = strchr(name, '('); open; open = strchr(open + 1, '(')) {
		char *end = skip_parentheses(open);

		if (!end || text_starts_with(open, "(anonymous namespace)"))
			continue;
		if (text_starts_with(end, constant))
			end += strlen(constant);
		if (text_starts_with(end, "::"))
			memmove(open, end, strlen(end) + 1);
	}
}

/* Cuts a symbol's version, and what compilers add to the parts and copies of a function. */
static void cut_suffixes(char *name)
{
	static const char *const suffixes[] = {
		"@",	  ".cold",	 ".part.",     ".isra.",
		".llvm.", ".constprop.", ".lto_priv.", ".localalias"
	};

	array_for_each(suffix, suffixes) {
		char *found = strstr(name, *suffix);

		if (found && found != name)
			*found = '\0';
	}
}

char *symbol_demangle(const char *name)
{
	char plain[MAX_SYMBOL_NAME_SIZE];
	struct output output;

	output.length = 0;
	output.text[0] = '\0';
	text_copy(plain, sizeof(plain), name);
	cut_suffixes(plain);
	if (plain[0] != '_' || !demangle(plain, &output))
		return strdup(plain);
	cut_inner_parameters(output.text);
	return strdup(output.text);
}
