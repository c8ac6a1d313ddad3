/*
 * Each exit has four entries in the code's relocation table, which is written backwards. An entry
 * is its mode over a tag, the distance from the last one's pc, and its data. The modes' numbers
 * change between versions, but these four are always consecutive, so they are found by that
 * pattern.
 */
#include "v8/deopt_exit.h"

#include <string.h>

#define WORD 8
#define LONG_ENTRY_TAG 3
#define NEXT_MODE (1 << 2)
#define SHORT_DISTANCE_BITS 6
#define MAX_EXIT_SIZE 16

#define REASONS                                                                                    \
	"_ZZN2v88internal24DeoptimizeReasonToStringENS0_16DeoptimizeReasonEE24kDeoptimizeReasonStrings"
#define REASON_TO_STRING "_ZN2v88internal24DeoptimizeReasonToStringENS0_16DeoptimizeReasonE"

struct __attribute__((packed)) exit_entries {
	struct __attribute__((packed)) wide_entry {
		uint8_t mode, distance;
		int32_t data;
	} script_offset, inlining;
	struct {
		uint8_t mode, distance, data;
	} reason;
	struct wide_entry id;
};

static bool is_exit(const struct exit_entries *entries)
{
	unsigned mode = entries->script_offset.mode;

	return mode % NEXT_MODE == LONG_ENTRY_TAG && entries->inlining.mode == mode + NEXT_MODE &&
	       entries->reason.mode == mode + 2 * NEXT_MODE &&
	       entries->id.mode == mode + 3 * NEXT_MODE && !entries->inlining.distance &&
	       !entries->reason.distance && !entries->id.distance;
}

/* The code offset that these entries lead to. The only mode above the exits' is a long jump. */
static uint64_t add_distances(const uint8_t *at, const uint8_t *end, unsigned first_exit_mode)
{
	uint64_t offset = 0, jump;

	while (at < end) {
		unsigned first = *at++;

		if (first % NEXT_MODE != LONG_ENTRY_TAG) {
			offset += first / NEXT_MODE;
		} else if (first < first_exit_mode) {
			offset += at < end ? *at++ : 0;
		} else if (v8_take_varint(&at, end, &jump)) {
			offset += jump << SHORT_DISTANCE_BITS;
		}
	}
	return offset;
}

/* Exits follow one another, with no other entries between. `offset` is the first one's, or 0. */
static void list_exits(struct v8_bytes table, uint32_t offset, v8_deopt_exits *exits)
{
	const struct exit_entries *next;

	for (size_t at = 0; at + sizeof(*next) <= table.size;
	     at += exits->count ? sizeof(*next) : 1) {
		next = (const void *)(table.data + at);
		if (!is_exit(next) || next->id.data != (int64_t)exits->count) {
			if (exits->count)
				return;
			continue;
		}
		if (exits->count)
			offset += next->script_offset.distance;
		else if (!offset)
			offset = add_distances(table.data, table.data + at,
					       next->script_offset.mode) +
				 next->script_offset.distance;
		if (!vec_push(exits, (struct v8_deopt_exit){
					     offset,
					     { next->script_offset.data, next->inlining.data },
					     next->reason.data }))
			return;
	}
}

void v8_deopt_exits_read(struct v8_heap *heap, const struct v8_code *code, uint64_t object,
			 v8_deopt_exits *exits)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_field(heap, object, layout->code.deopt_data);
	uint32_t first_exit = v8_smi(v8_array_at(heap, data, layout->deopt.exit_start));
	uint64_t relocations = layout->code.relocations
				       ? v8_word_at(heap, code->header + layout->code.relocations)
				       : v8_field(heap, object, WORD);
	struct v8_bytes table;

	if (!v8_read_byte_array(heap, relocations, &table))
		return;
	for (size_t i = 0; i < table.size / 2; i++) {
		uint8_t byte = table.data[i];

		table.data[i] = table.data[table.size - 1 - i];
		table.data[table.size - 1 - i] = byte;
	}
	list_exits(table, first_exit, exits);
	free(table.data);
}

const struct v8_deopt_exit *v8_deopt_exit_before(const v8_deopt_exits *exits, uint64_t offset)
{
	for (size_t i = exits->count; i--;)
		if (exits->items[i].offset < offset)
			return offset - exits->items[i].offset <= MAX_EXIT_SIZE ? &exits->items[i]
										: NULL;
	return NULL;
}

/* In a stripped x86-64 binary, the function that indexes the table starts by taking its address. */
static uint64_t table_from_code(struct binary *binary)
{
	struct symbol symbol;
	uint8_t code[16];
	const uint8_t *lea;
	int32_t distance;

	if (binary_find_symbol(binary, SYMBOLS_EXPORTED, REASON_TO_STRING, &symbol) ||
	    binary_read(binary, symbol.address, code, sizeof(code)))
		return 0;
	lea = memmem(code, sizeof(code) - sizeof(distance), "\x48\x8d\x05", 3);
	if (!lea)
		return 0;
	memcpy(&distance, lea + 3, sizeof(distance));
	return symbol.address + (lea + 3 + sizeof(distance) - code) + distance;
}

/* In the process, or 0. */
static uint64_t reason_address(const struct module *node, struct memory *memory, uint8_t reason)
{
	struct symbol table;
	uint64_t address;
	int32_t distance;

	/* Clang may make it a table of distances. */
	if (!binary_find_symbol(node->binary, SYMBOLS_ALL, REASONS ".rel", &table))
		return binary_read(node->binary, table.address + reason * sizeof(distance),
				   &distance, sizeof(distance))
			       ? 0
			       : node->bias + table.address + distance;
	if (binary_find_symbol(node->binary, SYMBOLS_ALL, REASONS, &table))
		table.address = table_from_code(node->binary);
	if (!table.address ||
	    memory_read(memory, node->bias + table.address + reason * WORD, &address, WORD))
		return 0;
	return address;
}

bool v8_deopt_reason_text(const struct module *node, struct memory *memory, uint8_t reason,
			  char text[MAX_DEOPT_REASON])
{
	uint64_t address = reason_address(node, memory, reason);

	return address &&
	       !binary_read(node->binary, address - node->bias, text, MAX_DEOPT_REASON) &&
	       text[0] && memchr(text, '\0', MAX_DEOPT_REASON);
}
