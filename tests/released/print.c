/*
 * Prints, as lines of JSON, the two kinds of stored data that no command writes back out:
 *   released_print settings FILE     the keys and values of a configuration
 *   released_print points STATE_DIR  what each series of a history did in each second
 */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json_writer.h"
#include "service/config.h"
#include "service/history/query.h"

static int print_setting(void *context, const char *key, const char *value, struct error *error)
{
	struct json_writer json = { .out = context };

	(void)error;
	json_begin_object(&json, NULL);
	json_write_string(&json, "key", key);
	json_write_string(&json, "value", value);
	json_end_object(&json);
	putchar('\n');
	return 0;
}

static int print_settings(const char *path, struct error *error)
{
	struct strings texts;
	struct config_parser parser = { path, &texts, print_setting, stdout };
	size_t size;
	char *text;
	int err = file_read_path(path, MAX_CONFIG_BYTES, &text, &size);

	if (err)
		return fail(error, err, "cannot read %s", path);
	strings_init(&texts);
	err = config_parse(&parser, text, size, error);
	strings_free(&texts);
	free(text);
	return err;
}

static void print_point(const struct metrics *metrics, const struct point *point)
{
	struct series_name name =
		metrics_name(metrics, table_at(&metrics->series, point->key.series));
	const struct metric *metric = &metric_catalog[name.metric];
	struct json_writer json = { .out = stdout };

	json_begin_object(&json, NULL);
	json_write_string(&json, "name", metric->name);
	json_write_string(&json, "service", name.service);
	for (size_t i = 0; metric->labels[i]; i++)
		json_write_string(&json, metric->labels[i], name.labels[i]);
	json_write_seconds(&json, "time", point->key.time);
	json_write_double(&json, "value", point->is_reading ? point->last : point->value);
	if (metric->type == METRIC_HISTOGRAM) {
		json_write_uint(&json, "bound_ns", histogram_bounds()[point->key.bucket]);
		json_write_uint(&json, "count", point->count);
		json_write_uint(&json, "max_ns", point->max_ns);
	}
	json_end_object(&json);
	putchar('\n');
}

static int print_points(const char *state_directory, struct error *error)
{
	struct recording *recording;
	int err = history_read(state_directory, &(struct history_query){ 0 }, &recording, error);

	if (err)
		return err;
	table_for_each(const struct point, point, &recording->metrics.timeline.points)
		print_point(&recording->metrics, point);
	recording_free(recording);
	return 0;
}

int main(int argc, char **argv)
{
	struct error error = { "usage: released_print settings FILE | points STATE_DIR" };

	if (argc == 3 &&
	    !(strcmp(argv[1], "points") == 0 ? print_points : print_settings)(argv[2], &error))
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", error.message);
	return EXIT_FAILURE;
}
