#include "v8/census/names.h"

#include <limits.h>
#include <stdio.h>

#include "base/url.h"
#include "model/census.h"
#include "v8/function.h"
#include "v8/properties.h"
#include "v8/string.h"

#define WORD 8

enum question {
	CLASS_OF_MAP,
	FIELD_OF_MAP,
	PROPERTY_OF_MAP,
	FILE_OF_SCRIPT,
	NAME_OF_SHARED,
	VARIABLE_OF_SCOPE,
	SCOPE_IS_READ,
};

struct known_name {
	struct name_key {
		uint64_t subject;
		uint32_t question, slot;
	} key;
	uint32_t name;
};

void v8_names_init(struct v8_names *names, struct v8_shapes *shapes, struct strings *strings)
{
	*names = (struct v8_names){ shapes, strings, .known = TABLE_OF(struct known_name, key) };
	v8_vocabulary_init(&names->vocabulary);
}

void v8_names_free(struct v8_names *names)
{
	v8_vocabulary_free(&names->vocabulary);
	table_free(&names->known);
}

static uint32_t remember(struct v8_names *names, struct name_key key, uint32_t name)
{
	struct known_name *known = table_get(&names->known, &key);

	if (known)
		known->name = name;
	else
		names->has_failed = true;
	return name;
}

/* Evaluates `answer` only the first time. */
#define REMEMBERED(names, subject, question, slot, answer)                                         \
	({                                                                                         \
		struct name_key asked = { subject, question, slot };                               \
		const struct known_name *known = table_find(&(names)->known, &asked);              \
                                                                                                   \
		known ? known->name : remember(names, asked, answer);                              \
	})

uint32_t v8_name_text(struct v8_names *names, const char *text)
{
	uint32_t id = strings_intern(names->strings, text);

	names->has_failed |= id == STRING_FAILED;
	return id == STRING_FAILED ? 0 : id;
}

static uint32_t take_text(struct v8_names *names, char *text)
{
	uint32_t id = v8_name_text(names, text);

	free(text);
	return id;
}

uint32_t v8_name_identifier(struct v8_names *names, uint64_t string)
{
	return take_text(names, v8_string_text(&names->shapes->reader, string, MAX_NAME_LENGTH));
}

static uint32_t name_object(struct v8_names *names, uint64_t object, const struct v8_shape *shape)
{
	const struct v8_object_layout *layout = names->shapes->objects;
	const struct {
		int32_t type;
		const char *name;
	} without_constructor[] = {
		{ layout->type.proxy, "Proxy" },
		{ layout->type.global, "global" },
		{ layout->type.generator, "Generator" },
		{ layout->type.async_generator, "AsyncGenerator" },
		{ layout->type.async_function, "(async call)" },
	};
	uint64_t name;

	array_for_each(special, without_constructor)
		if (special->type == shape->type)
			return v8_name_text(names, special->name);
	name = v8_constructor_name(&names->shapes->reader, layout, object);
	return v8_name_identifier(names, name) ?: v8_name_text(names, "Object");
}

uint32_t v8_name_class(struct v8_names *names, uint64_t object, const struct v8_shape *shape)
{
	static const char *const groups[] = {
		[V8_KIND_FUNCTION] = "(closure)", [V8_KIND_CONTEXT] = "(context)",
		[V8_KIND_STRING] = "(string)",	  [V8_KIND_NUMBER] = "(number)",
		[V8_KIND_SYMBOL] = "(symbol)",	  [V8_KIND_STORAGE] = "(array)",
		[V8_KIND_LINK] = "(system)",	  [V8_KIND_CODE] = "(compiled code)",
		[V8_KIND_SYSTEM] = "(system)",	  [V8_KIND_FREE] = "(system)",
	};

	return REMEMBERED(names, shape->map, CLASS_OF_MAP, 0,
			  shape->kind == V8_KIND_OBJECT ? name_object(names, object, shape)
							: v8_name_text(names, groups[shape->kind]));
}

uint32_t v8_name_closure(struct v8_names *names, uint64_t function)
{
	struct v8_heap *reader = &names->shapes->reader;

	return REMEMBERED(names, v8_field(reader, function, reader->layout->function.shared),
			  NAME_OF_SHARED, 0,
			  v8_name_identifier(
				  names, v8_function_name(reader, names->shapes->objects, function))
				  ?: v8_name_text(names, NAME_ANONYMOUS));
}

static char *read_path(struct v8_heap *reader, uint64_t script)
{
	char *path = v8_string_text(reader, v8_field(reader, script, reader->layout->script.name),
				    PATH_MAX);

	if (path)
		url_to_path(path);
	return path;
}

uint32_t v8_name_file(struct v8_names *names, uint64_t script)
{
	struct v8_heap *reader = &names->shapes->reader;

	if (!v8_script_id(reader, script))
		return 0;
	return REMEMBERED(names, script, FILE_OF_SCRIPT, 0,
			  take_text(names, read_path(reader, script))
				  ?: v8_name_text(names, FILE_EVAL));
}

struct scope_reading {
	struct v8_names *names;
	uint64_t scope;
};

static int remember_variable(void *argument, uint64_t string, uint32_t slot)
{
	const struct scope_reading *reading = argument;
	struct v8_names *names = reading->names;
	uint32_t name = v8_name_identifier(names, string);

	/* The compiler's own variables start with a dot. */
	if (strings_text(names->strings, name)[0] != '.')
		remember(names, (struct name_key){ reading->scope, VARIABLE_OF_SCOPE, slot }, name);
	return 0;
}

uint32_t v8_name_variable(struct v8_names *names, uint64_t context, uint32_t slot)
{
	struct v8_heap *reader = &names->shapes->reader;
	struct scope_reading reading = { names, v8_field(reader, context, V8_SCOPE_SLOT * WORD) };
	const struct known_name *variable;

	REMEMBERED(names, reading.scope, SCOPE_IS_READ, 0,
		   v8_for_each_variable(reader, context, remember_variable, &reading));
	variable = table_find(&names->known,
			      &(struct name_key){ reading.scope, VARIABLE_OF_SCOPE, slot });
	return variable ? variable->name : 0;
}

static uint32_t name_symbol(struct v8_names *names, uint64_t symbol)
{
	struct v8_heap *reader = &names->shapes->reader;
	uint64_t description = v8_field(reader, symbol, names->shapes->objects->symbol_description);
	char *text = v8_string_text(reader, description, MAX_NAME_LENGTH), *name = NULL;
	bool is_private = text && text[0] == '#';

	if (!text ||
	    !v8_vocabulary_has(&names->vocabulary, reader, description,
			       is_private ? V8_SPELLED_AFTER_DOT : V8_SPELLED_IN_BRACKETS) ||
	    asprintf(&name, is_private ? "%s" : "[%s]", text) < 0)
		name = NULL;
	free(text);
	return take_text(names, name);
}

uint32_t v8_name_key(struct v8_names *names, uint64_t key)
{
	struct v8_heap *reader = &names->shapes->reader;
	uint32_t name = 0;

	if (v8_type(reader, key) == names->shapes->objects->type.symbol)
		name = name_symbol(names, key);
	else if (v8_vocabulary_has(&names->vocabulary, reader, key, V8_SPELLED_AFTER_DOT))
		name = v8_name_identifier(names, key);
	return name ?: v8_name_text(names, CENSUS_KEY);
}

static uint32_t name_field(struct v8_names *names, uint64_t map, uint32_t slot,
			   bool is_in_property_array)
{
	uint64_t key = v8_field_key(&names->shapes->reader, names->shapes->objects, map, slot,
				    is_in_property_array);

	return key ? v8_name_key(names, key) : 0;
}

uint32_t v8_name_field(struct v8_names *names, uint64_t map, uint32_t slot,
		       bool is_in_property_array)
{
	return REMEMBERED(names, map, is_in_property_array ? PROPERTY_OF_MAP : FIELD_OF_MAP, slot,
			  name_field(names, map, slot, is_in_property_array));
}
