#include "model/census.h"

#include <errno.h>
#include <string.h>

/* Of a path that is too long, this many steps are kept at its start. */
#define FIRST_STEPS_KEPT 7
/* A running program changes a few references while it is copied. More means a torn copy. */
#define OBJECTS_PER_BROKEN_REFERENCE 200
#define FEW_BROKEN_REFERENCES 100

void census_init(struct census *census)
{
	*census = (struct census){ .classes = TABLE_OF(struct census_class, name),
				   .holders = TABLE_OF(struct census_holder, key) };
	strings_init(&census->names);
}

void census_free(struct census *census)
{
	strings_free(&census->names);
	table_free(&census->classes);
	table_free(&census->holders);
}

void census_clear(struct census *census)
{
	census_free(census);
	census_init(census);
}

int census_count(struct census *census, uint32_t class_name, uint64_t count, uint64_t bytes)
{
	struct census_class *class = table_get(&census->classes, &class_name);

	if (!class)
		return -ENOMEM;
	class->count += count;
	class->bytes += bytes;
	return 0;
}

int census_hold(struct census *census, const struct census_holding *holding, uint64_t count,
		uint64_t bytes)
{
	struct census_holder *holder = table_get(&census->holders, holding);

	if (!holder)
		return -ENOMEM;
	holder->count += count;
	holder->bytes += bytes;
	return 0;
}

void census_drop_small_holders(struct census *census, uint32_t parts)
{
	for (uint32_t i = census->holders.count; i-- > 0;) {
		struct census_holder *holder = table_at(&census->holders, i);
		const struct census_class *class =
			table_find(&census->classes, &holder->key.class_name);

		if (!class || holder->bytes < class->bytes / parts)
			table_remove(&census->holders, holder);
	}
}

uint64_t census_object_count(const struct census *census)
{
	uint64_t count = 0;

	table_for_each(struct census_class, class, &census->classes)
		count += class->count;
	return count;
}

bool census_is_whole(const struct census *census)
{
	return census->used_bytes &&
	       census->broken_references <=
		       FEW_BROKEN_REFERENCES +
			       census_object_count(census) / OBJECTS_PER_BROKEN_REFERENCE;
}

void census_path_add(struct census_path *path, struct census_step step)
{
	struct census_step *gap = &path->steps[FIRST_STEPS_KEPT];

	if (path->length == MAX_PATH_STEPS) {
		memmove(gap, gap + 1, (--path->length - FIRST_STEPS_KEPT) * sizeof(step));
		*gap = (struct census_step){ STEP_GAP };
	}
	path->steps[path->length++] = step;
}
