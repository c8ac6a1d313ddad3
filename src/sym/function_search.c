#include "sym/function_search.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "sym/exits.h"

/* Longer ones are templates that nobody types. */
#define MAX_NEAR_NAME 100

void function_pattern_parse(const char *text, struct function_pattern *pattern)
{
	size_t length = strcspn(text, ":[<(");
	bool has_file = text[length] == ':' && text[length + 1] != ':';

	text_copy(pattern->file, has_file ? MIN(length + 1, sizeof(pattern->file)) : 1, text);
	text_copy(pattern->glob, sizeof(pattern->glob), has_file ? text + length + 1 : text);
}

static bool has_stem(const char *name, const char *stem)
{
	return text_starts_with(name, stem) && strchr(".-", name[strlen(stem)]);
}

bool function_pattern_covers(const struct function_pattern *pattern, const struct module *module)
{
	const char *path = module->mapping.path, *name = text_basename(path);

	if (module->is_unloaded || !module->mapping.inode)
		return false;
	if (strchr(pattern->file, '/'))
		return !fnmatch(pattern->file, path, 0) ||
		       text_ends_with(path, pattern->file + strspn(pattern->file, "."));
	return !pattern->file[0] || !fnmatch(pattern->file, name, 0) ||
	       has_stem(name, pattern->file) ||
	       (text_starts_with(name, "lib") && has_stem(name + strlen("lib"), pattern->file));
}

struct walk {
	const struct function_pattern *pattern;
	const struct module *module;
	int (*visit)(struct walk *walk, const struct symbol *symbol, const char *name);
	void *context;
	char word[MAX_PATTERN]; /* that a mangled name must hold */
};

static int visit_function(const struct symbol *symbol, void *context)
{
	struct walk *walk = context;
	char *name;
	int result;

	if (!symbol->is_function || !strstr(symbol->name, walk->word) ||
	    !symbol_is_called(symbol->name))
		return 0;
	name = symbol_demangle(symbol->name);
	result = name ? walk->visit(walk, symbol, name) : -ENOMEM;
	free(name);
	return result;
}

static int walk_functions(struct modules *modules, size_t first, struct walk *walk)
{
	int result = 0;

	for (size_t i = first; !result && i < modules_count(modules); i++) {
		walk->module = modules_get(modules, i);
		if (function_pattern_covers(walk->pattern, walk->module))
			result = binary_for_each_symbol(walk->module->binary, SYMBOLS_ALL,
							visit_function, walk);
	}
	return result;
}

struct place {
	const struct module *module;
	uint64_t address;
};

struct search {
	struct function_matches *matches;
	struct table places; /* aliases share one */
	bool found_demangled;
};

static int keep_match(struct search *search, const struct module *module,
		      const struct symbol *symbol, const char *name)
{
	struct strings *texts = &search->matches->texts;
	struct place place = { module, symbol->address };
	struct function_match match = { module, *symbol };
	uint32_t mangled, demangled;

	if (table_find(&search->places, &place))
		return 0;
	mangled = strings_intern(texts, symbol->name);
	demangled = strings_intern(texts, name);
	if (mangled == STRING_FAILED || demangled == STRING_FAILED ||
	    !table_get(&search->places, &place))
		return -ENOMEM;
	match.symbol.name = strings_text(texts, mangled);
	match.name = strings_text(texts, demangled);
	return vec_push(&search->matches->all, match) ? 0 : -ENOMEM;
}

static int match_function(struct walk *walk, const struct symbol *symbol, const char *name)
{
	const char *glob = walk->pattern->glob;
	struct search *search = walk->context;

	if (!strcmp(glob, name) || !fnmatch(glob, name, 0)) {
		if (!search->found_demangled) {
			search->matches->all.count = 0;
			table_free(&search->places);
		}
		search->found_demangled = true;
	} else if (search->found_demangled || fnmatch(glob, symbol->name, 0)) {
		return 0;
	}
	return keep_match(search, walk->module, symbol, name);
}

/*
 * Demangling all of Node takes a while, and most names can be ruled out first: a word of the glob
 * is spelled out in the mangled name too, unless it is among those that the demangler supplies.
 */
static void find_required_word(const char *glob, char word[MAX_PATTERN])
{
	static const char supplied[] =
		"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
		"operator delete new anonymous namespace lambda unnamed type abi non virtual thunk "
		"covariant return TLS init wrapper function for closure shim const volatile restrict "
		"noexcept decltype nullptr auto void bool true false unsigned short __int128 long "
		"float double wchar_t char8_t char16_t char32_t usize isize dyn mut str "
		"u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64";
	size_t length;

	word[0] = '\0';
	for (; *glob && !strchr("[\\", *glob); glob += MAX(length, 1)) {
		char candidate[MAX_PATTERN];

		for (length = 0; isalnum((unsigned char)glob[length]) || glob[length] == '_';)
			length++;
		text_copy(candidate, length + 1, glob);
		if (length > strlen(word) && !isdigit((unsigned char)*glob) &&
		    !strstr(supplied, candidate))
			text_copy(word, MAX_PATTERN, candidate);
	}
}

int functions_search(struct modules *modules, size_t first, const struct function_pattern *pattern,
		     struct function_matches *matches)
{
	struct search search = { matches, SET_OF(struct place) };
	struct walk walk = { pattern, NULL, match_function, &search };
	int result;

	*matches = (struct function_matches){};
	strings_init(&matches->texts);
	find_required_word(pattern->glob, walk.word);
	result = walk_functions(modules, first, &walk);
	table_free(&search.places);
	return result;
}

void function_matches_free(struct function_matches *matches)
{
	vec_free(&matches->all);
	strings_free(&matches->texts);
}

struct near_name {
	size_t score; /* lower is nearer; 0 is none */
	char text[MAX_NEAR_NAME];
};

struct suggestions {
	char wanted[MAX_PATTERN]; /* the glob's letters */
	struct near_name best[MAX_NEAR_NAMES];
};

static size_t edit_distance(const char *from, const char *to)
{
	size_t row[MAX_NEAR_NAME], length = strlen(to);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *from; from++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed = diagonal + (tolower((unsigned char)*from) !=
						     tolower((unsigned char)to[j - 1]));

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

/* Misspellings come first, then names that contain it; among equals, shorter ones. */
static size_t nearness(const char *wanted, const char *name)
{
	const char *last_colon = strrchr(name, ':');
	const char *compared = last_colon && !strchr(wanted, ':') ? last_colon + 1 : name;
	size_t length = strlen(wanted), allowed = MIN(length / 3, 3), distance = allowed + 1;

	if (strlen(compared) + allowed >= length && strlen(compared) <= length + allowed)
		distance = edit_distance(wanted, compared);
	if (distance > allowed && !strcasestr(name, wanted))
		return 0;
	return MIN(distance, allowed + 1) * MAX_NEAR_NAME + strlen(name);
}

static int consider_function(struct walk *walk, const struct symbol *symbol, const char *name)
{
	struct suggestions *suggestions = walk->context;
	struct near_name candidate = {};

	(void)symbol;
	if (strlen(name) < MAX_NEAR_NAME)
		candidate.score = nearness(suggestions->wanted, name);
	if (!candidate.score)
		return 0;
	text_copy(candidate.text, sizeof(candidate.text), name);
	array_for_each(kept, suggestions->best) {
		struct near_name displaced = *kept;

		if (!candidate.score || !strcmp(kept->text, candidate.text))
			break;
		if (kept->score && kept->score <= candidate.score)
			continue;
		*kept = candidate;
		candidate = displaced;
	}
	return 0;
}

void functions_suggest(struct modules *modules, const struct function_pattern *pattern, char *out,
		       size_t size)
{
	struct suggestions suggestions = {};
	size_t length = 0;

	for (const char *letter = pattern->glob; *letter; letter++)
		if (!strchr("*?", *letter))
			suggestions.wanted[length++] = *letter;
	walk_functions(modules, 0,
		       &(struct walk){ pattern, NULL, consider_function, &suggestions });
	out[0] = '\0';
	array_for_each(near, suggestions.best) {
		length = strlen(out);
		if (near->score && length + strlen(near->text) + sizeof(", ") <= size)
			snprintf(out + length, size - length, "%s%s", length ? ", " : "",
				 near->text);
	}
}
