#include "sym/unwind/eh_frame.h"

#include <dwarf.h>
#include <errno.h>

#include "sym/address_sort.h"

/* A CIE is read again for many functions, so a long one would make the work quadratic. */
#define MAX_COMMON_SIZE 256
#define NO_ENTRY ((Dwarf_Off)-1)

static int next_entry(struct eh_frame *section, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	static const unsigned char identity[EI_NIDENT] = {
		[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB
	};

	*next = offset;
	return dwarf_next_cfi(identity, &section->data, true, offset, next, entry);
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_fixed(cursor, 4);
	case DW_EH_PE_udata4:
		return cursor_fixed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static bool read_augmentation(struct eh_frame *section, const Dwarf_CIE *cie)
{
	struct cursor data;

	section->pointer_encoding = DW_EH_PE_absptr;
	section->has_augmentation = cie->augmentation[0] == 'z';
	if (!section->has_augmentation)
		return !cie->augmentation[0];
	data = (struct cursor){ cie->augmentation_data, cie->initial_instructions };
	if (!data.at || data.at > data.end)
		return false;
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			section->pointer_encoding = cursor_byte(&data);
		else if (*letter == 'P')
			read_encoded(&data, cursor_byte(&data));
		else if (*letter == 'L')
			cursor_byte(&data);
		else if (*letter == 'S')
			section->common.is_signal_frame = true;
	}
	return !data.failed;
}

static bool is_short_entry(const struct eh_frame *section, Dwarf_Off offset)
{
	const uint8_t *bytes = section->data.d_buf;
	struct cursor cursor = { bytes, bytes + section->data.d_size };

	cursor_take(&cursor, offset);
	return cursor_fixed(&cursor, 4) <= MAX_COMMON_SIZE && !cursor.failed;
}

static bool read_common(struct eh_frame *section, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (offset == section->common_offset && offset != NO_ENTRY)
		return true;
	section->common_offset = NO_ENTRY;
	if (!is_short_entry(section, offset) || next_entry(section, offset, &next, &entry) ||
	    !dwarf_cfi_cie_p(&entry) ||
	    entry.cie.initial_instructions > entry.cie.initial_instructions_end)
		return false;
	section->common = (struct cfi_function){
		.code_alignment = entry.cie.code_alignment_factor,
		.data_alignment = entry.cie.data_alignment_factor,
		.return_register = entry.cie.return_address_register,
		.initial_instructions = { entry.cie.initial_instructions,
					  entry.cie.initial_instructions_end },
	};
	if (!read_augmentation(section, &entry.cie))
		return false;
	section->common_offset = offset;
	return true;
}

static bool read_function(struct eh_frame *section, const Dwarf_CFI_Entry *entry,
			  struct cfi_function *function)
{
	struct cursor cursor = { entry->fde.start, entry->fde.end };
	uint8_t base;

	if (dwarf_cfi_cie_p(entry) || cursor.at > cursor.end ||
	    !read_common(section, entry->fde.CIE_pointer))
		return false;
	base = section->pointer_encoding & 0xf0;
	*function = section->common;
	function->start = read_encoded(&cursor, section->pointer_encoding);
	if (base == DW_EH_PE_pcrel)
		function->start +=
			section->address + (entry->fde.start - (uint8_t *)section->data.d_buf);
	function->end = function->start + read_encoded(&cursor, section->pointer_encoding);
	if (section->has_augmentation)
		cursor_take(&cursor, cursor_unsigned(&cursor));
	function->instructions = cursor;
	return !cursor.failed && (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr) &&
	       function->start < function->end && function->end < UINT32_MAX;
}

int eh_frame_open(struct eh_frame *section, void *bytes, size_t size, uint64_t address)
{
	struct cfi_function function;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	*section = (struct eh_frame){ .data = { .d_buf = bytes, .d_size = size },
				      .address = address,
				      .common_offset = NO_ENTRY };
	for (Dwarf_Off offset = 0; offset < size; offset = next) {
		if (next_entry(section, offset, &next, &entry) == 0 &&
		    read_function(section, &entry, &function) &&
		    !vec_push(&section->functions, function.start << 32 | offset))
			return -ENOMEM;
		if (next <= offset)
			break;
	}
	return address_sort(section->functions.items, section->functions.count);
}

void eh_frame_close(struct eh_frame *section)
{
	vec_free(&section->functions);
}

bool eh_frame_function(struct eh_frame *section, size_t index, struct cfi_function *function)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	return next_entry(section, (uint32_t)section->functions.items[index], &next, &entry) == 0 &&
	       read_function(section, &entry, function);
}
