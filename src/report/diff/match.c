/*
 * Files are paired by the longest end of their paths that is unique on both sides. Within a file,
 * a name that is unique on both sides is one function, wherever it went. Those show how far lines
 * moved, which places the functions that share a name, as anonymous ones do.
 */
#include "report/diff/match.h"

#include <string.h>

#include "base/macros.h"

#define MAX_PATH_PARTS 32
#define MAX_TRIES_ON_A_LINE 64

struct file {
	const char *path;
	enum diff_side side;
	uint32_t pair; /* the same in both of a pair; 0 until paired */
};

struct entry {
	struct {
		uint32_t file, name; /* `file` is a pair, or 0 for what is not JavaScript */
	} group;
	enum diff_side side;
	uint32_t line, column, function;
	bool is_matched;
};

/* The functions of one name in one file, by line. */
struct group {
	struct entry *sides[DIFF_SIDES];
	size_t counts[DIFF_SIDES];
};

struct anchor {
	uint32_t file, line;
	int64_t shift;
};

struct matcher {
	const struct stacks *sides[DIFF_SIDES];
	uint32_t *matches;
	uint32_t *file_ids[DIFF_SIDES]; /* by string: an index into `files` plus one */
	VEC(struct file) files;
	uint32_t pair_count;
	struct strings names;
	VEC(struct entry) entries;
	VEC(struct anchor) anchors;
};

static bool collect_files(struct matcher *matcher, enum diff_side side)
{
	const struct stacks *stacks = matcher->sides[side];
	uint32_t *ids = calloc(strings_count(&stacks->strings), sizeof(*ids));

	matcher->file_ids[side] = ids;
	if (!ids)
		return false;
	table_for_each(const struct function, function, &stacks->functions) {
		struct file file = { strings_text(&stacks->strings, function->file), side };

		if (function->kind != FRAME_JS || ids[function->file])
			continue;
		if (!vec_push(&matcher->files, file))
			return false;
		ids[function->file] = matcher->files.count;
	}
	return true;
}

/* NULL where it has too few, or they would not say which package it is in. */
static const char *last_parts(const char *path, size_t count)
{
	const char *start = path + strlen(path);

	if (count > MAX_PATH_PARTS)
		return path;
	while (start && count--)
		start = memrchr(path, '/', start - path);
	if (start && strstr(path, "/node_modules/") && !strstr(start, "/node_modules/"))
		return NULL;
	return start;
}

struct path_end {
	uint32_t text;
	uint32_t counts[DIFF_SIDES];
	struct file *files[DIFF_SIDES];
};

static bool pair_files_by(struct matcher *matcher, size_t part_count)
{
	struct table ends = TABLE_OF(struct path_end, text);
	struct strings texts;
	bool ok = true;

	strings_init(&texts);
	vec_for_each(file, &matcher->files) {
		const char *text = file->pair ? NULL : last_parts(file->path, part_count);
		uint32_t id = strings_intern(&texts, text);
		struct path_end *end = text && id != STRING_FAILED ? table_get(&ends, &id) : NULL;

		ok = ok && (end || !text);
		if (!end)
			continue;
		end->counts[file->side]++;
		end->files[file->side] = file;
	}
	table_for_each(struct path_end, end, &ends)
		if (end->counts[DIFF_BEFORE] == 1 && end->counts[DIFF_AFTER] == 1)
			end->files[DIFF_BEFORE]->pair = end->files[DIFF_AFTER]->pair =
				++matcher->pair_count;
	table_free(&ends);
	strings_free(&texts);
	return ok;
}

static bool collect_functions(struct matcher *matcher, enum diff_side side)
{
	const struct stacks *stacks = matcher->sides[side];

	for (uint32_t id = 0; id < stacks->functions.count; id++) {
		const struct function *function = stacks_function(stacks, id);
		uint32_t file = matcher->file_ids[side][function->file];
		struct entry entry = { .side = side, function->line, function->column, id };

		if (function->kind == FRAME_JS &&
		    !(entry.group.file = matcher->files.items[file - 1].pair))
			continue;
		entry.group.name = strings_intern(&matcher->names,
						  strings_text(&stacks->strings, function->name));
		if (entry.group.name == STRING_FAILED || !vec_push(&matcher->entries, entry))
			return false;
	}
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = memcmp(&a->group, &b->group, sizeof(a->group));

	if (order || a->side != b->side)
		return order ? order : COMPARE(a->side, b->side);
	return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->column, b->column);
}

static int compare_anchors(const void *left, const void *right)
{
	const struct anchor *a = left, *b = right;

	return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->line, b->line);
}

/* The index of the first item that is not less than `key`. */
static size_t lower_bound(const void *key, const void *items, size_t count, size_t size,
			  int (*compare)(const void *, const void *))
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (compare((const char *)items + middle * size, key) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Moves to the next group that both sides have. */
static bool next_group(const struct matcher *matcher, size_t *at, struct group *group)
{
	while (*at < matcher->entries.count) {
		struct entry *first = &matcher->entries.items[*at];

		*group = (struct group){ 0 };
		for (struct entry *entry = first;
		     *at < matcher->entries.count &&
		     memcmp(&entry->group, &first->group, sizeof(entry->group)) == 0;
		     entry++, ++*at)
			group->counts[entry->side]++;
		group->sides[DIFF_BEFORE] = first;
		group->sides[DIFF_AFTER] = first + group->counts[DIFF_BEFORE];
		if (group->counts[DIFF_BEFORE] && group->counts[DIFF_AFTER])
			return true;
	}
	return false;
}

static void match(struct matcher *matcher, struct entry *before, struct entry *after)
{
	matcher->matches[before->function] = after->function;
	before->is_matched = after->is_matched = true;
}

static int64_t shift_of(const struct group *group, size_t index)
{
	return (int64_t)group->sides[DIFF_AFTER][index].line -
	       group->sides[DIFF_BEFORE][index].line;
}

static bool find_anchors(struct matcher *matcher)
{
	uint32_t anonymous = strings_find(&matcher->names, NAME_ANONYMOUS);
	struct group group;

	for (size_t at = 0; next_group(matcher, &at, &group);) {
		const struct entry *before = group.sides[DIFF_BEFORE];
		struct anchor anchor = { before->group.file, before->line, shift_of(&group, 0) };

		if (group.counts[DIFF_BEFORE] + group.counts[DIFF_AFTER] == 2 &&
		    before->group.name != anonymous && !vec_push(&matcher->anchors, anchor))
			return false;
	}
	vec_sort(&matcher->anchors, compare_anchors);
	return true;
}

static bool moved_as_one(const struct group *group)
{
	if (group->counts[DIFF_BEFORE] != group->counts[DIFF_AFTER])
		return false;
	for (size_t i = 1; i < group->counts[DIFF_BEFORE]; i++)
		if (shift_of(group, i) != shift_of(group, 0))
			return false;
	return true;
}

static void match_at(struct matcher *matcher, const struct group *group, struct entry *before,
		     int64_t shift)
{
	struct entry wanted = { before->group, DIFF_AFTER, before->line + shift, before->column };
	struct entry *after = group->sides[DIFF_AFTER];
	size_t count = group->counts[DIFF_AFTER];
	size_t at = lower_bound(&wanted, after, count, sizeof(*after), compare_entries);

	/* In the same column, else in any. */
	if (at == count || compare_entries(&after[at], &wanted) != 0) {
		wanted.column = 0;
		at = lower_bound(&wanted, after, count, sizeof(*after), compare_entries);
	}
	count = MIN(count, at + MAX_TRIES_ON_A_LINE);
	for (; !before->is_matched && at < count && after[at].line == wanted.line; at++)
		if (!after[at].is_matched)
			match(matcher, before, &after[at]);
}

/* As far as the named function above it moved, or the one below it. */
static void match_by_anchors(struct matcher *matcher, const struct group *group,
			     struct entry *before)
{
	const struct anchor *anchors = matcher->anchors.items;
	struct anchor wanted = { before->group.file, before->line };
	size_t below = lower_bound(&wanted, anchors, matcher->anchors.count, sizeof(wanted),
				   compare_anchors);

	for (size_t at = below - (below > 0); at <= below && at < matcher->anchors.count; at++)
		if (anchors[at].file == wanted.file)
			match_at(matcher, group, before, anchors[at].shift);
}

/* Where as many are left on both sides. */
static void match_rest_in_order(struct matcher *matcher, const struct group *group)
{
	struct entry *before = group->sides[DIFF_BEFORE], *after = group->sides[DIFF_AFTER];

	if (group->counts[DIFF_BEFORE] != group->counts[DIFF_AFTER])
		return;
	for (; before < group->sides[DIFF_AFTER]; before++) {
		if (before->is_matched)
			continue;
		while (after->is_matched)
			after++;
		match(matcher, before, after);
	}
}

static void match_group(struct matcher *matcher, const struct group *group)
{
	struct entry *before = group->sides[DIFF_BEFORE];

	if (!moved_as_one(group)) {
		for (size_t i = 0; i < group->counts[DIFF_BEFORE]; i++)
			match_by_anchors(matcher, group, &before[i]);
		for (size_t i = 0; i < group->counts[DIFF_BEFORE]; i++)
			match_at(matcher, group, &before[i], 0);
	}
	match_rest_in_order(matcher, group);
}

static bool match_all(struct matcher *matcher)
{
	struct group group;

	if (!collect_files(matcher, DIFF_BEFORE) || !collect_files(matcher, DIFF_AFTER))
		return false;
	for (size_t part_count = MAX_PATH_PARTS + 1; part_count; part_count--)
		if (!pair_files_by(matcher, part_count))
			return false;
	if (!collect_functions(matcher, DIFF_BEFORE) || !collect_functions(matcher, DIFF_AFTER))
		return false;
	vec_sort(&matcher->entries, compare_entries);
	if (!find_anchors(matcher))
		return false;
	for (size_t at = 0; next_group(matcher, &at, &group);)
		match_group(matcher, &group);
	return true;
}

uint32_t *diff_match_functions(const struct stacks *before, const struct stacks *after)
{
	size_t size = (before->functions.count + 1) * sizeof(uint32_t);
	struct matcher matcher = { .sides = { before, after }, .matches = malloc(size) };
	bool ok = matcher.matches;

	strings_init(&matcher.names);
	if (ok) {
		memset(matcher.matches, 0xff, size);
		ok = match_all(&matcher);
	}
	free(matcher.file_ids[DIFF_BEFORE]);
	free(matcher.file_ids[DIFF_AFTER]);
	vec_free(&matcher.files);
	strings_free(&matcher.names);
	vec_free(&matcher.entries);
	vec_free(&matcher.anchors);
	if (ok)
		return matcher.matches;
	free(matcher.matches);
	return NULL;
}
