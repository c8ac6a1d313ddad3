#include "events/memory/censuses.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

#define KEPT_VARIABLES 5
/* Beside the first, a variable is worth an event with this part of the first's growth. */
#define NOTABLE_PART 20
#define AFTER_FAILURE_TO_START (10 * SECOND)

static uint64_t limit_of(const struct heaps *heaps, const struct heap *heap)
{
	/* A process has more in its cgroup than its heap. */
	uint64_t in_cgroup = heaps->limit_bytes / 4 * 3;

	return in_cgroup && (!heap->usage.old_limit || in_cgroup < heap->usage.old_limit)
		       ? in_cgroup
		       : heap->usage.old_limit;
}

void censuses_consider(struct censuses *censuses, struct tracee *tracee, const struct heaps *heaps,
		       const struct heap *heap, uint64_t now)
{
	const struct session_options *options = &tracee->session->options;
	const struct mapping *node = &symbolizer_node_module(tracee->symbolizer)->mapping;
	struct census_order order = { tracee->pid, tracee->target->id.start_ticks,
				      heap->meter.isolate.address, node->start, node->end };
	int fd;

	if (!options->start_census || censuses->pid || now < censuses->next_at ||
	    heap->settles_at ||
	    !thresholds_are_passed(&heap->thresholds, limit_of(heaps, heap), now))
		return;
	censuses->digest = malloc(sizeof(*censuses->digest));
	fd = censuses->digest ? options->start_census(&order) : -ENOMEM;
	if (fd < 0) {
		log_debug("no census of %u: %s", tracee->pid, strerror(-fd));
		free(censuses->digest);
		/* The last one's process may not be quite gone. */
		censuses->next_at = fd == -EBUSY ? now : now + AFTER_FAILURE_TO_START;
		if (fd != -EBUSY)
			tracee_count_drops(tracee, "census_failed", 1);
		return;
	}
	fcntl(fd, F_SETFL, O_NONBLOCK);
	*censuses = (struct censuses){ tracee->pid,
				       heap->tid,
				       fd,
				       censuses->digest,
				       .major_collections = heap->usage.epoch.major_collections,
				       .started_at = now };
}

void censuses_abandon(struct censuses *censuses, const struct tracee *tracee)
{
	if (censuses->pid != tracee->pid)
		return;
	close(censuses->fd);
	free(censuses->digest);
	*censuses = (struct censuses){};
}

static uint32_t list_fields(const struct censuses *censuses, const struct heap *heap,
			    const struct suspect *suspect, struct field *fields)
{
	const struct digest_row *row = suspect->row;
	uint32_t count = 0;

	fields[count++] = TEXT_FIELD(CENSUS_THREAD, heap->thread);
	fields[count++] = INTEGER_FIELD(CENSUS_HEAP_BYTES, censuses->digest->used_bytes);
	fields[count++] = INTEGER_FIELD(CENSUS_BUFFER_BYTES, censuses->digest->external_bytes);
	fields[count++] = TEXT_FIELD(CENSUS_CLASS, row->class_name);
	fields[count++] = INTEGER_FIELD(CENSUS_OBJECTS, row->count);
	fields[count++] = INTEGER_FIELD(CENSUS_BYTES, row->bytes);
	if (*row->held_by)
		fields[count++] = TEXT_FIELD(CENSUS_HELD_BY, row->held_by);
	if (suspect->has_growth) {
		fields[count++] = INTEGER_FIELD(CENSUS_OBJECTS_GROWTH, suspect->count_growth);
		fields[count++] =
			DURATION_FIELD(CENSUS_GROWTH_TIME, censuses->started_at - heap->census_at);
	}
	return count;
}

static void remember(struct last_census *last, struct tracee *tracee, const struct event *event)
{
	event_free(&last->event);
	strings_free(&last->texts);
	strings_init(&last->texts);
	if (event_copy(&last->event, event, &last->texts)) {
		last->event = (struct event){};
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
	}
}

static void add_events(const struct censuses *censuses, struct tracee *tracee,
		       const struct heap *heap, struct last_census *last, uint64_t now)
{
	const struct census_digest *digest = censuses->digest, *before = heap->census;
	struct suspect suspects[MAX_DIGEST_ROWS];
	struct field fields[MAX_EVENT_FIELDS];
	struct event event = {
		.name = CENSUS_EVENT,
		.time = session_unix_time(tracee->session, censuses->started_at),
		.duration_ns = now - censuses->started_at,
		.pid = tracee->pid,
		.tid = heap->tid,
		.fields = fields,
	};
	uint32_t count = census_digest_suspects(
		digest, before && before->is_marked == digest->is_marked ? before : NULL, suspects);

	for (uint32_t i = 0; i < MIN(count, KEPT_VARIABLES); i++) {
		if (i && suspects[i].root_growth <= MAX(suspects->root_growth, 0) / NOTABLE_PART)
			break;
		event.field_count = list_fields(censuses, heap, &suspects[i], fields);
		/* A walk names nobody, so it does not replace a census that did. */
		if (!i &&
		    (digest->is_marked || !event_field(&last->event, CENSUS_HELD_BY, FIELD_TEXT)))
			remember(last, tracee, &event);
		fields[event.field_count++] = INTEGER_FIELD(CENSUS_RANK, i + 1);
		tracee_add_event(tracee, &event);
	}
}

static void accept_digest(struct censuses *censuses, struct tracee *tracee, struct heap *heap,
			  struct last_census *last, uint64_t now)
{
	struct census_digest *digest = censuses->digest;

	census_digest_check(digest);
	add_events(censuses, tracee, heap, last, now);
	thresholds_note_census(&heap->thresholds,
			       digest->is_marked ? digest->used_bytes + digest->external_bytes : 0,
			       now);
	/* It is as good as a major collection, unless one of those has come since. */
	if (digest->is_marked &&
	    heap->usage.epoch.major_collections == censuses->major_collections) {
		heap->live = digest->used_bytes;
		heap->live_external = digest->external_bytes;
		heap->has_news = true;
	}
	free(heap->census);
	heap->census = digest;
	heap->census_at = censuses->started_at;
	censuses->digest = NULL;
}

void censuses_poll(struct censuses *censuses, struct tracee *tracee, struct heaps *heaps,
		   struct last_census *last, uint64_t now)
{
	uint64_t took = now - censuses->started_at;
	struct heap *heap;
	ssize_t size;

	if (censuses->pid != tracee->pid)
		return;
	do {
		size = read(censuses->fd, (char *)censuses->digest + censuses->received,
			    sizeof(*censuses->digest) - censuses->received);
		censuses->received += MAX(size, 0);
	} while (size > 0);
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;

	heap = heaps_find(heaps, censuses->tid);
	if (heap && censuses->received == sizeof(*censuses->digest)) {
		accept_digest(censuses, tracee, heap, last, now);
	} else if (heap && !target_has_exited(tracee->target)) {
		tracee_count_drops(tracee, "census_failed", 1);
		thresholds_note_census(&heap->thresholds, 0, now);
	}
	censuses_abandon(censuses, tracee);
	/* So that censuses are under way for half of the time at most. */
	censuses->next_at = now + took;
}
