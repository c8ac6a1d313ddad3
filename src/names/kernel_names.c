#include "names/kernel_names.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/text.h"
#include "core.h"

/* Starting afresh now and then also forgets modules and BPF programs that have been unloaded. */
#define MAX_CACHED_ADDRESSES 20000

struct named_address {
	uint64_t address;
	uint32_t name; /* 0 where it has none */
};

void kernel_names_init(struct kernel_names *names)
{
	*names = (struct kernel_names){ -1, TABLE_OF(struct named_address, address) };
	strings_init(&names->names);
}

void kernel_names_free(struct kernel_names *names)
{
	table_free(&names->addresses);
	strings_free(&names->names);
}

static uint32_t ask_kernel(struct kernel_names *names, uint64_t address)
{
	struct kernel_name_query query = { address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &query, .ctx_size_in = sizeof(query));

	if (bpf_prog_test_run_opts(names->program_fd, &run) || text_starts_with(query.name, "0x"))
		return 0;
	/* Neither the module, nor that it is a compiler's clone such as foo.isra.0, matters here.
	 */
	return strings_intern_n(&names->names, query.name, strcspn(query.name, " ."));
}

const char *kernel_names_find(struct kernel_names *names, uint64_t address)
{
	struct named_address *known = table_find(&names->addresses, &address);

	if (!known) {
		if (names->addresses.count == MAX_CACHED_ADDRESSES)
			kernel_names_free(names);
		known = table_get(&names->addresses, &address);
		if (!known)
			return NULL;
		known->name = ask_kernel(names, address);
	}
	return known->name && known->name != STRING_FAILED
		       ? strings_text(&names->names, known->name)
		       : NULL;
}
