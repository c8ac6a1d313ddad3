#include "sym/source_map_table.h"

#include <string.h>

#include "base/hash.h"

void source_map_free(struct source_map *map)
{
	if (!map)
		return;
	strings_free(&map->strings);
	vec_free(&map->segments);
	vec_free(&map->line_starts);
	table_free(&map->renamed);
	free(map);
}

size_t source_map_size(const struct source_map *map)
{
	if (!map)
		return 0;
	return map->segments.count * sizeof(struct map_segment) +
	       map->line_starts.count * sizeof(uint32_t) +
	       map->renamed.count * sizeof(struct renamed_function);
}

/* The last segment of the line that starts at or before `position`, if that has a source. */
static const struct map_segment *find(const struct source_map *map, struct source_position position)
{
	size_t start, low, high;

	if (!position.line || position.line > map->line_starts.count)
		return NULL;
	start = low = map->line_starts.items[position.line - 1];
	for (high = source_map_line_end(map, position.line); low < high;) {
		size_t middle = low + (high - low) / 2;

		if (map->segments.items[middle].generated_column <= position.column)
			low = middle + 1;
		else
			high = middle;
	}
	return low > start && map->segments.items[low - 1].source ? &map->segments.items[low - 1]
								  : NULL;
}

/* NULL where it is the same. */
static const char *original_name(const struct source_map *map, struct source_position start,
				 const char *name)
{
	struct generated_function wanted = { start };
	const struct renamed_function *function;
	const char *word = name + strlen(name);

	/* V8 infers names such as "exports.a" and "get a". */
	while (word > name && word[-1] != '.' && word[-1] != ' ')
		word--;
	wanted.name_hash = hash_bytes(word, strlen(word));
	function = table_find(&map->renamed, &wanted);
	return function ? function->original_name : NULL;
}

void source_map_apply(struct source_map *map, struct source_position function,
		      struct source_position executing, struct frame *frame)
{
	const struct map_segment *definition = find(map, function), *now = find(map, executing);
	bool is_nameless =
		!frame->name || !*frame->name || strcmp(frame->name, NAME_ANONYMOUS) == 0;
	const struct renamed_function *defined =
		table_find(&map->renamed, &(struct generated_function){ function, ANY_NAME });
	struct map_segment whole_file = { .line = 1, .column = 1 };

	/* A script's own code starts where it does, and in a bundle runs through every source. */
	if (function.line == 1 && function.column == 1 && is_nameless && now) {
		whole_file.source = now->source;
		definition = &whole_file;
	} else if (defined) {
		/* Where a function was moved to its only call, its start is mapped to both. */
		if (!definition || definition->source != defined->definition.source ||
		    definition->line != defined->definition.line)
			definition = &defined->definition;
		frame->name = defined->original_name;
	} else if (definition) {
		frame->name =
			original_name(map, function, is_nameless ? "" : frame->name) ?: frame->name;
	} else {
		return;
	}
	frame->file = strings_text(&map->strings, definition->source);
	frame->function_line = definition->line;
	frame->function_column = definition->column;
	/* Code that a bundler brought in from another file has no line in this one. */
	frame->line = now && now->source == definition->source ? now->line : 0;
}
