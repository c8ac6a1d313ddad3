#include "events/unwind/tables.h"

#include <errno.h>

#include "base/vec.h"
#include "sym/unwind/table.h"

/* The kernel refills a map's free elements in the background, and a burst can outrun it. */
#define UPDATE_TRIES 100

struct shared_table {
	struct binary *binary;
	uint32_t id, users;
	uint32_t uploaded_chunks;
	int build_result;
	VEC(struct unwind_chunk) chunks; /* until they are uploaded */
};

int unwind_map_update(const struct bpf_map *map, const void *key, const void *value)
{
	int err = -ENOMEM;

	for (int i = 0; i < UPDATE_TRIES && err == -ENOMEM; i++)
		err = bpf_map__update_elem(map, key, bpf_map__key_size(map), value,
					   bpf_map__value_size(map), BPF_ANY);
	return err;
}

void unwind_tables_init(struct unwind_tables *tables)
{
	tables->by_binary = TABLE_OF(struct shared_table, binary);
}

static int keep_chunk(const struct unwind_chunk *chunk, void *context)
{
	struct shared_table *table = context;

	if (table->chunks.count == MAX_UNWIND_CHUNKS)
		return -E2BIG;
	return vec_push(&table->chunks, *chunk) ? 0 : -ENOMEM;
}

static struct shared_table *find_or_build(struct unwind_tables *tables, struct binary *binary)
{
	struct shared_table *table = table_get(&tables->by_binary, &binary);

	if (table && !table->id) {
		table->id = ++tables->last_id;
		table->build_result = unwind_table_build(binary_retain(binary), keep_chunk, table);
	}
	return table;
}

void unwind_tables_prepare(struct unwind_tables *tables, struct binary *binary)
{
	find_or_build(tables, binary);
}

static void delete_chunks(struct shared_table *table, const struct bpf_map *chunks)
{
	while (chunks && table->uploaded_chunks) {
		struct unwind_chunk_key key = { table->id, --table->uploaded_chunks };

		bpf_map__delete_elem(chunks, &key, sizeof(key), 0);
	}
}

static int upload(struct shared_table *table, const struct bpf_map *chunks)
{
	int err = table->build_result;

	for (uint32_t i = 0; i < table->chunks.count && !err; i++) {
		err = unwind_map_update(chunks, &(struct unwind_chunk_key){ table->id, i },
					&table->chunks.items[i]);
		table->uploaded_chunks += !err;
	}
	vec_free(&table->chunks);
	/* The last row of a part would seem to hold for all that follows. */
	if (err)
		delete_chunks(table, chunks);
	return err;
}

int unwind_tables_use(struct unwind_tables *tables, const struct bpf_map *chunks,
		      struct binary *binary, int *failure)
{
	struct shared_table *table = find_or_build(tables, binary);

	if (!table)
		return -ENOMEM;
	*failure = table->users++ ? 0 : upload(table, chunks);
	return 0;
}

void unwind_tables_release(struct unwind_tables *tables, const struct binary *binary)
{
	((struct shared_table *)table_find(&tables->by_binary, &binary))->users--;
}

void unwind_tables_drop_unused(struct unwind_tables *tables, const struct bpf_map *chunks)
{
	for (uint32_t i = tables->by_binary.count; i-- > 0;) {
		struct shared_table *table = table_at(&tables->by_binary, i);

		if (table->users)
			continue;
		delete_chunks(table, chunks);
		vec_free(&table->chunks);
		binary_release(table->binary);
		table_remove(&tables->by_binary, table);
	}
	if (!tables->by_binary.count)
		table_free(&tables->by_binary);
}

uint32_t unwind_tables_id(const struct unwind_tables *tables, const struct binary *binary)
{
	const struct shared_table *table = table_find(&tables->by_binary, &binary);

	return table ? table->id : 0;
}
