#include "format/census/transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define MAX_NAME_BYTES (1 << 16)

struct header {
	uint64_t used_bytes, external_bytes, broken_references, unplaced;
	uint32_t overlapped_scavenge, names, classes, holders;
};

void census_transfer_write(FILE *out, const struct census *census)
{
	struct header header = {
		census->used_bytes,    census->external_bytes,	    census->broken_references,
		census->unplaced,      census->overlapped_scavenge, strings_count(&census->names),
		census->classes.count, census->holders.count,
	};

	fwrite(&header, sizeof(header), 1, out);
	for (uint32_t id = 1; id < header.names; id++) {
		const char *name = strings_text(&census->names, id);
		uint32_t length = strlen(name);

		fwrite(&length, sizeof(length), 1, out);
		fputs(name, out);
	}
	table_for_each(struct census_class, class, &census->classes)
		fwrite(class, sizeof(*class), 1, out);
	table_for_each(struct census_holder, holder, &census->holders)
		fwrite(holder, sizeof(*holder), 1, out);
}

static int read_name(FILE *in, struct census *census)
{
	uint32_t length, expected = strings_count(&census->names), id;
	char name[MAX_NAME_BYTES];

	if (!fread(&length, sizeof(length), 1, in) || length > sizeof(name) ||
	    !fread(name, length, 1, in))
		return -EBADMSG;
	id = strings_intern_n(&census->names, name, length);
	return id == STRING_FAILED ? -ENOMEM : id == expected ? 0 : -EBADMSG;
}

static int read_class(FILE *in, struct census *census)
{
	struct census_class class;

	if (!fread(&class, sizeof(class), 1, in) || class.name >= strings_count(&census->names))
		return -EBADMSG;
	return census_count(census, class.name, class.count, class.bytes);
}

static int read_holder(FILE *in, struct census *census)
{
	uint32_t names = strings_count(&census->names);
	struct census_holder holder;

	if (!fread(&holder, sizeof(holder), 1, in) || holder.key.path.length > MAX_PATH_STEPS ||
	    !table_find(&census->classes, &holder.key.class_name))
		return -EBADMSG;
	array_for_each(step, holder.key.path.steps)
		if (step->kind >= STEP_KINDS || step->name >= names || step->detail >= names)
			return -EBADMSG;
	return census_hold(census, &holder.key, holder.count, holder.bytes);
}

int census_transfer_read(FILE *in, struct census *census)
{
	struct header header;
	int err = 0;

	if (!fread(&header, sizeof(header), 1, in))
		return -EBADMSG;
	census->used_bytes = header.used_bytes;
	census->external_bytes = header.external_bytes;
	census->broken_references = header.broken_references;
	census->unplaced = header.unplaced;
	census->overlapped_scavenge = header.overlapped_scavenge;
	for (uint32_t i = 1; i < header.names && !err; i++)
		err = read_name(in, census);
	for (uint32_t i = 0; i < header.classes && !err; i++)
		err = read_class(in, census);
	for (uint32_t i = 0; i < header.holders && !err; i++)
		err = read_holder(in, census);
	return err;
}
