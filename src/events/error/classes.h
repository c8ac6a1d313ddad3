/* The classes of error that BPF has announced for one process. */
#pragma once

#include "error_event.h"
#include "family/family.h"

#define MAX_ERROR_CLASSES 1024
#define OTHER_ERROR "_OTHER"

struct error_class {
	uint32_t id;
	char *lineage[MAX_ERROR_LINEAGE]; /* names, as in its record; NULL where there is none */
	double recent_count;		  /* for estimates */
};

#define ERROR_CLASSES TABLE_OF(struct error_class, id)

void error_classes_free(struct table *classes);
void error_classes_learn(struct table *classes, struct tracee *tracee,
			 const struct error_class_record *record);

/* These take NULL for a class that is unknown. */
const char *error_class_name(const struct error_class *class);
/* The part of `stack` that ends at the line that made the error, outside its constructors. */
uint32_t error_class_maker(const struct error_class *class, const struct stacks *stacks,
			   uint32_t stack);
