#include "model/process_census.h"

void process_census_free(struct process_census *census)
{
	vec_for_each(thread, &census->threads)
		census_free(&thread->census);
	vec_free(&census->threads);
}
