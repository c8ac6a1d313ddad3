#include "events/socket/route_names.h"

#include <stdlib.h>
#include <string.h>

struct name_entry {
	uint64_t template;
	uint32_t route; /* its id in the folds; 0 while it is only asked for */
	char *text;	/* until then */
};

void route_names_init(struct route_names *names, const struct route_patterns *patterns,
		      struct route_folds *folds)
{
	*names = (struct route_names){ patterns, folds, TABLE_OF(struct name_entry, template) };
}

void route_names_free(struct route_names *names)
{
	table_for_each(struct name_entry, entry, &names->templates)
		free(entry->text);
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

static void forget_if_asked_for(struct route_names *names, struct name_entry *entry)
{
	if (!entry || entry->route)
		return;
	names->asked_for--;
	free(entry->text);
	table_remove(&names->templates, entry);
}

/* BPF has no more at once, so these are ones whose end went unheard. */
static void forget_all_asked_for(struct route_names *names)
{
	for (uint32_t i = names->templates.count; i-- > 0;)
		forget_if_asked_for(names, table_at(&names->templates, i));
}

static int add_asked_for(struct route_names *names, uint64_t template, const char *text)
{
	struct name_entry *entry;
	char *copy;

	if (table_find(&names->templates, &template))
		return 0;
	if (names->asked_for == 2 * MAX_NEW_ROUTES)
		forget_all_asked_for(names);
	copy = strdup(text);
	entry = copy ? table_get(&names->templates, &template) : NULL;
	if (!entry) {
		free(copy);
		return -ENOMEM;
	}
	entry->text = copy;
	names->asked_for++;
	return 0;
}

static int add_route(struct route_names *names, uint64_t template, const char *text)
{
	uint32_t route = route_folds_add(names->folds, text);
	struct name_entry *entry;

	if (!route)
		return -ENOMEM;
	forget_if_asked_for(names, table_find(&names->templates, &template));
	entry = table_get(&names->templates, &template);
	if (!entry)
		return -ENOMEM;
	entry->route = route;
	return 0;
}

int route_names_learn(struct route_names *names, const struct route_record *record, size_t size)
{
	char text[ROUTE_TEXT_SIZE];

	if (size < offsetof(struct route_record, path) || record->length >= ROUTE_PATH_SIZE ||
	    record->length > size - offsetof(struct route_record, path))
		return -EINVAL;
	if (record->news == ROUTE_FORGOTTEN) {
		forget_if_asked_for(names, table_find(&names->templates, &record->id));
		return 0;
	}
	write_template(record, text);
	return record->news == ROUTE_ASKED_FOR ? add_asked_for(names, record->id, text)
					       : add_route(names, record->id, text);
}

const char *route_names_find(struct route_names *names, uint64_t template)
{
	uint64_t pattern = (template - TEMPLATE_OF_PATTERN(0)) >> 8;
	const struct name_entry *entry;

	if (template == TEMPLATE_OTHER)
		return OVERFLOW_LABEL;
	if (pattern < names->patterns->count)
		return names->patterns->texts[pattern];
	entry = table_find(&names->templates, &template);
	/* Its first request is taking long enough to be sampled, or to stall: it is worth a name.
	 */
	if (entry && !entry->route)
		entry = add_route(names, template, entry->text)
				? NULL
				: table_find(&names->templates, &template);
	return entry ? route_folds_text(names->folds, entry->route) : NULL;
}

void route_names_note_answer(struct route_names *names, uint64_t template, unsigned status)
{
	const struct name_entry *entry = table_find(&names->templates, &template);

	if (entry && entry->route)
		route_folds_note_answer(names->folds, entry->route, status);
}
