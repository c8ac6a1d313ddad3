#include "sym/usdt.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct note_addresses {
	uint64_t site, base, semaphore;
};

static size_t padded(uint32_t size)
{
	return ((size_t)size + 3) & ~3UL;
}

/* The string at `*cursor`, or NULL where it does not end before `end`. */
static const char *take_string(const char **cursor, const char *end)
{
	const char *start = *cursor, *nul = memchr(start, 0, end - start);

	if (!nul)
		return NULL;
	*cursor = nul + 1;
	return start;
}

static bool parse_site(const char *body, size_t size, uint64_t base, struct usdt_site *site)
{
	const char *cursor, *end = body + size;
	struct note_addresses addresses;
	uint64_t moved;

	if (size < sizeof(addresses))
		return false;
	memcpy(&addresses, body, sizeof(addresses));
	cursor = body + sizeof(addresses);
	/* A prelinker moves sections and leaves the notes; the base tells by how much. */
	moved = base && addresses.base ? base - addresses.base : 0;
	site->address = addresses.site + moved;
	site->semaphore = addresses.semaphore ? addresses.semaphore + moved : 0;
	site->provider = take_string(&cursor, end);
	site->name = take_string(&cursor, end);
	site->arguments = take_string(&cursor, end);
	return site->arguments;
}

int usdt_parse_notes(const void *notes, size_t size, uint64_t base, usdt_visitor *visit,
		     void *context)
{
	int result = 0;

	for (size_t at = 0; !result && at + sizeof(Elf64_Nhdr) <= size;) {
		const char *bytes = notes;
		struct usdt_site site;
		size_t owner, body;
		Elf64_Nhdr header;

		memcpy(&header, bytes + at, sizeof(header));
		owner = at + sizeof(header);
		body = owner + padded(header.n_namesz);
		if (body + header.n_descsz > size)
			break;
		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) &&
		    parse_site(bytes + body, header.n_descsz, base, &site))
			result = visit(&site, context);
		at = body + padded(header.n_descsz);
	}
	return result;
}

int usdt_for_each_site(const struct binary *binary, usdt_visitor *visit, void *context)
{
	size_t size, base_size;
	uint64_t base;
	void *notes;
	int result = binary_read_section(binary, ".note.stapsdt", &notes, &size, NULL);

	if (result)
		return result == -ENOMEM ? result : 0;
	if (binary_read_section(binary, ".stapsdt.base", NULL, &base_size, &base))
		base = 0;
	result = usdt_parse_notes(notes, size, base, visit, context);
	free(notes);
	return result;
}
