/* The binaries that one process has loaded, and where. */
#pragma once

#include "model/frame.h"
#include "sym/binary.h"
#include "target/target.h"

struct module {
	struct binary *binary;
	struct mapping mapping; /* its main executable one */
	uint64_t bias;		/* an address in the process, less the same one in the binary */
	bool is_unloaded;
};

/* Where code from a file lies. A module can have several: V8 maps its builtins a second time. */
struct code_range {
	uint64_t start, end;
	uint64_t bias;		     /* without a module, the start less the offset in the file */
	const struct module *module; /* NULL where the file could not be read as ELF */
	const char *path;
};

/* Code in any further file shows as [FILE+0xOFFSET]. */
#define MAX_MODULES 1024

struct modules;

int modules_open(struct target *target, struct modules **modules);
void modules_close(struct modules *modules);

/* Reads the target's mappings again. Returns how many modules are new. */
int modules_refresh(struct modules *modules);

/* The list only grows, and a module stays where it is until modules_close(). */
size_t modules_count(const struct modules *modules);
const struct module *modules_get(const struct modules *modules, size_t index);

/* By address, as of the last refresh. */
const struct code_range *modules_ranges(const struct modules *modules, size_t *count);
const struct code_range *modules_range_at(const struct modules *modules, uint64_t address);
/* Changes whenever the ranges do. */
uint64_t modules_generation(const struct modules *modules);

/* The first loaded module that defines `name`, or NULL. */
const struct module *modules_find_symbol(struct modules *modules, enum symbol_scope scope,
					 const char *name, struct symbol *symbol);

/*
 * Names native code, as FRAME_NATIVE or as an unnamed [FILE+0xOFFSET]. False where no file is
 * mapped at `address`. The frame's texts hold until the next call.
 */
bool modules_name_address(struct modules *modules, uint64_t address, struct frame *frame);
