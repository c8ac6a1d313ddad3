#include "report/sites.h"

#include <errno.h>
#include <string.h>

#include "model/wait_cause.h"
#include "report/summary.h"

struct site_sum {
	struct site_key {
		const char *marker; /* interned */
		uint32_t function, line;
	} key;
	struct site site;
	uint64_t heaviest;
};

static bool is_wanted(const struct recording *recording, const struct site_query *query,
		      const struct sample_key *key)
{
	const struct process *process = recording_find_process(recording, key->pid);

	return (!query->route ||
		strcmp(recording_text(recording, key->route), query->route) == 0) &&
	       (!query->service || (process && strcmp(process->service, query->service) == 0));
}

static struct site site_of(const struct stacks *stacks, const struct sample *sample)
{
	uint32_t stack = sample->key.stack;

	if (stack == STACK_EMPTY || stacks_frame(stacks, stack).kind != FRAME_MARKER)
		return (struct site){ "", stack, sample->weight };
	return (struct site){ stacks_frame(stacks, stack).name, stacks_node(stacks, stack)->caller,
			      sample->weight };
}

static bool add_site(struct table *sums, const struct stacks *stacks, struct site site,
		     bool joins_markers)
{
	uint32_t place = innermost_application_frame(stacks, site.stack) ?: site.stack;
	struct site_key key = { joins_markers ? NULL : site.marker };
	struct site_sum *sum;

	if (strcmp(site.marker, WAITED_FOR_NOTHING) == 0)
		return true;
	if (place != STACK_EMPTY) {
		const struct location *location =
			stacks_location(stacks, stacks_node(stacks, place)->location);

		key.function = location->function + 1;
		key.line = location->line;
	}
	sum = table_get(sums, &key);
	if (!sum)
		return false;
	sum->site.weight += site.weight;
	if (site.weight > sum->heaviest) {
		sum->heaviest = site.weight;
		sum->site.marker = site.marker;
		sum->site.stack = site.stack;
	}
	return true;
}

/* Equal weights are ordered by what a saved recording keeps too. */
static int compare_sites(const void *left, const void *right, void *stacks)
{
	const struct site *a = left, *b = right;

	return COMPARE(b->weight, a->weight)
		       ?: strcmp(a->marker, b->marker)
			       ?: strcmp(place_words(stacks, a->stack).text,
					 place_words(stacks, b->stack).text);
}

int summarize_sites(const struct recording *recording, const struct site_query *query,
		    site_list *sites)
{
	struct table marked = TABLE_OF(struct site_sum, key), joined = marked;
	int profile = recording_find_profile(recording, query->event);
	const struct stacks *stacks = &recording->stacks;
	bool ok = true;

	*sites = (site_list){};
	table_for_each(const struct sample, sample, &recording->samples)
		if ((int)sample->key.profile == profile && sample->weight &&
		    is_wanted(recording, query, &sample->key))
			ok &= add_site(&marked, stacks, site_of(stacks, sample), false);
	table_for_each(const struct site_sum, sum, &marked)
		ok &= add_site(&joined, stacks, sum->site, query->joins_markers);
	table_for_each(const struct site_sum, sum, &joined)
		ok = ok && vec_push(sites, sum->site);
	if (sites->count)
		qsort_r(sites->items, sites->count, sizeof(*sites->items), compare_sites,
			(void *)stacks);
	table_free(&marked);
	table_free(&joined);
	return ok ? 0 : -ENOMEM;
}

struct words error_site_words(const struct stacks *stacks, const struct site *site)
{
	bool is_unknown = !*site->marker || strcmp(site->marker, "_OTHER") == 0;
	struct words class = safe_words(is_unknown ? "an error" : site->marker);

	if (site->stack == STACK_EMPTY || stacks_frame(stacks, site->stack).kind != FRAME_JS)
		return class;
	return words_of("%s at %s", class.text, place_words(stacks, site->stack).text);
}

static const char *cause_of_wait(const char *marker)
{
	static const struct {
		const char *marker, *words;
	} causes[] = {
		{ WAITED_FOR_REQUEST, ", for another request" },
		{ WAITED_FOR_SOCKET, ", for a socket" },
		{ WAITED_FOR_TIMER, ", for a timer" },
		{ WAITED_FOR_IMMEDIATE, ", for its turn in the event loop" },
		{ WAITED_FOR_FILE, ", for a file" },
		{ WAITED_FOR_DNS, ", for DNS" },
		{ WAITED_FOR_POOL, ", for the thread pool" },
		{ WAITED_FOR_MESSAGE, ", for another thread's message" },
		{ WAITED_FOR_CHILD, ", for a child process" },
	};

	array_for_each(cause, causes)
		if (strcmp(marker, cause->marker) == 0)
			return cause->words;
	return "";
}

static struct words stack_frame_words(const struct stacks *stacks, uint32_t stack)
{
	struct frame frame = stacks_frame(stacks, stack);

	return frame_words(&frame);
}

struct words wait_site_words(const struct stacks *stacks, const struct site *site)
{
	uint32_t line = innermost_application_frame(stacks, site->stack) ?: site->stack, caller;

	if (line == STACK_EMPTY)
		return words_of("in a .then() chain%s", cause_of_wait(site->marker));
	caller = innermost_application_frame(stacks, stacks_node(stacks, line)->caller);
	return words_of(
		"at %s%s%s%s", stack_frame_words(stacks, line).text, caller ? ", called from " : "",
		caller ? stack_frame_words(stacks, caller).text : "", cause_of_wait(site->marker));
}
