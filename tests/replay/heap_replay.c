#include "replay/heap_replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report/heap/heap_words.h"

static int read_or_zero(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct heap_replay *replay = container_of(memory, struct heap_replay, memory);

	for (size_t done = 0, count; done < size; done += count) {
		count = MIN(size - done, V8_BLOCK_SIZE - (address + done) % V8_BLOCK_SIZE);
		if (memory_read(&replay->recording->memory, address + done, (char *)out + done,
				count))
			memset((char *)out + done, 0, count);
	}
	return 0;
}

bool heap_replay_open(struct heap_replay *replay, struct v8_recording *recording)
{
	struct v8_heap reader = { &replay->memory, &replay->layout };
	struct v8_source *source = &replay->source;
	v8_isolates isolates = {};
	bool is_open;

	*replay = (struct heap_replay){ { read_or_zero }, recording };
	*source = (struct v8_source){ &replay->memory, &replay->memory, &replay->layout,
				      &replay->objects };
	is_open = !v8_layout_derive(&recording->constants, &replay->layout, NULL) &&
		  !v8_object_layout_derive(&recording->constants, &replay->objects, NULL) &&
		  !v8_isolates_find(&reader, recording->platform, &isolates) && isolates.count;
	if (is_open)
		source->isolate = isolates.items[0];
	vec_free(&isolates);
	return is_open && source->isolate.global_handles &&
	       !v8_spaces_derive(&reader, source->isolate.heap, &source->spaces, NULL);
}

int heap_replay_census(struct heap_replay *replay, struct census *census, heap_graph_writer *write,
		       void *context)
{
	struct v8_copy *copy;
	int err = v8_copy_take(&replay->source, &copy);

	if (err)
		return err;
	err = v8_census_of_copy(copy, census, write, context);
	v8_copy_free(copy);
	return err;
}

void heap_replay_describe(const struct census *census, const char *expectation, char *text,
			  size_t size)
{
	char name[64];
	uint32_t id;
	const struct census_class *class;
	FILE *out = fmemopen(text, size, "w");

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(expectation, " "), expectation);
	id = strings_find(&census->names, name);
	class = table_find(&census->classes, &id);
	fprintf(out, "%s %" PRIu64, name, class ? class->count : 0);
	table_for_each(struct census_holder, holder, &census->holders)
		for (uint32_t i = 0; holder->key.class_name == id && i < holder->key.path.length;
		     i++)
			fprintf(out, "%c%s", i ? '|' : ' ',
				step_text(census, &holder->key.path.steps[i]).text);
	fclose(out);
}
