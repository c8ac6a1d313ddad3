#include "replay/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define HEADER "nodeprof-v8-recording 1\n"
#define MAX_LINE 4096

/* What bpf/lib/v8.bpf.h needs in order to run here. */
struct task_struct {
	struct memory *memory;
};

static void read_user(struct task_struct *task, void *out, uint32_t size, uint64_t address)
{
	if (!task || memory_read(task->memory, address, out, size))
		memset(out, 0, size);
}

#include "lib/v8.bpf.h"

static const struct recorded_block *get_block(struct v8_recording *recording, uint64_t address)
{
	struct recorded_block *block = table_find(&recording->blocks, &address), read = { address };

	if (block || !recording->live ||
	    memory_read(recording->live, address, read.bytes, V8_BLOCK_SIZE))
		return block;
	block = table_get(&recording->blocks, &address);
	if (block)
		*block = read;
	return block;
}

static int read_recorded(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct v8_recording *recording = (struct v8_recording *)memory;

	recording->reads++;
	for (size_t done = 0, count; done < size; done += count) {
		size_t offset = (address + done) % V8_BLOCK_SIZE;
		const struct recorded_block *block = get_block(recording, address + done - offset);

		if (!block)
			return -EFAULT;
		count = MIN(size - done, V8_BLOCK_SIZE - offset);
		memcpy((char *)out + done, block->bytes + offset, count);
	}
	return 0;
}

void v8_recording_init(struct v8_recording *recording)
{
	*recording = (struct v8_recording){ .memory.read = read_recorded,
					    .blocks = TABLE_OF(struct recorded_block, address) };
}

void v8_recording_free(struct v8_recording *recording)
{
	vec_for_each(text, &recording->expected)
		free(*text);
	vec_free(&recording->expected);
	vec_free(&recording->constants);
	vec_free(&recording->sites);
	table_free(&recording->blocks);
}

/* Returns how many bytes there were. */
static size_t parse_hex(const char *text, uint8_t *bytes, size_t limit)
{
	size_t count = 0;

	for (; count < limit && text[0] && text[1]; text += 2)
		bytes[count++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	return count;
}

static bool parse_site(struct v8_recording *recording, char *text)
{
	struct recorded_site site = {};

	site.pc = strtoull(text, &text, 16);
	site.fp = strtoull(text, &text, 16);
	site.is_generated = strtoull(text, &text, 16);
	array_for_each(slot, site.slots)
		*slot = strtoull(text, &text, 16);
	return !*text && vec_push(&recording->sites, site);
}

static bool parse_line(struct v8_recording *recording, char *rest)
{
	const char *kind = strsep(&rest, " ");

	if (!rest)
		return false;
	if (strcmp(kind, "constant") == 0) {
		struct v8_constant constant = {};

		snprintf(constant.name, sizeof(constant.name), "%s", strsep(&rest, " "));
		constant.value = rest ? strtol(rest, NULL, 10) : 0;
		return rest && vec_push(&recording->constants, constant);
	}
	if (strcmp(kind, "sizes") == 0) {
		recording->tables.bytecode_count =
			parse_hex(rest, recording->tables.bytecode_sizes,
				  sizeof(recording->tables.bytecode_sizes)) /
			V8_OPERAND_SCALES;
		return true;
	}
	if (strcmp(kind, "operands") == 0) {
		recording->tables.translation_count =
			parse_hex(rest, recording->tables.translation_operands, V8_MAX_OPCODES);
		return true;
	}
	if (strcmp(kind, "block") == 0) {
		uint64_t address = strtoull(rest, &rest, 16);
		struct recorded_block *block = table_get(&recording->blocks, &address);

		return block && *rest &&
		       parse_hex(rest + 1, block->bytes, V8_BLOCK_SIZE) == V8_BLOCK_SIZE;
	}
	if (strcmp(kind, "platform") == 0) {
		recording->platform = strtoull(rest, &rest, 16);
		return !*rest;
	}
	if (strcmp(kind, "expect") == 0)
		return vec_push(&recording->expected, strdup(rest));
	return strcmp(kind, "site") == 0 && parse_site(recording, rest);
}

bool v8_recording_load(struct v8_recording *recording, const char *path)
{
	gzFile file = gzopen(path, "r");
	char line[MAX_LINE];
	bool is_good = file && gzgets(file, line, sizeof(line)) && strcmp(line, HEADER) == 0;

	v8_recording_init(recording);
	while (is_good && gzgets(file, line, sizeof(line))) {
		line[strcspn(line, "\n")] = '\0';
		is_good = parse_line(recording, line);
	}
	return gzclose(file) == Z_OK && is_good;
}

static void write_hex_line(gzFile file, const uint8_t *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		gzprintf(file, "%02x", bytes[i]);
	gzputc(file, '\n');
}

bool v8_recording_save(const struct v8_recording *recording, const char *path)
{
	gzFile file = gzopen(path, "w9");

	if (!file)
		return false;
	gzputs(file, HEADER);
	vec_for_each(constant, &recording->constants)
		gzprintf(file, "constant %s %d\n", constant->name, constant->value);
	gzputs(file, "sizes ");
	write_hex_line(file, recording->tables.bytecode_sizes,
		       recording->tables.bytecode_count * V8_OPERAND_SCALES);
	gzputs(file, "operands ");
	write_hex_line(file, recording->tables.translation_operands,
		       recording->tables.translation_count);
	if (recording->platform)
		gzprintf(file, "platform %" PRIx64 "\n", recording->platform);
	vec_for_each(site, &recording->sites) {
		gzprintf(file, "site %" PRIx64 " %" PRIx64 " %d", site->pc, site->fp,
			 site->is_generated);
		array_for_each(slot, site->slots)
			gzprintf(file, " %" PRIx64, *slot);
		gzputc(file, '\n');
	}
	vec_for_each(text, &recording->expected)
		gzprintf(file, "expect %s\n", *text);
	table_for_each(struct recorded_block, block, &recording->blocks) {
		gzprintf(file, "block %" PRIx64 " ", block->address);
		write_hex_line(file, block->bytes, V8_BLOCK_SIZE);
	}
	return gzclose(file) == Z_OK;
}

struct v8_sample v8_recording_sample(struct v8_recording *recording, const struct v8_layout *layout,
				     const struct recorded_site *recorded)
{
	struct v8_site site = { recorded->pc, recorded->fp,
				.is_generated = recorded->is_generated };
	struct v8_sample sample = { .tid = 1, .time = 1, .pc = site.pc, .is_return_address = true };
	struct v8_bpf_layout bpf_layout = {};
	struct v8_memo memo = {};

	memcpy(site.slots, recorded->slots, sizeof(site.slots));
	v8_layout_for_bpf(layout, &bpf_layout);
	v8_begin_walk(&memo);
	v8_read_task_frame(&(struct task_struct){ &recording->memory }, &bpf_layout, &memo, &site,
			   &sample.frame);
	return sample;
}

size_t v8_recording_name(struct v8_namer *namer, const struct v8_sample *sample, bool is_generated,
			 struct frame frames[MAX_RECORDED_FRAMES])
{
	size_t count;

	if (is_generated)
		count = v8_name_generated(namer, sample, frames, MAX_RECORDED_FRAMES);
	else if (sample->frame.kind == V8_FRAME_FUNCTION &&
		 sample->frame.id.literal != V8_NO_LITERAL)
		count = v8_name_function(namer, sample, true, frames);
	else
		return 0;
	if (count)
		return frames->kind == FRAME_NATIVE ? 0 : count;
	*frames = (struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	return 1;
}
