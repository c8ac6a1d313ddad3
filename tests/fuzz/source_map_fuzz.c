/* The input is a map, and after a form feed the script that it is for. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "sym/source_map_parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_everywhere(struct source_map *map)
{
	for (uint32_t line = 0; line < 4; line++) {
		for (uint32_t column = 0; column < 64; column++) {
			struct frame frame = { .name = "a", .file = "a.js" };

			source_map_apply(map, (struct source_position){ line, column },
					 (struct source_position){ line, 2 * column }, &frame);
			if (strlen(frame.name) + strlen(frame.file) > 2 * PATH_MAX)
				abort();
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *script = strndup((const char *)data, size), *json = strsep(&script, "\f");
	struct source_map *map;

	if (source_map_parse(json, strlen(json), "/srv/dist/a.js.map", script, &map, NULL) == 0) {
		free(json);
		look_everywhere(map);
		source_map_free(map);
	} else {
		free(json);
	}
	return 0;
}
