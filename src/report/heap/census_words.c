#include "report/heap/census_words.h"

#include "model/census_event.h"

static uint64_t amount(const struct event *event, const char *name, enum field_type type)
{
	int64_t number = event_number(event, name, type);

	return MAX(number, 0);
}

struct words census_class_words(const struct event *event)
{
	const struct field *class = event_field(event, CENSUS_CLASS, FIELD_TEXT);
	uint64_t growth = amount(event, CENSUS_OBJECTS_GROWTH, FIELD_INTEGER);
	struct words change = { "" };

	if (!class)
		return change;
	if (growth)
		change = words_of(
			", up %s in %s", count_words(growth).text,
			duration_text(amount(event, CENSUS_GROWTH_TIME, FIELD_DURATION)).text);
	return words_of("%s: %s, %s%s", safe_words(class->text).text,
			plural_words(amount(event, CENSUS_OBJECTS, FIELD_INTEGER), "object").text,
			bytes_words((double)amount(event, CENSUS_BYTES, FIELD_INTEGER)).text,
			change.text);
}

struct words census_holder_words(const struct event *event)
{
	const struct field *holder = event_field(event, CENSUS_HELD_BY, FIELD_TEXT);

	if (holder)
		return words_of("held by %s", holder->text);
	return words_of("that includes garbage, and names no holder: the heap could not be copied");
}
