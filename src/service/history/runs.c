#include "service/history/runs.h"

#include "base/file.h"

static int add_runs(struct runs *runs, unsigned store)
{
	const file_list *files = &runs->stores[store].files;
	const struct history_file *before = NULL;

	for_each_outermost(file, files)
	{
		struct run *run;

		if ((!before || !file_follows(file, before)) &&
		    !vec_push(&runs->list, (struct run){ store, file, .span = file->span }))
			return -ENOMEM;
		run = &runs->list.items[runs->list.count - 1];
		run->span = span_around(run->span, file->span);
		run->end = file_after(files, file);
		run->is_latest = run->end == files->items + files->count;
		before = file;
	}
	return 0;
}

/* Drops the newest files, as far as they hold anything of `unwritten`. */
static void drop_written_since(file_list *files, const struct recording *unwritten)
{
	uint64_t start = unwritten->start - unwritten->start % MILLISECOND;
	uint64_t first_dropped = UINT64_MAX;
	size_t kept = 0;

	for (size_t i = files->count; i-- > 0;) {
		const struct history_file *file = &files->items[i];

		if (file->level != LEVEL_SEGMENT)
			continue;
		/* One that starts later than now is from before the clock was set back. */
		if (is_version_1(file) || file->span.start < start ||
		    file->span.start > clock_unix())
			break;
		first_dropped = file->first;
	}
	vec_for_each(file, files)
		if (file->last < first_dropped)
			files->items[kept++] = *file;
	files->count = kept;
}

static int add_unwritten(struct runs *runs, unsigned store, const struct recording *unwritten)
{
	struct span span = { unwritten->start, unwritten->end };
	struct run *last = runs->list.count ? &runs->list.items[runs->list.count - 1] : NULL;

	if (runs->list.count && last->store == store) {
		last->is_latest =
			!is_version_1(last->files) && spans_touch(last->end[-1].span, span);
		if (last->is_latest) {
			last->unwritten = unwritten;
			last->span = span_around(last->span, span);
			return 0;
		}
	}
	return vec_push(&runs->list, (struct run){ store, .unwritten = unwritten, span, true })
		       ? 0
		       : -ENOMEM;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct run *)a)->span.start, ((const struct run *)b)->span.start);
}

int runs_find(struct runs *runs, int history_fd, unsigned own, const struct recording *unwritten)
{
	int err = 0;

	*runs = (struct runs){ 0 };
	for (unsigned number = 0; number <= MAX_STORES; number++) {
		struct listed_store *store = &runs->stores[number];
		bool is_own = unwritten && number == own;

		store->fd =
			err || !number || history_fd < 0 ? -ENOENT : store_open(history_fd, number);
		if (store->fd >= 0)
			err = store_list(store->fd, &store->files);
		else if (store->fd != -ENOENT)
			err = store->fd;
		/* Such as a copy that root made. `report` fails instead, since sudo is its remedy.
		 */
		if (err == -EACCES && own && number != own) {
			runs->closed_store = number;
			store->files.count = 0;
			err = 0;
		}
		if (is_own)
			drop_written_since(&store->files, unwritten);
		err = err ?: add_runs(runs, number);
		if (is_own)
			err = err ?: add_unwritten(runs, number, unwritten);
	}
	vec_sort(&runs->list, compare_starts);
	return err;
}

void runs_free(struct runs *runs)
{
	array_for_each(store, runs->stores) {
		file_close(&store->fd);
		vec_free(&store->files);
	}
	vec_free(&runs->list);
}
