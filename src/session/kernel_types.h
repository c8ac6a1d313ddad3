/*
 * The few kernel types that nodeprof's programs use, as a BTF file of their own.
 *
 * To relocate an object, libbpf parses the kernel's five megabytes of BTF and searches all of it
 * once for each type. That was most of the time to attach. Given this file it has little to search.
 * Type ids in it are not the kernel's, so no program may use bpf_core_type_id_kernel().
 */
#pragma once

#include <bpf/libbpf.h>

/* Writes to `fd` the running kernel's version of every named type in `objects`. */
int kernel_types_write(int fd, struct bpf_object *const *objects, size_t count);
