/* Finding a script's source map. A URL is never fetched. */
#include "sym/source_map.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/url.h"
#include "sym/generated_text.h"
#include "sym/source_map_parse.h"
#include "sym/source_map_sharing.h"

/* How many of a script's innermost directories are looked for in the directory of maps. */
#define MAX_MATCHED_DIRECTORIES 12

struct file {
	char *text;
	struct file_version version; /* its hash is taken only when needed */
};

struct search {
	const struct target *target;
	const struct generated_script *script;
	bool has_read_script;
	struct file file; /* the script on disk, once needed */
	const char *text; /* in `file`, unless that is missing or is not what V8 runs */
	struct source_map **map;
	int failure; /* the first, which `error` describes; -ENOENT before it */
	struct error *error;
};

static bool is_running(const struct search *search, const char *text)
{
	return !search->script->length || generated_text_length(text) == search->script->length;
}

static int read_file(const struct target *owner, const char *path, struct file *file)
{
	int fd = target_open_file(owner, ACCESS_READABLE_FILE, path);
	struct stat status = { 0 };
	size_t size = 0;
	int err = fd < 0 ? fd : file_read_all(fd, MAX_SOURCE_MAP_SIZE, &file->text, &size);

	if (!err)
		fstat(fd, &status);
	file->version =
		(struct file_version){ status.st_ino, size,
				       status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec };
	file_close(&fd);
	return err;
}

static void read_script(struct search *search)
{
	struct file *file = &search->file;
	size_t size;

	if (search->has_read_script || *search->script->path != '/')
		return;
	search->has_read_script = true;
	if (read_file(search->target, search->script->path, file))
		return;
	size = file->version.size;
	/* Node keeps a byte order mark in some scripts, and takes it out of others. */
	if (is_running(search, file->text) ||
	    (!text_decode(&file->text, &size) && is_running(search, file->text)))
		search->text = file->text;
}

static bool refuse(struct search *search, int err, const char *where, const char *why)
{
	if (search->failure == -ENOENT)
		search->failure = fail(
			search->error, err,
			"%.200s keeps its generated names and lines. Its source map, %.200s, cannot be used: %s. Put the right one in a directory, and name that with --source-maps.",
			search->script->path, where, why);
	return false;
}

static struct source_map_origin origin_of(const struct search *search, const struct file *json,
					  const char *location)
{
	struct source_map_origin origin = { json->version, .location_hash = hash_bytes(
								   location, strlen(location)) };

	origin.map.content_hash = hash_bytes(json->text, json->version.size);
	if (search->text) {
		origin.script = search->file.version;
		origin.script.content_hash = hash_bytes(search->text, strlen(search->text));
	}
	if (!origin.map.inode && !origin.script.inode)
		origin.pid = search->target->id.pid;
	return origin;
}

static int parse_or_borrow(struct search *search, struct file *json, const char *location,
			   struct error *why)
{
	struct source_map_origin origin = origin_of(search, json, location);
	size_t size = json->version.size;
	int err;

	*search->map = source_map_borrow(&origin);
	if (*search->map)
		return 0;
	if (text_decode(&json->text, &size))
		return fail(why, -EINVAL, "it is not text");
	err = source_map_parse(json->text, size, location, search->text, search->map, why);
	if (err || !(err = source_map_share(*search->map, &origin)))
		return err;
	source_map_close(*search->map);
	*search->map = NULL;
	return err == -ENOMEM ? fail(why, err, "memory ran out")
			      : fail(why, err, "the maps in use would take over %lu MB, the limit",
				     MAX_SOURCE_MAP_MEMORY / MIB);
}

/* Frees `json`. */
static bool use_json(struct search *search, struct file json, const char *where,
		     const char *location)
{
	struct error why;
	int err;

	read_script(search);
	err = parse_or_borrow(search, &json, location, &why);
	free(json.text);
	return !err || refuse(search, err, where, why.message);
}

static bool try_inline(struct search *search, const char *url)
{
	const char *comma = strchr(url, ',');
	char *json = strdup(comma ? comma + 1 : "");
	size_t size;

	if (!json)
		return refuse(search, -ENOMEM, "inline", "memory ran out");
	url_decode(json, json);
	size = comma && memmem(url, comma - url, ";base64", strlen(";base64")) ? base64_decode(json)
									       : strlen(json);
	return use_json(search, (struct file){ json, { .size = size } }, "inline",
			search->script->path);
}

static bool read_map(struct search *search, const struct target *owner, const char *path,
		     struct file *json)
{
	int err = read_file(owner, path, json);
	char why[64];

	if (!err || err == -ENOENT || err == -ENOTDIR || err == -ENAMETOOLONG || err == -ESRCH)
		return !err;
	if (err == -EFBIG)
		snprintf(why, sizeof(why), "it is larger than %lu MB, the limit",
			 MAX_SOURCE_MAP_SIZE / MIB);
	else if (err == -EINVAL)
		text_copy(why, sizeof(why), "it is not a regular file");
	else
		text_copy(why, sizeof(why),
			  err == -EACCES ? "the process's user may not read it" : strerror(-err));
	return refuse(search, err, path, why);
}

static bool try_deployed(struct search *search, const char *path)
{
	struct file json = { 0 };

	if (*path != '/' || !read_map(search, search->target, path, &json))
		return false;
	read_script(search);
	if (search->text || !search->file.text)
		return use_json(search, json, path, path);
	/* The deployment that replaced the script will have replaced its map. */
	free(json.text);
	return refuse(search, -ESTALE, path, "the script has changed since the process loaded it");
}

static bool try_beside(struct search *search, const char *already_tried)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s.map", search->script->path) < PATH_MAX &&
	       strcmp(path, already_tried) != 0 && try_deployed(search, path);
}

/* The directory is the user's, so it is in nodeprof's own file system, read under the same rules.
 */
static bool try_in_directory(struct search *search, const char *directory, const char *name,
			     const char *extension)
{
	struct target self = { .id.pid = getpid() };
	struct proc_stat stat;
	char path[PATH_MAX];
	struct file json = { 0 };

	if (snprintf(path, sizeof(path), "%s/%s%s", directory, name, extension) >= PATH_MAX ||
	    proc_stat_read(self.id.pid, &stat))
		return false;
	self.id.start_ticks = stat.start_ticks;
	return read_map(search, &self, path, &json) &&
	       use_json(search, json, path, search->script->path);
}

/* For /srv/dist/a.js: DIRECTORY/srv/dist/a.js.map, DIRECTORY/dist/a.js.map, DIRECTORY/a.js.map. */
static bool try_directory(struct search *search, const char *directory, const char *url_path)
{
	char path[PATH_MAX];
	bool is_dependency = strstr(search->script->path, "/node_modules/");
	size_t slashes = 0;

	/* This leaves no ".." that could lead out of the directory. */
	if (*search->script->path != '/' ||
	    !source_map_resolve(path, sizeof(path), "", search->script->path))
		return false;
	for (const char *at = path; (at = strchr(at, '/')); at++)
		slashes++;
	for (const char *tail = path; (tail = strchr(tail, '/')); tail++) {
		/* A package's index.js is not the application's. */
		if (is_dependency && !strstr(tail, "/node_modules/"))
			return false;
		if (--slashes <= MAX_MATCHED_DIRECTORIES &&
		    try_in_directory(search, directory, tail + 1, ".map"))
			return true;
	}
	return text_ends_with(url_path, ".map") &&
	       try_in_directory(search, directory, text_basename(url_path), "");
}

/* Leaves `path` empty where the URL names no file. */
static void resolve_map_url(const struct generated_script *script, char path[PATH_MAX])
{
	const char *url = script->map_url;
	char name[PATH_MAX];

	*path = '\0';
	if (!url || !*url || text_starts_with(url, "data:") || strlen(url) >= PATH_MAX)
		return;
	text_copy(name, strcspn(url, "?#") + 1, url);
	if (!strstr(name, "://"))
		url_decode(name, name);
	if (!source_map_resolve(path, PATH_MAX, script->path, name))
		*path = '\0';
}

int source_map_open(const struct target *target, const struct generated_script *script,
		    const char *directory, struct source_map **map, struct error *error)
{
	struct search search = { target, script, .map = map, .failure = -ENOENT, .error = error };
	bool is_inline = script->map_url && text_starts_with(script->map_url, "data:");
	char url_path[PATH_MAX];
	bool found;

	*map = NULL;
	resolve_map_url(script, url_path);
	found = (is_inline && try_inline(&search, script->map_url)) ||
		try_deployed(&search, url_path) || try_beside(&search, url_path) ||
		(directory && try_directory(&search, directory, url_path));
	free(search.file.text);
	if (found)
		return 0;
	if (*url_path)
		refuse(&search, -ENODATA, url_path,
		       *url_path == '/' ? "it is missing" : "it is not a local file");
	return search.failure;
}
