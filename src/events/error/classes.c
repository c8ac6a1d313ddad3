#include "events/error/classes.h"

#include <string.h>

void error_classes_free(struct table *classes)
{
	table_for_each(struct error_class, class, classes)
		array_for_each(name, class->lineage)
			free(*name);
	table_free(classes);
}

void error_classes_learn(struct table *classes, struct tracee *tracee,
			 const struct error_class_record *record)
{
	uint32_t id = record->class;
	struct error_class *class = table_find(classes, &id);

	if (!class && classes->count == MAX_ERROR_CLASSES) {
		error_classes_free(classes);
		tracee_count_drops(tracee, "error_classes_full", 1);
	}
	class = class ?: table_get(classes, &id);
	if (!class) {
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
		return;
	}
	for (size_t i = 0; i < MAX_ERROR_LINEAGE; i++)
		if (!class->lineage[i])
			class->lineage[i] =
				symbolizer_function_name(tracee->symbolizer, &record->lineage[i]);
}

/* An application sees these subclasses of Node's own as the class that they extend. */
static bool is_disguised(const char *name)
{
	static const char *const names[] = {
		"NodeError",	      "NodeAggregateError", "HideStackFramesError",
		"UVException",	      "ErrnoException",	    "UVExceptionWithHostPort",
		"ConnResetException", "DNSException",	    "ExceptionWithHostPort",
	};

	array_for_each(known, names)
		if (strcmp(name, *known) == 0)
			return true;
	return false;
}

const char *error_class_name(const struct error_class *class)
{
	if (class)
		array_for_each(name, class->lineage)
			if (*name && !is_disguised(*name))
				return *name;
	return OTHER_ERROR;
}

static bool is_constructor(const struct error_class *class, const struct frame *frame)
{
	/* Node's helpers that make its errors. */
	if (strcmp(frame->file, "node:internal/errors") == 0)
		return true;
	if (class)
		array_for_each(name, class->lineage)
			if (*name && strcmp(*name, frame->name) == 0)
				return true;
	return false;
}

uint32_t error_class_maker(const struct error_class *class, const struct stacks *stacks,
			   uint32_t stack)
{
	uint32_t maker = stack;

	for (; maker != STACK_EMPTY; maker = stacks_node(stacks, maker)->caller) {
		struct frame frame = stacks_frame(stacks, maker);

		/* A frame without a name may be the one, so its caller must not be blamed. */
		if (strcmp(frame.name, NAME_UNKNOWN) == 0 ||
		    (frame.kind == FRAME_JS && !is_constructor(class, &frame)))
			return maker;
	}
	return stack;
}
