#include "files/excerpt.h"

#include <string.h>

#include "base/text.h"
#include "format/pprof/pprof.h"
#include "report/words.h"

struct cutter {
	struct recording *recording;
	const struct excerpt *excerpt;
	uint64_t pid;	     /* 0 for any */
	const char *service; /* of that process, or NULL */
};

static bool is_open(const char *wanted)
{
	return !wanted || !*wanted;
}

static bool admits(const char *wanted, const char *text)
{
	return is_open(wanted) || (text && strcmp(wanted, text) == 0);
}

/* Whether `wanted` is the method, a space and the path. Both are NULL where there is no request. */
static bool admits_route(const char *wanted, const char *method, const char *path)
{
	size_t length = method ? strlen(method) : 0;

	if (is_open(wanted) || !method || !path)
		return admits(wanted, EXCERPT_NO_ROUTE);
	return strncmp(wanted, method, length) == 0 && wanted[length] == ' ' &&
	       strcmp(wanted + length + 1, path) == 0;
}

static bool keeps_sample(const struct cutter *cutter, const struct sample_key *key)
{
	const struct recording *recording = cutter->recording;
	const struct excerpt *excerpt = cutter->excerpt;
	const char *route = recording_text(recording, key->route);

	return (!cutter->pid || key->pid == cutter->pid) &&
	       admits(excerpt->event, recording->profiles.items[key->profile].event) &&
	       admits(excerpt->thread, recording_text(recording, key->thread)) &&
	       admits(excerpt->route, *route ? route : EXCERPT_NO_ROUTE);
}

/* `new_ids` holds each sample's new index plus one, or 0 for one that is gone. */
static void cut_ticks(struct recording *recording, const uint32_t *new_ids)
{
	size_t kept = 0;

	vec_for_each(tick, &recording->ticks) {
		struct tick moved = *tick;

		moved.sample = new_ids[tick->sample] - 1;
		if (new_ids[tick->sample])
			recording->ticks.items[kept++] = moved;
	}
	recording->ticks.count = kept;
}

/* The chosen event becomes the only profile, and so the first, which is all that some files hold.
 */
static void cut_profiles(struct recording *recording, const char *event)
{
	int chosen = recording_find_profile(recording, event);

	if (chosen >= 0)
		recording->profiles.items[0] = recording->profiles.items[chosen];
	recording->profiles.count = chosen >= 0;
}

static int cut_samples(const struct cutter *cutter)
{
	struct recording *recording = cutter->recording;
	bool has_event = !is_open(cutter->excerpt->event);
	uint32_t *new_ids = calloc(recording->samples.count + 1, sizeof(*new_ids));
	struct table kept = TABLE_OF(struct sample, key);

	if (!new_ids)
		return -ENOMEM;
	table_for_each(const struct sample, sample, &recording->samples) {
		struct sample moved = *sample, *place;

		if (!keeps_sample(cutter, &sample->key))
			continue;
		if (has_event)
			moved.key.profile = 0;
		place = table_get(&kept, &moved.key);
		if (!place) {
			table_free(&kept);
			free(new_ids);
			return -ENOMEM;
		}
		*place = moved;
		new_ids[table_index(&recording->samples, sample)] = kept.count;
	}
	cut_ticks(recording, new_ids);
	free(new_ids);
	table_free(&recording->samples);
	recording->samples = kept;
	if (has_event)
		cut_profiles(recording, cutter->excerpt->event);
	return 0;
}

/* Only a stall has a thread's role and a route. Other events, such as exits, are a process's. */
static bool keeps_event(const struct cutter *cutter, const struct event *event)
{
	const struct stall *stall = event->stall;

	return (!cutter->pid || event->pid == cutter->pid) &&
	       (!stall || (admits(cutter->excerpt->thread, stall->thread) &&
			   admits_route(cutter->excerpt->route, stall->method, stall->route)));
}

static void cut_events(const struct cutter *cutter)
{
	struct recording *recording = cutter->recording;
	size_t kept = 0;

	vec_for_each(event, &recording->events) {
		if (keeps_event(cutter, event))
			recording->events.items[kept++] = *event;
		else
			event_free(event);
	}
	recording->events.count = kept;
}

static const char *label_named(const struct series_name *name, const char *label)
{
	for (size_t i = 0; metric_catalog[name->metric].labels[i]; i++)
		if (strcmp(metric_catalog[name->metric].labels[i], label) == 0)
			return name->labels[i];
	return NULL;
}

/* A series goes only where one of its own labels says that it is about something else. */
static bool keeps_series(const struct series_name *name, void *context)
{
	const struct cutter *cutter = context;
	const char *pid = label_named(name, "pid"), *thread = label_named(name, "thread");
	const char *method = label_named(name, "http_request_method");
	const char *path = label_named(name, "http_route");

	return admits(cutter->service, name->service) &&
	       (!pid || admits(cutter->excerpt->pid, pid)) &&
	       (!thread || admits(cutter->excerpt->thread, thread)) &&
	       (!path || admits_route(cutter->excerpt->route, method, path));
}

/* " for route GET /users/:id in process 4242", or "". */
static struct words choice_words(const struct excerpt *excerpt)
{
	bool has_route = !is_open(excerpt->route), has_thread = !is_open(excerpt->thread);
	bool has_pid = !is_open(excerpt->pid);

	return words_of("%s%s%s%s%s%s", has_route ? " for route " : "",
			has_route ? excerpt->route : "", has_thread ? " on thread " : "",
			has_thread ? excerpt->thread : "", has_pid ? " in process " : "",
			has_pid ? excerpt->pid : "");
}

/* What a file of `format` would lack so as to be empty, or "". */
static struct words missing_words(const struct recording *recording, const char *event,
				  const struct format *format)
{
	bool has_stacks = recording->samples.count, has_series = recording->metrics.series.count;

	if (format->holds == HOLDS_FIRST_PROFILE)
		has_stacks = recording_total_weight(recording, 0);
	if (format->holds == HOLDS_FIRST_PROFILE || format->write == pprof_write) {
		if (has_stacks)
			return (struct words){ "" };
		return is_open(event) ? words_of("stacks") : words_of("%s stacks", event);
	}
	if (format->holds == HOLDS_EVENTS)
		return words_of("%s", recording->events.count ? "" : "stalls or other events");
	return words_of("%s", has_stacks || has_series ? "" : "measurements");
}

int excerpt_cut(struct recording *recording, const struct excerpt *excerpt,
		const struct format *format, struct error *error)
{
	struct cutter cutter = { recording, excerpt };
	struct words choice = choice_words(excerpt), missing;
	const struct process *process;

	if (!is_open(excerpt->pid) && !text_to_u64(excerpt->pid, 1, INT32_MAX, &cutter.pid))
		return fail(error, -EINVAL, "pid must be the number of a process.");
	process = recording_find_process(recording, cutter.pid);
	cutter.service = process ? process->service : NULL;

	if ((*choice.text || !is_open(excerpt->event)) && cut_samples(&cutter))
		return fail_no_memory(error);
	if (*choice.text) {
		cut_events(&cutter);
		if (metrics_retain(&recording->metrics, keeps_series, &cutter) ||
		    recording_add_note(recording,
				       words_of("This is an excerpt%s.", choice.text).text))
			return fail_no_memory(error);
	}
	missing = missing_words(recording, excerpt->event, format);
	if (*missing.text)
		return fail(
			error, -ENODATA,
			"That time has no %s%s, so the file would be empty. Choose another time%s.",
			missing.text, choice.text, *choice.text ? ", or fewer filters" : "");
	return 0;
}
