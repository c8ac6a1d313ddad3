#include "target/mappings.h"

#include <errno.h>
#include <string.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

void mappings_init(struct mappings *mappings)
{
	*mappings = (struct mappings){ 0 };
	strings_init(&mappings->paths);
}

void mappings_free(struct mappings *mappings)
{
	vec_free(&mappings->all);
	strings_free(&mappings->paths);
}

/* Reads a number and the one byte that follows it, within the line. */
static uint64_t take_number(const char **next, const char *line_end, int base)
{
	char *end;
	uint64_t number;

	if (*next >= line_end)
		return 0;
	number = strtoull(*next, &end, base);
	*next = end < line_end ? end + 1 : line_end;
	return number;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static int parse_line(struct mappings *mappings, const char *next, const char *end)
{
	struct mapping mapping;
	unsigned major;
	uint32_t path;

	mapping.start = take_number(&next, end, 16);
	mapping.end = take_number(&next, end, 16);
	if (end - next < (ptrdiff_t)strlen("rwxp ") || next[2] != 'x')
		return 0;
	next += strlen("rwxp ");
	mapping.offset = take_number(&next, end, 16);
	major = take_number(&next, end, 16);
	mapping.device = makedev(major, take_number(&next, end, 16));
	mapping.inode = take_number(&next, end, 10);

	next += strspn(next, " ");
	if (end - next > (ptrdiff_t)strlen(DELETED) &&
	    !memcmp(end - strlen(DELETED), DELETED, strlen(DELETED)))
		end -= strlen(DELETED);
	path = strings_intern_n(&mappings->paths, next, end - next);
	if (path == STRING_FAILED)
		return -ENOMEM;
	mapping.path = strings_text(&mappings->paths, path);
	return vec_push(&mappings->all, mapping) ? 0 : -ENOMEM;
}

int mappings_parse(struct mappings *mappings, const char *text)
{
	int err = 0;

	mappings->all.count = 0;
	while (*text && !err) {
		const char *end = strchrnul(text, '\n');

		err = parse_line(mappings, text, end);
		text = *end ? end + 1 : end;
	}
	return err;
}

static int compare_address(const void *key, const void *element)
{
	const struct mapping *mapping = element;
	uint64_t address = *(const uint64_t *)key;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
	if (!mappings->all.count)
		return NULL;
	return bsearch(&address, mappings->all.items, mappings->all.count, sizeof(struct mapping),
		       compare_address);
}
