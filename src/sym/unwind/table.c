#include "sym/unwind/table.h"

#include <errno.h>

#include "base/macros.h"
#include "sym/unwind/eh_frame.h"
#include "sym/unwind/infer.h"

/* A shorter gap between two functions is there to align the second. */
#define MIN_GAP 16

struct builder {
	struct binary *binary;
	uint64_t code_start, code_end;
	uint64_t covered; /* rows have been added up to here */
	size_t inferred_bytes;
	struct rows rows;
};

/* By sections, because some linkers put constants in the executable segment too. */
static void find_code(struct builder *builder)
{
	static const char *const names[] = { ".plt", ".text" };

	builder->code_start = UINT32_MAX;
	array_for_each(name, names) {
		uint64_t address;
		size_t size;

		if (binary_read_section(builder->binary, *name, NULL, &size, &address) ||
		    address > UINT32_MAX || size > UINT32_MAX)
			continue;
		builder->code_start = MIN(builder->code_start, address);
		builder->code_end = MAX(builder->code_end, address + size);
	}
}

static uint64_t next_function(void *binary, uint64_t address)
{
	return binary_next_function(binary, address);
}

static int infer(struct builder *builder, uint64_t start, size_t size)
{
	uint8_t *bytes = calloc(size + INSTRUCTION_LOOKAHEAD, 1);
	struct bare_code code = {
		bytes,	       start,		size,
		next_function, builder->binary, binary_has_all_symbols(builder->binary)
	};
	int err = bytes ? binary_read(builder->binary, start, bytes, size) : -ENOMEM;

	builder->inferred_bytes += size;
	err = err ?: infer_rows(THIS_MACHINE, &code, &builder->rows);
	free(bytes);
	return err;
}

/* Describes what lies between the last function of .eh_frame and `address`. */
static int cover_up_to(struct builder *builder, uint64_t address)
{
	uint64_t start = MAX(builder->covered, builder->code_start);
	uint64_t end = MIN(address, builder->code_end);
	int err = 0;

	if (address < builder->covered + MIN_GAP)
		return 0;
	if (start < end && end - start <= MAX_INFERRED_BYTES - builder->inferred_bytes) {
		err = infer(builder, start, end - start);
		builder->covered = err ? builder->covered : end;
	}
	if (builder->covered < address)
		rows_add(&builder->rows, builder->covered, (struct unwind_rule){ 0 });
	return err == -ENOMEM ? err : 0;
}

static int add_functions(struct builder *builder, struct eh_frame *section)
{
	struct cfi_function function;
	int err = 0;

	for (size_t i = 0; i < section->functions.count && !err && !builder->rows.err; i++) {
		if (!eh_frame_function(section, i, &function))
			continue;
		err = cover_up_to(builder, function.start);
		cfi_add_rows(THIS_MACHINE, &function, &builder->rows);
		builder->covered = MAX(builder->covered, function.end);
	}
	return err ?: cover_up_to(builder, UINT32_MAX);
}

int unwind_table_build(struct binary *binary, chunk_sink sink, void *context)
{
	struct builder builder = { .binary = binary, .rows = { .sink = sink, .context = context } };
	struct eh_frame section;
	uint64_t address = 0;
	void *bytes = NULL;
	size_t size;
	int err = binary_read_section(binary, ".eh_frame", &bytes, &size, &address);

	if (err && err != -ENOENT)
		return err;
	find_code(&builder);
	err = eh_frame_open(&section, bytes, bytes ? size : 0, address);
	err = err ?: add_functions(&builder, &section);
	eh_frame_close(&section);
	free(bytes);
	return err ?: rows_finish(&builder.rows);
}
