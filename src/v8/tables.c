#include "v8/tables.h"

#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define TRANSLATION_OPERANDS                                                                       \
	"_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts"

/* Returns its size, or 0. */
static size_t read_table(struct binary *binary, const char *name, void *out, size_t limit)
{
	struct symbol symbol;

	if (binary_find_symbol(binary, SYMBOLS_ALL, name, &symbol) || symbol.size > limit ||
	    binary_read(binary, symbol.address, out, symbol.size))
		return 0;
	return symbol.size;
}

void v8_tables_read(struct binary *binary, struct v8_tables *tables)
{
	int32_t operands[V8_MAX_OPCODES];

	tables->bytecode_count = read_table(binary, BYTECODE_SIZES, tables->bytecode_sizes,
					    sizeof(tables->bytecode_sizes)) /
				 V8_OPERAND_SCALES;
	tables->translation_count =
		read_table(binary, TRANSLATION_OPERANDS, operands, sizeof(operands)) /
		sizeof(*operands);
	for (uint32_t i = 0; i < tables->translation_count; i++)
		tables->translation_operands[i] = operands[i];
}
