/* libelf reads the headers, once and by pread(). All else is read from the file when asked for. */
#include "sym/binary.h"

#include <errno.h>
#include <libelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "sym/symbol_table.h"

#define MAX_SECTIONS 4096
#define MAX_SEGMENTS 256
#define MAX_SECTION_NAMES_SIZE MIB

struct section {
	char name[40];
	uint64_t address, offset, size;
};

struct binary {
	LIST_ENTRY(binary) link;
	unsigned references;
	int fd, debug_fd;
	struct stat identity;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1];
	VEC(struct segment) segments;
	VEC(struct section) sections;
	struct symbol_table exported, all;
};

static LIST_HEAD(, binary) open_binaries;
static struct binary *vdso;

static const struct section *find_section(const struct binary *binary, const char *name)
{
	vec_for_each(section, &binary->sections)
		if (strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

static void read_build_id(struct binary *binary)
{
	const struct section *section = find_section(binary, ".note.gnu.build-id");
	struct {
		Elf64_Nhdr header;
		char owner[4];
		uint8_t id[MAX_BUILD_ID_SIZE];
	} note = { 0 };

	if (!section || section->size > sizeof(note) ||
	    file_read_at(binary->fd, &note, section->size, section->offset) ||
	    note.header.n_type != NT_GNU_BUILD_ID || note.header.n_descsz > sizeof(note.id))
		return;
	for (size_t i = 0; i < note.header.n_descsz; i++)
		snprintf(binary->build_id + 2 * i, 3, "%02x", note.id[i]);
}

static int read_segments(struct binary *binary, Elf *elf)
{
	const Elf64_Phdr *headers = elf64_getphdr(elf);
	size_t count;

	if (!headers || elf_getphdrnum(elf, &count))
		return 0;
	for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
		struct segment segment = { header->p_vaddr, header->p_offset, header->p_filesz,
					   header->p_flags & PF_X };

		if (header->p_type == PT_LOAD && !vec_push(&binary->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

static void locate_symbols(struct symbol_table *table, int fd, Elf *elf, const Elf64_Shdr *symbols)
{
	const Elf64_Shdr *names = elf64_getshdr(elf_getscn(elf, symbols->sh_link));

	if (!names || names->sh_type != SHT_STRTAB || names->sh_size > MAX_SYMBOL_NAMES_SIZE ||
	    symbols->sh_size / sizeof(Elf64_Sym) > MAX_SYMBOLS)
		return;
	*table = (struct symbol_table){
		.fd = fd,
		.count = symbols->sh_size / sizeof(Elf64_Sym),
		.symbols_offset = symbols->sh_offset,
		.names_size = names->sh_size,
		.names_offset = names->sh_offset,
		.is_complete = symbols->sh_type == SHT_SYMTAB,
	};
}

static int read_sections(struct binary *binary, Elf *elf, size_t names_index)
{
	const Elf64_Shdr *names = elf64_getshdr(elf_getscn(elf, names_index));

	if (!names || names->sh_size > MAX_SECTION_NAMES_SIZE || names->sh_flags & SHF_COMPRESSED)
		return 0;
	for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn)) {
		const Elf64_Shdr *header = elf64_getshdr(scn);
		const char *name = header ? elf_strptr(elf, names_index, header->sh_name) : NULL;
		struct section section;

		if (!name || header->sh_type == SHT_NOBITS || strlen(name) >= sizeof(section.name))
			continue;
		section =
			(struct section){ "", header->sh_addr, header->sh_offset, header->sh_size };
		memcpy(section.name, name, strlen(name));
		if (!vec_push(&binary->sections, section))
			return -ENOMEM;
		if (header->sh_type == SHT_DYNSYM)
			locate_symbols(&binary->exported, binary->fd, elf, header);
		else if (header->sh_type == SHT_SYMTAB)
			locate_symbols(&binary->all, binary->fd, elf, header);
	}
	return 0;
}

/* libelf allocates whatever the header asks for, so that is checked first. */
static bool is_acceptable(const Elf64_Ehdr *header)
{
	bool has_extended_count = !header->e_shnum && header->e_shoff;

	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
	       header->e_phnum <= MAX_SEGMENTS && header->e_shnum <= MAX_SECTIONS &&
	       !has_extended_count;
}

static int read_headers(struct binary *binary)
{
	Elf64_Ehdr header;
	Elf *elf;
	int err;

	if (file_read_at(binary->fd, &header, sizeof(header), 0) || !is_acceptable(&header))
		return -ENOEXEC;
	elf_version(EV_CURRENT);
	elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	if (!elf)
		return -ENOEXEC;
	err = read_segments(binary, elf) ?: read_sections(binary, elf, header.e_shstrndx);
	elf_end(elf);
	read_build_id(binary);
	return err;
}

static void free_contents(struct binary *binary)
{
	symbol_table_free(&binary->exported);
	symbol_table_free(&binary->all);
	vec_free(&binary->segments);
	vec_free(&binary->sections);
	file_close(&binary->debug_fd);
	file_close(&binary->fd);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct binary *find_open(const struct stat *identity)
{
	for (struct binary *each = LIST_FIRST(&open_binaries); each; each = LIST_NEXT(each, link))
		if (is_same_file(&each->identity, identity))
			return each;
	return NULL;
}

int binary_open(int fd, struct binary **binary)
{
	struct binary opened = { .references = 1, .fd = fd, .debug_fd = -1 };
	int err = fstat(fd, &opened.identity) ? -errno : 0;

	*binary = err ? NULL : find_open(&opened.identity);
	if (*binary) {
		binary_retain(*binary);
		close(fd);
		return 0;
	}
	err = err ?: read_headers(&opened);
	*binary = err ? NULL : malloc(sizeof(opened));
	if (!*binary) {
		free_contents(&opened);
		return err ?: -ENOMEM;
	}
	**binary = opened;
	LIST_INSERT_HEAD(&open_binaries, *binary, link);
	return 0;
}

int binary_open_vdso(struct binary **binary)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	ssize_t size;
	int fd, err;

	if (vdso) {
		*binary = binary_retain(vdso);
		return 0;
	}
	if (!image)
		return -ENOENT;
	size = image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr);
	fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (write(fd, image, size) != size) {
		close(fd);
		return -EIO;
	}
	err = binary_open(fd, binary);
	vdso = *binary;
	return err;
}

struct binary *binary_retain(struct binary *binary)
{
	binary->references++;
	return binary;
}

void binary_release(struct binary *binary)
{
	if (!binary || --binary->references)
		return;
	if (binary == vdso)
		vdso = NULL;
	LIST_REMOVE(binary, link);
	free_contents(binary);
	free(binary);
}

int binary_fd(const struct binary *binary)
{
	return binary->fd;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id;
}

const struct segment *binary_segments(const struct binary *binary, size_t *count)
{
	*count = binary->segments.count;
	return binary->segments.items;
}

bool binary_has_all_symbols(const struct binary *binary)
{
	return binary->all.count;
}

int binary_add_debug_file(struct binary *binary, int fd)
{
	struct binary debug = { .fd = fd, .debug_fd = -1 };
	int err = binary_has_all_symbols(binary) ? -EEXIST : read_headers(&debug);

	if (!err && (!binary->build_id[0] || strcmp(binary->build_id, debug.build_id) != 0))
		err = -ESTALE;
	if (!err && !debug.all.count)
		err = -ENOENT;
	if (!err) {
		binary->all = debug.all;
		binary->debug_fd = fd;
		debug.fd = -1;
	}
	free_contents(&debug);
	return err;
}

/* The full table repeats what is exported. */
static struct symbol_table *table_for(struct binary *binary, enum symbol_scope scope)
{
	return scope == SYMBOLS_ALL && binary->all.count ? &binary->all : &binary->exported;
}

int binary_for_each_symbol(struct binary *binary, enum symbol_scope scope,
			   int (*visit)(const struct symbol *symbol, void *context), void *context)
{
	return symbol_table_for_each(table_for(binary, scope), visit, context);
}

int binary_find_symbol(struct binary *binary, enum symbol_scope scope, const char *name,
		       struct symbol *symbol)
{
	int err = symbol_table_find(&binary->exported, name, symbol);

	if (err == -ENOENT && scope == SYMBOLS_ALL && binary->all.count)
		err = symbol_table_find(&binary->all, name, symbol);
	return err;
}

int binary_symbol_at(struct binary *binary, uint64_t address, struct symbol *symbol,
		     char name[MAX_SYMBOL_NAME_SIZE])
{
	return symbol_table_symbol_at(table_for(binary, SYMBOLS_ALL), address, symbol, name);
}

const char *binary_function_at(struct binary *binary, uint64_t address)
{
	return symbol_table_function_at(table_for(binary, SYMBOLS_ALL), address);
}

uint64_t binary_next_function(struct binary *binary, uint64_t address)
{
	return symbol_table_next_function(table_for(binary, SYMBOLS_ALL), address);
}

static const struct segment *segment_at(const struct binary *binary, uint64_t address)
{
	vec_for_each(segment, &binary->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

int binary_read(const struct binary *binary, uint64_t address, void *out, size_t size)
{
	const struct segment *segment = segment_at(binary, address);

	if (!segment || size > segment->size - (address - segment->address))
		return -EFAULT;
	return file_read_at(binary->fd, out, size, segment->offset + address - segment->address);
}

bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const struct segment *segment = segment_at(binary, address);

	if (segment)
		*offset = segment->offset + address - segment->address;
	return segment;
}

int binary_read_section(const struct binary *binary, const char *name, void **data, size_t *size,
			uint64_t *address)
{
	const struct section *section = find_section(binary, name);
	int err;

	if (!section)
		return -ENOENT;
	*size = section->size;
	if (address)
		*address = section->address;
	if (!data)
		return 0;
	if (section->size > MAX_SECTION_SIZE)
		return -EFBIG;
	*data = malloc(section->size + 1);
	err = *data ? file_read_at(binary->fd, *data, section->size, section->offset) : -ENOMEM;
	if (err) {
		free(*data);
		*data = NULL;
	}
	return err;
}
