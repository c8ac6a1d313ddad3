#include "events/socket/route_names.h"

#include <string.h>

struct name_entry {
	uint64_t template;
	uint32_t route; /* its id in the folds */
};

void route_names_init(struct route_names *names, const struct route_patterns *patterns,
		      struct route_folds *folds)
{
	*names = (struct route_names){ patterns, folds, TABLE_OF(struct name_entry, template) };
}

void route_names_free(struct route_names *names)
{
	table_free(&names->templates);
}

static void write_template(const struct route_record *record, char text[ROUTE_TEXT_SIZE])
{
	const char *path = record->path, *end = path + record->length;

	for (uint32_t variables = record->variables; path < end; variables >>= 1) {
		const char *next = memchr(path + 1, '/', end - path - 1) ?: end;

		text = variables & 1 ? stpcpy(text, "/" ROUTE_VARIABLE)
				     : mempcpy(text, path, next - path);
		path = next;
	}
	*text = '\0';
}

int route_names_learn(struct route_names *names, const struct route_record *record, size_t size)
{
	char text[ROUTE_TEXT_SIZE];
	struct name_entry *entry;
	uint32_t route;

	if (size < offsetof(struct route_record, path) || record->length >= ROUTE_PATH_SIZE ||
	    record->length > size - offsetof(struct route_record, path))
		return -EINVAL;
	write_template(record, text);
	route = route_folds_add(names->folds, text);
	entry = route ? table_get(&names->templates, &record->id) : NULL;
	if (!entry)
		return -ENOMEM;
	entry->route = route;
	return 0;
}

const char *route_names_find(const struct route_names *names, uint64_t template)
{
	uint64_t pattern = (template - TEMPLATE_OF_PATTERN(0)) >> 8;
	const struct name_entry *entry;

	if (template == TEMPLATE_OTHER)
		return OVERFLOW_LABEL;
	if (pattern < names->patterns->count)
		return names->patterns->texts[pattern];
	entry = table_find(&names->templates, &template);
	return entry ? route_folds_text(names->folds, entry->route) : NULL;
}

void route_names_note_answer(struct route_names *names, uint64_t template, unsigned status)
{
	const struct name_entry *entry = table_find(&names->templates, &template);

	if (entry)
		route_folds_note_answer(names->folds, entry->route, status);
}
