/*
 * Three things have no symbol, and are found by their shape:
 * - builtin_metadata, an array that starts each element with a builtin's name;
 * - the blob's data, where a table gives each builtin's offset and size, in the same order;
 * - the blob's code. When V8 starts, it puts pointers to both parts side by side in .bss.
 */
#include "v8/embedded_blob.h"

#include <stdio.h>
#include <string.h>

#define WORD 8
#define MAX_BUILTINS 8192
#define MIN_BUILTINS 1000
#define MAX_BUILTIN_NAME 128
#define MAX_BUILTIN_SIZE MIB
#define BUILTIN_ALIGNMENT 32
#define MAX_SCANNED_SIZE (64 * MIB)
#define MAX_BSS_SIZE MIB
#define CHUNK_WORDS 256
#define NEIGHBOURS 6
/* An element is a name, a kind and some data. */
#define METADATA_WORDS 3
#define MAX_BUILTIN_KIND 16
#define TESTED_ROWS 64
#define MAX_ROW_SIZE 40

struct image {
	const struct module *node;
	struct memory *memory;
	uint64_t text, text_size, rodata, rodata_size; /* in the process */
};

struct blob {
	uint64_t code, table; /* in the process */
	size_t row_size;
};

static bool section_range(const struct image *image, const char *name, uint64_t *start,
			  uint64_t *size)
{
	size_t section_size;

	if (binary_read_section(image->node->binary, name, NULL, &section_size, start))
		return false;
	*start += image->node->bias;
	*size = section_size;
	return true;
}

static bool in_rodata(const struct image *image, uint64_t address)
{
	return address - image->rodata < image->rodata_size;
}

/* From the file, so that the process need not page it in. */
static bool read_constant(const struct image *image, uint64_t address, void *out, size_t size)
{
	return !binary_read(image->node->binary, address - image->node->bias, out, size);
}

/* Rows start with an offset and a size, and the first builtins lie one after another. */
static bool is_table(const uint32_t *row, size_t row_size)
{
	for (int i = 0; i < TESTED_ROWS; i++, row += row_size / sizeof(*row))
		if (row[0] % BUILTIN_ALIGNMENT || !row[0] != !i || !row[1] ||
		    row[1] > MAX_BUILTIN_SIZE)
			return false;
	return true;
}

static bool find_table(const struct image *image, uint64_t data, struct blob *blob)
{
	uint32_t words[(TESTED_ROWS + 1) * MAX_ROW_SIZE / sizeof(uint32_t)];

	if (!in_rodata(image, data) || !read_constant(image, data, words, sizeof(words)))
		return false;
	/* Two or three hashes come first. */
	for (size_t skipped = 2 * WORD; skipped <= 4 * WORD; skipped += WORD) {
		blob->table = data + skipped;
		for (blob->row_size = 8; blob->row_size <= MAX_ROW_SIZE; blob->row_size += 4)
			if (is_table(words + skipped / sizeof(*words), blob->row_size))
				return true;
	}
	return false;
}

/* The code is followed by padding that traps, up to where the next builtin starts. */
static bool is_code_of(const struct image *image, uint64_t code, const struct blob *blob)
{
	if (code - image->text >= image->text_size || code % BUILTIN_ALIGNMENT)
		return false;
	for (int i = 1; i < TESTED_ROWS; i++) {
		uint32_t offset;
		uint8_t before;

		if (!read_constant(image, blob->table + i * blob->row_size, &offset,
				   sizeof(offset)) ||
		    !read_constant(image, code + offset - 1, &before, 1) ||
		    (before != 0xcc && before))
			return false;
	}
	return true;
}

/* .bss follows .data, and ends where reading does. */
static bool find_blob(const struct image *image, struct blob *blob)
{
	uint64_t start, size, words[CHUNK_WORDS];

	if (!section_range(image, ".data", &start, &size))
		return false;
	start = (start + size) / WORD * WORD;
	for (size_t done = 0; done < MAX_BSS_SIZE / WORD; done += CHUNK_WORDS - 2 * NEIGHBOURS) {
		if (memory_read(image->memory, start + done * WORD, words, sizeof(words)))
			return false;
		for (size_t i = 0; i < CHUNK_WORDS; i++) {
			if (!find_table(image, words[i], blob))
				continue;
			for (size_t j = i - MIN(i, NEIGHBOURS);
			     j < MIN(i + NEIGHBOURS, CHUNK_WORDS); j++) {
				blob->code = words[j];
				if (is_code_of(image, blob->code, blob))
					return true;
			}
		}
	}
	return false;
}

static bool read_name(const struct image *image, uint64_t address, char name[MAX_BUILTIN_NAME])
{
	return in_rodata(image, address) && read_constant(image, address, name, MAX_BUILTIN_NAME) &&
	       memchr(name, '\0', MAX_BUILTIN_NAME);
}

/* What lies before the array may look like it, and would shift every name. */
static bool is_first_builtin(const struct image *image, uint64_t address)
{
	char name[MAX_BUILTIN_NAME];

	return read_name(image, address, name) &&
	       (strcmp(name, "DeoptimizationEntry_Eager") == 0 ||
		strcmp(name, "RecordWriteEmitRememberedSetSaveFP") == 0);
}

static size_t count_elements(const struct image *image, const uint64_t *words, size_t count)
{
	size_t elements = 0;

	for (; count >= METADATA_WORDS && elements < MAX_BUILTINS;
	     count -= METADATA_WORDS, words += METADATA_WORDS) {
		if (!in_rodata(image, words[0]) || (uint32_t)words[1] >= MAX_BUILTIN_KIND)
			break;
		elements++;
	}
	return elements;
}

static bool add_builtins(const struct image *image, const struct blob *blob,
			 const uint64_t *metadata, size_t count, struct v8_builtins *builtins)
{
	char name[MAX_BUILTIN_NAME];

	for (size_t i = 0; i < count; i++) {
		struct v8_builtin builtin;
		uint32_t row[2];

		if (!read_name(image, metadata[i * METADATA_WORDS], name) ||
		    !read_constant(image, blob->table + i * blob->row_size, row, sizeof(row)) ||
		    row[0] % BUILTIN_ALIGNMENT || row[1] > MAX_BUILTIN_SIZE)
			return i >= MIN_BUILTINS;
		builtin = (struct v8_builtin){ blob->code + row[0] - image->node->bias, row[1] };
		if (asprintf(&builtin.name, "Builtins_%s", name) < 0)
			return false;
		if (!vec_push(&builtins->listed, builtin)) {
			free(builtin.name);
			return false;
		}
	}
	return true;
}

/* It holds pointers, so in a position-independent binary only the process has it whole. */
static bool list_from_section(const struct image *image, const char *section,
			      const struct blob *blob, struct v8_builtins *builtins)
{
	uint64_t start, size, *words;
	bool is_listed = false;

	if (!section_range(image, section, &start, &size) || size > MAX_SCANNED_SIZE)
		return false;
	words = malloc(size + 1);
	if (!words || (image->node->bias ? memory_read(image->memory, start, words, size)
					 : !read_constant(image, start, words, size))) {
		free(words);
		return false;
	}
	for (size_t i = 0; i < size / WORD; i++) {
		size_t count = count_elements(image, words + i, size / WORD - i);

		if (count >= MIN_BUILTINS && is_first_builtin(image, words[i])) {
			is_listed = add_builtins(image, blob, words + i, count, builtins);
			break;
		}
	}
	free(words);
	return is_listed;
}

bool embedded_blob_list(const struct module *node, struct memory *memory,
			struct v8_builtins *builtins)
{
	struct image image = { node, memory };
	struct blob blob;

	return section_range(&image, ".text", &image.text, &image.text_size) &&
	       section_range(&image, ".rodata", &image.rodata, &image.rodata_size) &&
	       find_blob(&image, &blob) &&
	       list_from_section(&image, node->bias ? ".data.rel.ro" : ".rodata", &blob, builtins);
}
