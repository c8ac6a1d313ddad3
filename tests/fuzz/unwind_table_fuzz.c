/* The input as an .eh_frame section, and as machine code, for both processors. */
#include <assert.h>

#include "base/macros.h"
#include "sym/unwind/eh_frame.h"
#include "sym/unwind/infer.h"

#define SECTION_ADDRESS 0x100000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The binary searches in BPF rely on this order, and on rows and rules keeping apart. */
static int check_chunk(const struct unwind_chunk *chunk, void *context)
{
	uint64_t *next_address = context;

	for (uint32_t i = 0; i < chunk->row_count; i++) {
		uint64_t address = chunk->start + (chunk->rows[i] >> UNWIND_RULE_BITS);

		assert(address >= *next_address);
		assert((const void *)&unwind_chunk_rule(chunk, chunk->rows[i]) >=
		       (const void *)&chunk->rows[chunk->row_count]);
		*next_address = address + 1;
	}
	return 0;
}

static void read_as_eh_frame(const struct machine *machine, const uint8_t *data, size_t size)
{
	uint64_t next_address = 0;
	struct rows rows = { .sink = check_chunk, .context = &next_address };
	struct cfi_function function;
	struct eh_frame section;

	assert(eh_frame_open(&section, (void *)data, size, SECTION_ADDRESS) == 0);
	for (size_t i = 0; i < section.functions.count; i++)
		if (eh_frame_function(&section, i, &function))
			cfi_add_rows(machine, &function, &rows);
	rows_finish(&rows);
	eh_frame_close(&section);
}

static uint64_t next_function(void *context, uint64_t address)
{
	(void)context;
	return (address + 250) / 251 * 251;
}

static void read_as_code(const struct machine *machine, const uint8_t *data, size_t size)
{
	uint64_t next_address = 0;
	struct rows rows = { .sink = check_chunk, .context = &next_address };
	uint8_t *bytes = calloc(size + INSTRUCTION_LOOKAHEAD, 1);
	struct bare_code code = { bytes, SECTION_ADDRESS, size, next_function, NULL, size % 2 };

	assert(bytes);
	memcpy(bytes, data, size);
	assert(infer_rows(machine, &code, &rows) == 0);
	rows_finish(&rows);
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct machine *const machines[] = { &machine_x86, &machine_arm64 };

	array_for_each(machine, machines) {
		read_as_eh_frame(*machine, data, size);
		read_as_code(*machine, data, size);
	}
	return 0;
}
