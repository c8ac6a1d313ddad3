#include "events/socket/route_folds.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"

#define NOT_FOUND 404

/* Both are known by the hash of a prefix: "/tags/red" is a value at the position "/tags/". */
struct value {
	uint64_t prefix, position;
	bool was_served, was_not_found;
};

struct position {
	uint64_t prefix;
	uint32_t values, served, missing;
};

void route_folds_init(struct route_folds *folds)
{
	*folds = (struct route_folds){ .prefixes = SET_OF(uint64_t) };
	strings_init(&folds->texts);
}

void route_folds_free(struct route_folds *folds)
{
	strings_free(&folds->texts);
	vec_free(&folds->routes);
	table_free(&folds->prefixes);
}

static bool is_value(const char *segment, size_t length)
{
	return length &&
	       (length != strlen(ROUTE_VARIABLE) || memcmp(segment, ROUTE_VARIABLE, length) != 0);
}

static bool is_folded(const struct route_folds *folds, const char *prefix, const char *end)
{
	return table_find(&folds->prefixes, &(uint64_t){ hash_bytes(prefix, end - prefix) });
}

static void fold_text(const struct route_folds *folds, const char *template,
		      char folded[ROUTE_TEXT_SIZE])
{
	char *end = folded;

	while (*template) {
		size_t length = strcspn(template + 1, "/");
		char *segment = end + 1;

		end = mempcpy(end, template, 1 + length);
		if (length && (is_folded(folds, folded, segment) || is_folded(folds, folded, end)))
			end = stpcpy(segment, ROUTE_VARIABLE);
		template += 1 + length;
	}
	*end = '\0';
}

static int intern(struct route_folds *folds, const char *text, uint32_t limit)
{
	uint32_t id = strings_find(&folds->texts, text), count = strings_count(&folds->texts);

	if (id != STRING_FAILED)
		return id;
	if (count > limit || !vec_reserve(&folds->routes, count + 1) ||
	    (id = strings_intern(&folds->texts, text)) == STRING_FAILED)
		return -ENOMEM;
	folds->routes.items[id] = (struct learned_route){};
	folds->routes.count = id + 1;
	folds->has_news = true;
	return id;
}

uint32_t route_folds_add(struct route_folds *folds, const char *template)
{
	char folded[ROUTE_TEXT_SIZE];
	int id;

	fold_text(folds, template, folded);
	id = intern(folds, folded, MAX_SERVICE_ROUTES);
	return id < 0 ? 0 : id;
}

/* Each fold adds an :id, so the chain ends. */
static uint32_t current_id(const struct route_folds *folds, uint32_t id)
{
	while (folds->routes.items[id].folded_into)
		id = folds->routes.items[id].folded_into;
	return id;
}

const char *route_folds_text(const struct route_folds *folds, uint32_t id)
{
	return strings_text(&folds->texts, current_id(folds, id));
}

void route_folds_note_answer(struct route_folds *folds, uint32_t id, unsigned status)
{
	struct learned_route *route = &folds->routes.items[current_id(folds, id)];
	bool is_served = status / 100 != 4, is_not_found = status == NOT_FOUND;

	folds->has_news |= is_served > route->was_served || is_not_found > route->was_not_found;
	route->was_served |= is_served;
	route->was_not_found |= is_not_found;
}

static bool is_missing(const struct value *value)
{
	return value->was_not_found && !value->was_served;
}

static int count_values(const struct route_folds *folds, uint32_t id, struct table *values,
			struct table *positions)
{
	const struct learned_route *route = &folds->routes.items[id];
	const char *text = strings_text(&folds->texts, id);

	for (const char *end = text; *end;) {
		const char *segment = end + 1;
		struct position *position;
		struct value *value;

		end = strchrnul(segment, '/');
		if (!is_value(segment, end - segment))
			continue;
		position = table_get(positions, &(uint64_t){ hash_bytes(text, segment - text) });
		value = table_get(values, &(uint64_t){ hash_bytes(text, end - text) });
		if (!position || !value)
			return -ENOMEM;
		position->values += !value->position;
		position->served += route->was_served && !value->was_served;
		position->missing -= is_missing(value);
		value->position = position->prefix;
		value->was_served |= route->was_served;
		value->was_not_found |= route->was_not_found;
		position->missing += is_missing(value);
	}
	return 0;
}

/* The prefix to fold on account of `value`, or NULL. */
static const uint64_t *prefix_to_fold(const struct value *value, const struct position *position)
{
	if (position->values < MAX_SEGMENT_VALUES)
		return NULL;
	if (position->values - position->missing >= MAX_SEGMENT_VALUES &&
	    2 * position->served > position->values)
		return &position->prefix;
	return is_missing(value) ? &value->prefix : NULL;
}

static int choose_prefixes(struct route_folds *folds)
{
	struct table values = TABLE_OF(struct value, prefix);
	struct table positions = TABLE_OF(struct position, prefix);
	int err = 0;

	for (uint32_t id = 1; id < folds->routes.count && !err; id++)
		err = count_values(folds, id, &values, &positions);
	for (uint32_t i = 0; i < values.count && !err; i++) {
		const struct value *value = table_at(&values, i);
		const uint64_t *prefix =
			prefix_to_fold(value, table_find(&positions, &value->position));

		if (prefix && !table_get(&folds->prefixes, prefix))
			err = -ENOMEM;
	}
	table_free(&values);
	table_free(&positions);
	return err;
}

static int fold_route(struct route_folds *folds, uint32_t id, route_fold_list *made)
{
	const char *text = strings_text(&folds->texts, id);
	struct learned_route *route, *into;
	char folded[ROUTE_TEXT_SIZE];
	int into_id;

	if (folds->routes.items[id].folded_into)
		return 0;
	fold_text(folds, text, folded);
	if (strcmp(folded, text) == 0)
		return 0;
	/* Past the limit too: this leaves fewer routes in use, not more. */
	into_id = intern(folds, folded, UINT32_MAX);
	if (into_id < 0 ||
	    !vec_push(made, (struct route_fold){ text, strings_text(&folds->texts, into_id) }))
		return -ENOMEM;
	route = &folds->routes.items[id];
	into = &folds->routes.items[into_id];
	route->folded_into = into_id;
	into->was_served |= route->was_served;
	into->was_not_found |= route->was_not_found;
	folds->has_news = true;
	return 0;
}

/* A fold can crowd a later position: /repos/:id/ gets the repositories of all the owners. */
int route_folds_update(struct route_folds *folds, route_fold_list *made)
{
	int err = 0;

	while (folds->has_news && !err) {
		folds->has_news = false;
		err = choose_prefixes(folds);
		for (uint32_t id = 1; id < folds->routes.count && !err; id++)
			err = fold_route(folds, id, made);
	}
	folds->has_news = err;
	return err;
}
