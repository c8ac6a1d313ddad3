#include "report/heap/digest.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/vec.h"
#include "report/heap/heap_words.h"

#define ARROW " ← "
#define GAP "…" ARROW

/* The variable matters most, so where the path is too long it is the steps before it that go. */
static void word_path(const struct census *census, const struct census_path *path,
		      struct digest_row *row)
{
	struct step_text root = step_text(census, &path->steps[path->length - 1]);
	size_t root_length = strlen(root.text);
	char *end = row->held_by, *limit = end + sizeof(row->held_by) - sizeof(GAP);

	for (uint32_t i = 0; i + 1 < path->length; i++) {
		struct step_text step = step_text(census, &path->steps[i]);

		if (strlen(step.text) + strlen(ARROW) + root_length >= (size_t)(limit - end)) {
			end = stpcpy(end, GAP);
			break;
		}
		end = stpcpy(stpcpy(end, step.text), ARROW);
	}
	text_copy(end, row->held_by + sizeof(row->held_by) - end, root.text);
	row->root_at = end - row->held_by;
}

static int compare_holders(const void *left, const void *right)
{
	const struct census_holder *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes);
}

int census_digest_make(const struct census *census, struct census_digest *digest)
{
	VEC(struct census_holder) holders = {};
	bool ok = true;

	memset(digest, 0, sizeof(*digest));
	digest->used_bytes = census->used_bytes;
	digest->external_bytes = census->external_bytes;
	digest->is_marked = census->method == CENSUS_MARKED;
	table_for_each(struct census_holder, holder, &census->holders)
		ok = ok && vec_push(&holders, *holder);
	table_for_each(struct census_class, class, &census->classes)
		if (!digest->is_marked)
			ok = ok && vec_push(&holders, (struct census_holder){ { class->name },
									      class->count,
									      class->bytes });
	vec_sort(&holders, compare_holders);
	digest->row_count = MIN(holders.count, MAX_DIGEST_ROWS);
	for (uint32_t i = 0; i < digest->row_count; i++) {
		const struct census_holder *holder = &holders.items[i];
		struct digest_row *row = &digest->rows[i];

		text_copy(row->class_name, sizeof(row->class_name),
			  strings_text(&census->names, holder->key.class_name));
		row->count = holder->count;
		row->bytes = holder->bytes;
		if (holder->key.path.length)
			word_path(census, &holder->key.path, row);
	}
	vec_free(&holders);
	return ok ? 0 : -ENOMEM;
}
