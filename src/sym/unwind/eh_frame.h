/* The functions that an .eh_frame section describes. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "sym/unwind/cfi.h"

struct eh_frame {
	Elf_Data data; /* borrowed */
	uint64_t address;
	VEC(uint64_t) functions; /* start << 32 | the offset of its entry, sorted */
	/* Of the last function read: most share one. */
	Dwarf_Off common_offset;
	struct cfi_function common;
	uint8_t pointer_encoding;
	bool has_augmentation;
};

/* A malformed entry is left out. */
int eh_frame_open(struct eh_frame *section, void *bytes, size_t size, uint64_t address);
void eh_frame_close(struct eh_frame *section);

/* `index` is into `functions`. */
bool eh_frame_function(struct eh_frame *section, size_t index, struct cfi_function *function);
