/*
 * Records the stack of a process that is waiting in tests/replay/workload.js, and the memory that
 * naming it reads. tools/v8-record.sh runs it.
 *
 *   v8_record PID OUTPUT <EXPECTED-FRAMES
 */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "replay/recording.h"
#include "sym/node_binary.h"
#include "v8/builtins.h"

#define WORD 8
#define MAX_NATIVE_STACK (64 * KIB)
#define MAX_FRAME_SIZE (4 * KIB)

static void require(bool holds, const char *problem)
{
	if (holds)
		return;
	fprintf(stderr, "v8_record: %s\n", problem);
	exit(1);
}

static uint64_t word_at(struct target *target, uint64_t address)
{
	uint64_t word;

	require(!memory_read(&target->memory, address, &word, WORD), "cannot read the stack");
	return word;
}

/* /proc/PID/syscall ends with the stack pointer and the pc. */
static uint64_t stack_pointer(const struct target *target)
{
	char path[64], line[256], *space;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/syscall", target->id.pid);
	file = fopen(path, "re");
	require(file && fgets(line, sizeof(line), file), "cannot read /proc/PID/syscall");
	fclose(file);
	for (int i = 0; i < 2; i++) {
		space = strrchr(line, ' ');
		require(space, "the process is not waiting");
		*space = '\0';
	}
	return strtoull(space + 1, NULL, 16);
}

/* The frame by which Atomics.wait left JavaScript. */
static uint64_t find_exit_frame(struct target *target, const v8_constants *constants)
{
	uint64_t sp = stack_pointer(target);
	int32_t type;

	require(v8_constants_find(constants, "frametype_BuiltinExitFrame", &type),
		"no exit frame type");
	for (uint64_t fp = sp + WORD; fp < sp + MAX_NATIVE_STACK; fp += WORD)
		if (word_at(target, fp - WORD) == (uint64_t)type << 1 &&
		    word_at(target, fp) - fp < MAX_FRAME_SIZE)
			return fp;
	require(false, "found no exit frame");
	return 0;
}

static void record_stack(struct v8_recording *recording, struct target *target,
			 struct modules *modules)
{
	uint64_t fp = find_exit_frame(target, &recording->constants);
	struct frame frames[MAX_RECORDED_FRAMES];
	struct v8_layout layout;
	struct v8_namer *namer;
	struct error error;

	require(!v8_layout_derive(&recording->constants, &layout, &error), error.message);
	namer = v8_namer_new(&recording->memory, &layout, &recording->tables,
			     (struct v8_map_source){});
	require(namer, "out of memory");
	for (size_t named = 0; named < recording->expected.count; fp = word_at(target, fp)) {
		struct recorded_site site = { word_at(target, fp + WORD), word_at(target, fp) };
		struct v8_sample sample;
		size_t count;

		site.is_generated = !modules_range_at(modules, site.pc);
		for (size_t i = 0; i < ARRAY_SIZE(site.slots); i++)
			site.slots[i] = word_at(target, site.fp - sizeof(site.slots) + i * WORD);
		require(vec_push(&recording->sites, site), "out of memory");
		sample = v8_recording_sample(recording, &layout, &site);
		count = v8_recording_name(namer, &sample, site.is_generated, frames);
		for (size_t i = 0; i < count; i++, named++)
			if (named < recording->expected.count &&
			    !text_starts_with(recording->expected.items[named], frames[i].name))
				fprintf(stderr, "v8_record: \"%s\" was named %s\n",
					recording->expected.items[named], frames[i].name);
	}
	v8_namer_free(namer);
}

int main(int argc, char **argv)
{
	struct v8_recording recording;
	const struct module *node;
	struct modules *modules;
	struct target *target;
	struct error error;
	char line[1024];
	uint64_t pid;

	require(argc == 3 && text_to_u64(argv[1], 1, INT32_MAX, &pid),
		"usage: v8_record PID OUTPUT <EXPECTED-FRAMES");
	require(!target_open(pid, &target, &error), error.message);
	require(!modules_open(target, &modules), "cannot read its mappings");
	node = node_module_find(modules);
	require(node, "it is not Node");

	v8_recording_init(&recording);
	recording.live = &target->memory;
	while (fgets(line, sizeof(line), stdin))
		require(vec_push(&recording.expected, strndup(line, strcspn(line, "\n"))),
			"out of memory");
	require(!v8_constants_read(node->binary, &recording.constants), "cannot read its symbols");
	v8_tables_read(node->binary, &recording.tables);
	record_stack(&recording, target, modules);
	require(v8_recording_save(&recording, argv[2]), "cannot write the recording");

	v8_recording_free(&recording);
	modules_close(modules);
	target_close(target);
	return 0;
}
