#include "model/dump.h"

void dump_init(struct dump *dump)
{
	*dump = (struct dump){};
	stacks_init(&dump->stacks);
}

void dump_free(struct dump *dump)
{
	stacks_free(&dump->stacks);
	vec_free(&dump->threads);
	vec_free(&dump->handles);
	vec_free(&dump->awaiting);
}
