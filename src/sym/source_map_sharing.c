#include "sym/source_map_sharing.h"

#include <errno.h>

#include "base/macros.h"

struct shared_map {
	struct source_map_origin origin;
	struct source_map *map;
};

static struct table shared = { .key_size = sizeof(struct source_map_origin),
			       .entry_size = sizeof(struct shared_map) };
static size_t shared_bytes;

struct source_map *source_map_borrow(const struct source_map_origin *origin)
{
	const struct shared_map *entry = table_find(&shared, origin);

	if (!entry)
		return NULL;
	entry->map->users++;
	return entry->map;
}

int source_map_share(struct source_map *map, const struct source_map_origin *origin)
{
	struct shared_map *entry;

	if (shared_bytes + source_map_size(map) > MAX_SOURCE_MAP_MEMORY)
		return -ENOBUFS;
	entry = table_get(&shared, origin);
	if (!entry)
		return -ENOMEM;
	entry->map = map;
	map->origin = *origin;
	map->users = 1;
	shared_bytes += source_map_size(map);
	return 0;
}

void source_map_close(struct source_map *map)
{
	if (map && map->users) {
		if (--map->users)
			return;
		table_remove(&shared, table_find(&shared, &map->origin));
		shared_bytes -= source_map_size(map);
	}
	source_map_free(map);
}
