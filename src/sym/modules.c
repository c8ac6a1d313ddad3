#include "sym/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id"
#define VDSO_PATH "[vdso]"

struct modules {
	struct target *target;
	VEC(struct module *) all;
	VEC(struct code_range) ranges;
	uint64_t generation;
	int shortage; /* fails the opening; a file mapped later is tried again at each refresh */
	char unnamed[NAME_MAX + 32];
};

static bool is_vdso(const struct mapping *mapping)
{
	return !mapping->inode && strcmp(mapping->path, VDSO_PATH) == 0;
}

static bool is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device && is_vdso(a) == is_vdso(b);
}

/* The executable segment that a mapping shows, and the bias at which it does. */
static const struct segment *segment_of(const struct binary *binary, const struct mapping *mapping,
					uint64_t *bias)
{
	uint64_t end_offset = mapping->offset + (mapping->end - mapping->start);
	size_t count;
	const struct segment *segments = binary_segments(binary, &count);

	for (size_t i = 0; i < count; i++) {
		const struct segment *segment = &segments[i];

		if (!segment->is_executable || segment->offset >= end_offset ||
		    segment->offset + segment->size <= mapping->offset)
			continue;
		*bias = mapping->start - mapping->offset + segment->offset - segment->address;
		return segment;
	}
	return NULL;
}

/*
 * Finds where the loader put the file. A mapping that holds the start of a segment is the loader's;
 * another may be a copy, such as that of V8's builtins.
 */
static bool place(struct module *module, const struct mappings *mappings,
		  const struct mapping *file)
{
	uint64_t best = 0, bias;

	vec_for_each(mapping, &mappings->all) {
		const struct segment *segment;
		uint64_t score = mapping->end - mapping->start;

		if (!is_same_file(mapping, file) ||
		    !(segment = segment_of(module->binary, mapping, &bias)))
			continue;
		if (mapping->offset <= segment->offset)
			score |= 1ULL << 63;
		if (score > best) {
			best = score;
			module->mapping = *mapping;
			module->bias = bias;
		}
	}
	return best;
}

/* In the target's root, then in nodeprof's: a container seldom ships with debug files. */
static void find_debug_file(const struct target *target, struct binary *binary)
{
	const char *id = binary_build_id(binary);
	char path[sizeof(DEBUG_DIRECTORY) + 2UL * MAX_BUILD_ID_SIZE + 16];
	int fd;

	if (binary_has_all_symbols(binary) || strlen(id) < 4)
		return;
	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/%.2s/%s.debug", id, id + 2);
	fd = target_open_file(target, ACCESS_READABLE_FILE, path);
	if (fd >= 0 && binary_add_debug_file(binary, fd) == 0)
		return;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd >= 0)
		binary_add_debug_file(binary, fd);
}

static int open_binary(const struct target *target, const struct mapping *mapping,
		       struct binary **binary)
{
	int fd;

	if (is_vdso(mapping))
		return binary_open_vdso(binary);
	fd = target_open_mapped(target, mapping);
	return fd < 0 ? fd : binary_open(fd, binary);
}

static void free_module(struct module *module)
{
	if (module)
		binary_release(module->binary);
	free(module);
}

static struct module *add_module(struct modules *modules, const struct mapping *mapping)
{
	struct module *module = calloc(1, sizeof(*module));
	int err = !module ? -ENOMEM : modules->all.count >= MAX_MODULES ? -E2BIG : 0;

	err = err ?: open_binary(modules->target, mapping, &module->binary);
	if (!err && !place(module, &modules->target->mappings, mapping))
		err = -ENOEXEC;
	if (!err && !vec_push(&modules->all, module))
		err = -ENOMEM;
	if (err) {
		if (is_shortage(err))
			modules->shortage = err;
		log_debug("cannot read symbols from %s: %s", mapping->path, strerror(-err));
		free_module(module);
		return NULL;
	}
	find_debug_file(modules->target, module->binary);
	return module;
}

static bool is_still_mapped(const struct module *module, const struct mappings *mappings)
{
	const struct mapping *then = &module->mapping;
	const struct mapping *now = mappings_find(mappings, then->start);

	return now && is_same_file(now, then) &&
	       now->start - now->offset == then->start - then->offset;
}

static const struct module *module_for(struct modules *modules, const struct mapping *mapping)
{
	vec_for_each(module, &modules->all)
		if (!(*module)->is_unloaded && is_same_file(&(*module)->mapping, mapping))
			return *module;
	return add_module(modules, mapping);
}

/* With --use-largepages, Node replaces its code with an anonymous copy at the same addresses. */
static const struct module *module_under(const struct modules *modules,
					 const struct mapping *mapping)
{
	uint64_t offset;

	vec_for_each(module, &modules->all)
		if (!(*module)->is_unloaded &&
		    binary_address_to_offset((*module)->binary, mapping->start - (*module)->bias,
					     &offset))
			return *module;
	return NULL;
}

static bool range_of(struct modules *modules, const struct mapping *mapping,
		     struct code_range *range)
{
	*range = (struct code_range){ mapping->start, mapping->end,
				      mapping->start - mapping->offset, NULL, mapping->path };
	if (mapping->inode || is_vdso(mapping)) {
		range->module = module_for(modules, mapping);
		if (range->module && !segment_of(range->module->binary, mapping, &range->bias))
			range->module = NULL;
		return true;
	}
	range->module = module_under(modules, mapping);
	if (range->module) {
		range->bias = range->module->bias;
		range->path = range->module->mapping.path;
	}
	return range->module;
}

int modules_refresh(struct modules *modules)
{
	const struct mappings *mappings = &modules->target->mappings;
	size_t known = modules->all.count, count = 0;
	int err = target_read_mappings(modules->target);
	struct code_range range;

	if (err)
		return err;
	if (!vec_reserve(&modules->ranges, mappings->all.count))
		return -ENOMEM;
	vec_for_each(module, &modules->all)
		(*module)->is_unloaded = !is_still_mapped(*module, mappings);
	vec_for_each(mapping, &mappings->all) {
		if (!range_of(modules, mapping, &range))
			continue;
		if (count >= modules->ranges.count ||
		    memcmp(&range, &modules->ranges.items[count], sizeof(range)) != 0)
			modules->generation++;
		modules->ranges.items[count++] = range;
	}
	modules->generation += count != modules->ranges.count;
	modules->ranges.count = count;
	return modules->all.count - known;
}

int modules_open(struct target *target, struct modules **modules)
{
	int err;

	*modules = calloc(1, sizeof(**modules));
	if (!*modules)
		return -ENOMEM;
	(*modules)->target = target;
	err = modules_refresh(*modules);
	if (err >= 0)
		err = (*modules)->shortage;
	if (!err)
		return 0;
	modules_close(*modules);
	*modules = NULL;
	return err;
}

void modules_close(struct modules *modules)
{
	if (!modules)
		return;
	vec_for_each(module, &modules->all)
		free_module(*module);
	vec_free(&modules->all);
	vec_free(&modules->ranges);
	free(modules);
}

size_t modules_count(const struct modules *modules)
{
	return modules->all.count;
}

const struct module *modules_get(const struct modules *modules, size_t index)
{
	return modules->all.items[index];
}

const struct code_range *modules_ranges(const struct modules *modules, size_t *count)
{
	*count = modules->ranges.count;
	return modules->ranges.items;
}

uint64_t modules_generation(const struct modules *modules)
{
	return modules->generation;
}

static int compare_to_range(const void *key, const void *item)
{
	const struct code_range *range = item;
	const uint64_t *address = key;

	return *address < range->start ? -1 : *address >= range->end;
}

const struct code_range *modules_range_at(const struct modules *modules, uint64_t address)
{
	if (!modules->ranges.count)
		return NULL;
	return bsearch(&address, modules->ranges.items, modules->ranges.count,
		       sizeof(struct code_range), compare_to_range);
}

const struct module *modules_find_symbol(struct modules *modules, enum symbol_scope scope,
					 const char *name, struct symbol *symbol)
{
	vec_for_each(module, &modules->all)
		if (!(*module)->is_unloaded &&
		    binary_find_symbol((*module)->binary, scope, name, symbol) == 0)
			return *module;
	return NULL;
}

bool modules_name_address(struct modules *modules, uint64_t address, struct frame *frame)
{
	const struct code_range *range = modules_range_at(modules, address);
	uint64_t offset;

	if (!range)
		return false;
	offset = address - range->bias;
	*frame = (struct frame){ .kind = FRAME_NATIVE, .file = range->path };
	if (range->module) {
		frame->name = binary_function_at(range->module->binary, offset);
		if (frame->name)
			return true;
		binary_address_to_offset(range->module->binary, offset, &offset);
	}
	snprintf(modules->unnamed, sizeof(modules->unnamed), "[%.*s+0x%" PRIx64 "]", NAME_MAX,
		 strcmp(range->path, VDSO_PATH) == 0 ? "vdso" : text_basename(range->path), offset);
	frame->kind = FRAME_UNNAMED;
	frame->name = modules->unnamed;
	return true;
}
