#include "sym/source_map_parse.h"

#include <limits.h>
#include <string.h>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "base/url.h"
#include "sym/generated_text.h"

enum field {
	GENERATED_COLUMN,
	SOURCE,
	LINE,
	COLUMN,
	NAME,
	FIELD_COUNT,
};

struct source {
	uint32_t path; /* a string */
	struct original_text original;
};

struct parser {
	struct source_map *map;
	const char *location;
	struct generated_text text; /* its `start` is NULL where there is none */
	struct error *error;
	size_t source_count;
	/* Of the section being read. */
	VEC(struct source) sources;
	VEC(const char *) names;
	int64_t fields[FIELD_COUNT];
};

#define broken(parser, ...) fail((parser)->error, -EINVAL, __VA_ARGS__)
#define too_many(parser, limit, things)                                                            \
	fail((parser)->error, -EFBIG, "it has more than %d %s, the limit", limit, things)

/* Takes "." and ".." out of an absolute path. */
static void normalize(char *path)
{
	char *out = path;

	for (const char *part = path; *(part += strspn(part, "/"));) {
		size_t length = strcspn(part, "/");

		if (length == 2 && text_starts_with(part, "..")) {
			while (out > path && *--out != '/')
				continue;
		} else if (length != 1 || *part != '.') {
			*out++ = '/';
			memmove(out, part, length);
			out += length;
		}
		part += length;
	}
	*out = '\0';
}

bool source_map_resolve(char *out, size_t size, const char *base, const char *url)
{
	bool is_relative = *url != '/' && !strstr(url, "://");
	int directory_length = is_relative ? (int)(text_basename(base) - base) : 0;

	if ((size_t)snprintf(out, size, "%.*s%s", directory_length, base, url) >= size)
		return false;
	url_to_path(out);
	if (*out == '/')
		normalize(out);
	return true;
}

/*
 * webpack://PACKAGE/./src/a.js?1f2e and turbopack:///[project]/src/a.js both become ./src/a.js. The
 * map does not say where the project was, so the path stays relative. False for any other URL.
 */
static bool bundler_url_to_path(const char *url, char path[PATH_MAX])
{
	static const char webpack[] = "webpack://", turbopack[] = "turbopack:///",
			  project[] = "[project]";
	const char *rest;

	if (text_starts_with(url, turbopack)) {
		url_decode(path, url + strlen(turbopack));
		if (text_starts_with(path, project)) {
			*path = '.';
			memmove(path + 1, path + strlen(project),
				strlen(path + strlen(project)) + 1);
		}
		return true;
	}
	if (!text_starts_with(url, webpack))
		return false;
	rest = url + strlen(webpack);
	if (*rest == '@') /* a scope, as in @acme/shop */
		rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : rest;
	rest = strchr(rest, '/');
	if (!rest || !strcspn(++rest, "?"))
		return false;
	text_copy(path, strcspn(rest, "?") + 1, rest);
	return true;
}

/* A package that ships a bundle, as Next does, was itself the project. Its code is no
 * application's. */
static void anchor_in_package(const char *location, char path[PATH_MAX])
{
	static const char packages[] = "/node_modules/";
	const char *end = NULL;
	char joined[PATH_MAX];

	for (const char *at = location; (at = strstr(at, packages)); at++)
		end = at + strlen(packages);
	if (end && *end == '@')
		end = strchr(end, '/');
	if (!end || !*end || !(end = strchr(end + 1, '/')) || *path == '/' ||
	    snprintf(joined, sizeof(joined), "%.*s/%s", (int)(end - location), location, path) >=
		    PATH_MAX)
		return;
	normalize(joined);
	text_copy(path, PATH_MAX, joined);
}

static uint32_t intern_source(struct parser *parser, const char *root, const char *source)
{
	char url[PATH_MAX], path[PATH_MAX];

	if (!source || strlen(source) >= PATH_MAX)
		return 0;
	if (!root || *source == '/' || strstr(source, "://"))
		root = "";
	if (snprintf(url, sizeof(url), "%s%s%s", root,
		     *root && !text_ends_with(root, "/") ? "/" : "", source) >= PATH_MAX)
		return 0;
	if (!strstr(url, "://"))
		url_decode(url, url);
	if (bundler_url_to_path(url, path))
		anchor_in_package(parser->location, path);
	else if (!source_map_resolve(path, sizeof(path), parser->location, url))
		return 0;
	return strings_intern(&parser->map->strings, path);
}

static void forget_tables(struct parser *parser)
{
	vec_for_each(source, &parser->sources)
		original_text_free(&source->original);
	vec_free(&parser->sources);
	vec_free(&parser->names);
}

static int read_tables(struct parser *parser, const struct json *object)
{
	const char *root = json_string(json_get(object, "sourceRoot"));
	const struct json *sources = json_get(object, "sources"),
			  *names = json_get(object, "names"),
			  *contents = json_get(object, "sourcesContent");
	size_t index = 0;

	if (root && strlen(root) >= PATH_MAX)
		return broken(parser, "its sourceRoot is longer than any path");
	forget_tables(parser);
	json_for_each(source, sources) {
		uint32_t id;

		if (++parser->source_count > MAX_SOURCE_MAP_SOURCES)
			return too_many(parser, MAX_SOURCE_MAP_SOURCES, "sources");
		id = intern_source(parser, root, json_string(source));
		if (id == STRING_FAILED || !vec_push(&parser->sources, (struct source){ id }))
			return -ENOMEM;
	}
	json_for_each(content, contents)
		if (index < parser->sources.count)
			parser->sources.items[index++].original.text = json_string(content);
	json_for_each(name, names)
		if (!vec_push(&parser->names, json_string(name)))
			return -ENOMEM;
	return 0;
}

static struct source_position last_position(const struct source_map *map)
{
	struct source_position position = { map->line_starts.count, 0 };

	if (position.line && map->segments.count > map->line_starts.items[position.line - 1])
		position.column = map->segments.items[map->segments.count - 1].generated_column;
	return position;
}

static int go_to_line(struct parser *parser, int64_t line)
{
	struct source_map *map = parser->map;

	if (line > MAX_SOURCE_MAP_LINES)
		return too_many(parser, MAX_SOURCE_MAP_LINES, "lines");
	while ((int64_t)map->line_starts.count < line)
		if (!vec_push(&map->line_starts, map->segments.count))
			return -ENOMEM;
	return 0;
}

/* Base64 digits of five bits, lowest first, with the sign in the lowest bit. */
static bool take_number(const char **at, int64_t *number)
{
	uint64_t bits = 0;

	for (int shift = 0; shift <= 30; shift += 5) {
		int digit = base64_digit(**at);

		if (digit < 0)
			return false;
		++*at;
		bits |= (uint64_t)(digit & 0x1f) << shift;
		if (digit < 0x20) {
			*number = bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
			return true;
		}
	}
	return false;
}

/* Returns how many fields the segment has, or 0 where it is broken. */
static int take_fields(struct parser *parser, const char **at)
{
	int64_t *fields = parser->fields, step;
	int count = 0;

	for (; **at && **at != ',' && **at != ';'; count++) {
		if (count == FIELD_COUNT || !take_number(at, &step))
			return 0;
		fields[count] += step;
		if (fields[count] < 0 || fields[count] >= INT32_MAX)
			return 0;
	}
	if (count > 1 && (count <= COLUMN || (size_t)fields[SOURCE] >= parser->sources.count))
		return 0;
	return count > NAME && (size_t)fields[NAME] >= parser->names.count ? 0 : count;
}

static int push_segment(struct parser *parser, struct map_segment segment)
{
	if (parser->map->segments.count >= MAX_SOURCE_MAP_SEGMENTS)
		return too_many(parser, MAX_SOURCE_MAP_SEGMENTS, "segments");
	return vec_push(&parser->map->segments, segment) ? 0 : -ENOMEM;
}

static int read_segment(struct parser *parser, const char **at)
{
	const int64_t *fields = parser->fields;
	int count = take_fields(parser, at), err;
	struct map_segment segment = { .generated_column = fields[GENERATED_COLUMN] + 1 };

	if (!count)
		return broken(parser, "its mappings are broken for line %zu",
			      parser->map->line_starts.count);
	if (count == 1)
		return push_segment(parser, segment);
	segment.source = parser->sources.items[fields[SOURCE]].path;
	segment.line = fields[LINE] + 1;
	segment.column = fields[COLUMN] < MAX_KEPT_COLUMN ? fields[COLUMN] + 1 : 0;
	err = push_segment(parser, segment);
	if (err || !parser->text.start)
		return err;
	err = generated_text_visit(
		&parser->text,
		&(struct source_mapping){
			.generated = last_position(parser->map),
			.original = { fields[LINE] + 1, fields[COLUMN] + 1 },
			.segment = segment,
			.name = count > NAME ? parser->names.items[fields[NAME]] : NULL,
			.original_text = &parser->sources.items[fields[SOURCE]].original,
		});
	return err == -EFBIG ? too_many(parser, MAX_SOURCE_MAP_FUNCTIONS, "functions") : err;
}

/* From the map's last line on, and there from `column`, which counts from 0. */
static int read_mappings(struct parser *parser, const struct json *object, int64_t column)
{
	const char *at = json_string(json_get(object, "mappings"));
	int err;

	if (!at || json_int(json_get(object, "version"), 0) != 3)
		return broken(parser, "it is not a source map of version 3");
	memset(parser->fields, 0, sizeof(parser->fields));
	parser->fields[GENERATED_COLUMN] = column;
	err = read_tables(parser, object);
	while (*at && !err) {
		if (*at == ',') {
			at++;
		} else if (*at == ';') {
			at++;
			parser->fields[GENERATED_COLUMN] = 0;
			err = go_to_line(parser, (int64_t)parser->map->line_starts.count + 1);
		} else {
			err = read_segment(parser, &at);
		}
	}
	return err;
}

static int read_section(struct parser *parser, const struct json *section)
{
	const struct json *offset = json_get(section, "offset");
	int64_t line = json_int(json_get(offset, "line"), -1);
	int64_t column = json_int(json_get(offset, "column"), -1);
	struct source_map *map = parser->map;
	int err;

	if (line < 0 || column < 0 || line >= INT32_MAX || column >= INT32_MAX)
		return broken(parser, "a section has no valid offset");
	/* The section before may end in empty lines. */
	while ((int64_t)map->line_starts.count > line + 1 && !last_position(map).column)
		map->line_starts.count--;
	if ((int64_t)map->line_starts.count > line + 1)
		return broken(parser, "its sections overlap at line %ld", (long)line + 1);
	err = go_to_line(parser, line + 1);
	/* The last segment of the section before must not reach into this one. */
	if (!err && last_position(map).column)
		err = push_segment(parser, (struct map_segment){ .generated_column = column + 1 });
	return err ? err : read_mappings(parser, json_get(section, "map"), column);
}

static int compare_segments(const void *left, const void *right)
{
	const struct map_segment *a = left, *b = right;

	/* Of two in one place, the one with a source is found. */
	return a->generated_column != b->generated_column
		       ? COMPARE(a->generated_column, b->generated_column)
		       : COMPARE(a->source != 0, b->source != 0);
}

static void sort_lines(struct source_map *map)
{
	struct map_segment *segments = map->segments.items;

	for (size_t line = 1; line <= map->line_starts.count; line++) {
		size_t start = map->line_starts.items[line - 1],
		       end = source_map_line_end(map, line);
		size_t i = start + 1;

		while (i < end && compare_segments(&segments[i - 1], &segments[i]) <= 0)
			i++;
		if (i < end)
			qsort(segments + start, end - start, sizeof(*segments), compare_segments);
	}
}

static int read_map(struct parser *parser, const struct json *root)
{
	const struct json *sections = json_get(root, "sections");
	struct source_map *map = parser->map;
	int err = go_to_line(parser, 1);

	if (!err && !sections)
		err = read_mappings(parser, root, 0);
	json_for_each(section, sections)
		if (!err)
			err = read_section(parser, section);
	if (err)
		return err;
	if (generated_text_is_other(&parser->text))
		return fail(parser->error, -ESTALE, "it was made for another build of the script");
	sort_lines(map);
	return 0;
}

/* A map may start with a line that keeps browsers from running it. */
static void blank_out_preamble(char *json)
{
	if (text_starts_with(json, ")]}"))
		memset(json, ' ', strcspn(json, "\r\n"));
}

int source_map_parse(char *json, size_t size, const char *location, const char *generated,
		     struct source_map **map, struct error *error)
{
	struct parser parser = { .map = calloc(1, sizeof(**map)), location, .error = error };
	struct json *root = NULL;
	int err = -ENOMEM;

	if (parser.map) {
		strings_init(&parser.map->strings);
		parser.map->renamed = TABLE_OF(struct renamed_function, key);
		parser.text = (struct generated_text){ generated, generated, { 1, 1 }, parser.map };
		blank_out_preamble(json);
		err = json_parse(json, size, &root, error);
	}
	if (!err)
		err = read_map(&parser, root);
	free(root);
	forget_tables(&parser);
	if (err)
		source_map_free(parser.map);
	*map = err ? NULL : parser.map;
	return err == -ENOMEM ? fail(error, err, "memory ran out") : err;
}
