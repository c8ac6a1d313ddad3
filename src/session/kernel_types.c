#include "session/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/strings.h"

struct extraction {
	struct btf *kernel, *small;
	uint32_t *new_ids; /* by the kernel's id; 0 until it is copied */
};

static bool can_be_relocated(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

static int collect_names(struct strings *names, const struct btf *btf)
{
	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);
		/* libbpf ignores a ___flavor. */
		const char *flavor = name[0] ? strstr(name + 1, "___") : NULL;

		if (can_be_relocated(type) &&
		    strings_intern_n(names, name, flavor ? (size_t)(flavor - name) : SIZE_MAX) ==
			    STRING_FAILED)
			return -ENOMEM;
	}
	return 0;
}

/* Where the `index`th of the types that `type` is made of is kept, or NULL. */
static uint32_t *part_of(const struct btf_type *constant, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)constant;

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type))
		return index == 0   ? &btf_array(type)->type
		       : index == 1 ? &btf_array(type)->index_type
				    : NULL;
	return index == 0 && (btf_is_typedef(type) || btf_is_mod(type) || btf_is_ptr(type))
		       ? &type->type
		       : NULL;
}

/* Returns its new id. Pointers become void *: a relocation never follows one. */
static int copy_type(struct extraction *extraction, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(extraction->kernel, id);
	const uint32_t *part;
	int copy;

	if (!id || extraction->new_ids[id])
		return extraction->new_ids[id];
	copy = btf__add_type(extraction->small, extraction->kernel, type);
	if (copy < 0)
		return copy;
	extraction->new_ids[id] = copy;

	for (uint32_t index = 0; (part = part_of(type, index)); index++) {
		int part_copy = btf_is_ptr(type) ? 0 : copy_type(extraction, *part);

		if (part_copy < 0)
			return part_copy;
		/* Looked up anew: adding a type moves the others. */
		*part_of(btf__type_by_id(extraction->small, copy), index) = part_copy;
	}
	return copy;
}

static int extract(struct extraction *extraction, const struct strings *names, int fd)
{
	const void *bytes;
	uint32_t size;

	for (uint32_t id = 1; id < btf__type_cnt(extraction->kernel); id++) {
		const struct btf_type *type = btf__type_by_id(extraction->kernel, id);
		const char *name = btf__name_by_offset(extraction->kernel, type->name_off);
		/* libbpf learns the size of a pointer from "long". */
		bool is_wanted = btf_is_int(type) || (can_be_relocated(type) &&
						      strings_find(names, name) != STRING_FAILED);

		if (is_wanted && copy_type(extraction, id) < 0)
			return -ENOMEM;
	}
	bytes = btf__raw_data(extraction->small, &size);
	return bytes && write(fd, bytes, size) == size ? 0 : -ENOMEM;
}

int kernel_types_write(int fd, struct bpf_object *const *objects, size_t count)
{
	struct extraction extraction = { btf__load_vmlinux_btf() };
	struct strings names;
	int err = 0;

	if (!extraction.kernel)
		return -errno;
	strings_init(&names);
	for (size_t i = 0; i < count && !err; i++)
		err = collect_names(&names, bpf_object__btf(objects[i]));
	extraction.small = btf__new_empty();
	extraction.new_ids = calloc(btf__type_cnt(extraction.kernel), sizeof(*extraction.new_ids));
	if (!err)
		err = extraction.small && extraction.new_ids ? extract(&extraction, &names, fd)
							     : -ENOMEM;

	strings_free(&names);
	free(extraction.new_ids);
	btf__free(extraction.small);
	btf__free(extraction.kernel);
	return err;
}
