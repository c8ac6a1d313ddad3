#include <sys/mman.h>
#include <unistd.h>

#include "sym/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("perf-map", 0);
	struct perf_map *map;
	struct frame frame;

	if (perf_map_from_fd(fd, &map))
		return 0;
	/* In two parts, as a file that is being written. */
	for (size_t done = 0, part = size / 2 + 1; done < size; done += part) {
		if (pwrite(fd, data + done, MIN(part, size - done), done) < 0)
			break;
		perf_map_catch_up(map, NULL);
		for (uint64_t address = 0; address < 0x100; address += 8)
			perf_map_find(map, address, UINT64_MAX, &frame);
	}
	perf_map_close(map);
	return 0;
}
