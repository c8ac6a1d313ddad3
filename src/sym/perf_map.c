#include "sym/perf_map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "sym/perf_map_line.h"
#include "target/command_line.h"

#define READ_SIZE (64 * KIB)
/* File times and a process's start time both come from coarse clocks. */
#define CLOCK_SLACK (20 * MILLISECOND)

/* The name stays in the file until it is asked for: few ever are. */
struct code {
	uint64_t start, end;
	uint64_t line_offset;
	uint64_t certain_from; /* before this, older code may have been here */
	char *name;
};

struct perf_map {
	int fd;
	void *entries; /* a tsearch() tree; no two overlap */
	size_t entry_count, malformed_lines;
	uint64_t offset; /* of the first byte not yet read */
	bool in_long_line;
	char frame_text[MAX_PERF_MAP_LINE];
};

static int compare_ranges(const void *left, const void *right)
{
	const struct code *a = left, *b = right;

	return a->end <= b->start ? -1 : b->end <= a->start;
}

static void free_entry(void *entry)
{
	free(((struct code *)entry)->name);
	free(entry);
}

static struct code *find_overlap(struct perf_map *map, uint64_t start, uint64_t end)
{
	struct code **found = tfind(&(struct code){ start, end }, &map->entries, compare_ranges);

	return found ? *found : NULL;
}

static int add_entry(struct perf_map *map, const struct perf_map_line *line, uint64_t written_by)
{
	struct code entry = { line->start, line->start + line->size, map->offset }, *old, *copy;

	/* Code that is overlapped, even in part, has been freed. */
	while ((old = find_overlap(map, entry.start, entry.end))) {
		tdelete(old, &map->entries, compare_ranges);
		free_entry(old);
		map->entry_count--;
		entry.certain_from = written_by;
	}
	if (map->entry_count == MAX_PERF_MAP_ENTRIES)
		return -E2BIG;
	copy = malloc(sizeof(*copy));
	if (copy)
		*copy = entry;
	if (!copy || !tsearch(copy, &map->entries, compare_ranges)) {
		free(copy);
		return -ENOMEM;
	}
	map->entry_count++;
	return 0;
}

static int add_line(struct perf_map *map, const char *text, uint64_t written_by)
{
	struct perf_map_line line;

	if (map->in_long_line || !text[strspn(text, " \t\r")])
		return 0;
	if (perf_map_line_parse(text, &line))
		return line.size ? add_entry(map, &line, written_by) : 0;
	map->malformed_lines++;
	return 0;
}

/* A last line without its newline is still being written, and is left for later. */
static int add_lines(struct perf_map *map, char *text, size_t size, uint64_t written_by)
{
	char *end = text + size, *newline;
	int err = 0;

	/* The edges of a hole read as zeroes. */
	for (; text < end && !*text; text++)
		map->offset++;
	for (; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
		*newline = '\0';
		err = add_line(map, text, written_by) ?: err;
		map->in_long_line = false;
		map->offset += newline + 1 - text;
	}
	if (end - text == READ_SIZE) {
		end[-1] = '\0';
		err = add_line(map, text, written_by);
		map->in_long_line = true;
		map->offset += READ_SIZE;
	}
	return err;
}

static uint64_t age_of(const struct stat *status)
{
	uint64_t modified = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec,
		 now = clock_unix();

	return now > modified ? now - modified : 0;
}

static void forget_all(struct perf_map *map)
{
	tdestroy(map->entries, free_entry);
	*map = (struct perf_map){ .fd = map->fd };
}

static int read_up_to(struct perf_map *map, uint64_t end, uint64_t written_by)
{
	char text[READ_SIZE];
	uint64_t before;
	int err = 0;

	do {
		size_t size = MIN(end - map->offset, sizeof(text));
		off_t data = lseek(map->fd, map->offset, SEEK_DATA);

		/* Truncated under its writer, as by logrotate, the file starts with a hole. */
		if (data < 0 && errno == ENXIO)
			break;
		before = map->offset;
		if (data > (off_t)map->offset)
			map->offset = MIN((uint64_t)data, end);
		else if (!file_read_at(map->fd, text, size, map->offset))
			err = add_lines(map, text, size, written_by) ?: err;
	} while (map->offset != before && map->offset < end);
	return err;
}

int perf_map_catch_up(struct perf_map *map, struct error *error)
{
	bool was_clean = !map->malformed_lines;
	uint64_t now, age;
	struct stat status;
	int err;

	if (fstat(map->fd, &status) || (uint64_t)status.st_size == map->offset)
		return 0;
	if ((uint64_t)status.st_size < map->offset)
		forget_all(map);
	now = clock_monotonic();
	age = MIN(age_of(&status), now);
	err = read_up_to(map, status.st_size, age > CLOCK_SLACK ? now - age + CLOCK_SLACK : now);

	if (err == -E2BIG)
		return fail(
			error, err,
			"the perf map holds more than the limit of %d functions, so newer ones stay unnamed. Try --symbols heap.",
			MAX_PERF_MAP_ENTRIES);
	if (err)
		return fail_no_memory(error);
	if (was_clean && map->malformed_lines)
		return fail(
			error, -EINVAL,
			"the perf map has lines that are not 'START SIZE NAME'; they are skipped. If names are missing, try --symbols heap.");
	return 0;
}

static char *read_name(const struct perf_map *map, const struct code *entry)
{
	char text[MAX_PERF_MAP_LINE];
	ssize_t size = pread(map->fd, text, sizeof(text) - 1, entry->line_offset);
	struct perf_map_line line;

	text[MAX(size, 0)] = '\0';
	text[strcspn(text, "\r\n")] = '\0';
	/* The file may have been rewritten since. */
	return perf_map_line_parse(text, &line) && line.start == entry->start ? strdup(line.name)
									      : NULL;
}

bool perf_map_find(struct perf_map *map, uint64_t address, uint64_t when, struct frame *frame)
{
	struct code *entry = address < UINT64_MAX ? find_overlap(map, address, address + 1) : NULL;

	if (!entry || when < entry->certain_from)
		return false;
	if (!entry->name)
		entry->name = read_name(map, entry);
	if (entry->name)
		code_name_parse(entry->name, frame, map->frame_text);
	return entry->name;
}

int perf_map_from_fd(int fd, struct perf_map **map)
{
	*map = calloc(1, sizeof(**map));
	if (!*map) {
		close(fd);
		return -ENOMEM;
	}
	(*map)->fd = fd;
	return 0;
}

void perf_map_close(struct perf_map *map)
{
	if (!map)
		return;
	forget_all(map);
	close(map->fd);
	free(map);
}

static void find_path(const struct target *target, char path[PATH_MAX])
{
	struct command_line line;
	const char *directory = NULL;

	if (!command_line_read(target, &line))
		directory = command_line_option(&line, "--perf-basic-prof-path");
	snprintf(path, PATH_MAX, "%s/perf-%d.map", directory ?: "/tmp", target->status.own_pid);
	command_line_free(&line);
}

static const char *refusal(int err)
{
	switch (err) {
	case -ENOENT:
		return "does not exist";
	case -ELOOP:
		return "is reached through a symbolic link, so it is not trusted";
	case -EMLINK:
		return "has a second hard link, so it is not trusted";
	case -EINVAL:
		return "is not a regular file";
	case -EPERM:
		return "belongs to another user than the process, so it is not trusted";
	case -ESTALE:
		return "is stale: it is older than the process, and left from an earlier one with its PID";
	default:
		return "cannot be opened";
	}
}

int perf_map_open(const struct target *target, struct perf_map **map, struct error *error)
{
	char path[PATH_MAX];
	struct stat status;
	int fd;

	find_path(target, path);
	fd = target_open_file(target, ACCESS_OWNED_FILE, path);
	if (fd >= 0 && !fstat(fd, &status) &&
	    age_of(&status) > proc_age_ns(target->id.start_ticks) + CLOCK_SLACK) {
		close(fd);
		fd = -ESTALE;
	}
	if (fd < 0)
		return fail(
			error, fd,
			"the perf map %s %s. Node writes one when started with --perf-basic-prof --interpreted-frames-native-stack.",
			path, refusal(fd));
	return perf_map_from_fd(fd, map) ? fail_no_memory(error) : 0;
}
