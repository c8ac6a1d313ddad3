#include "events/stall/blame.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* Of one stall. Further ones are in its profile, but cannot become the dominant one. */
#define MAX_SITES 4096

/* The collector moves a callback's `this`, so one callback can look like two or three. */
#define LEAST_RUNS 4

/* A line at which time was spent. Code is known by hashes, as in common_caller.h. */
struct site {
	struct site_key {
		uint64_t function; /* the application's innermost, else the innermost of any kind */
		uint64_t position; /* its line, and what that was calling */
		uint64_t route;
	} key;
	uint64_t stack; /* the latest seen there */
	uint64_t ns;
};

struct stack_facts {
	struct site_key site;
	uint64_t callback;	    /* the application's outermost function; 0 where unknown */
	uint64_t receiver;	    /* its `this`, which is a timer's own object; likewise */
	uint32_t js_frames_outside; /* real frames, further out than the callback's */
	bool is_callback_inlined;
	bool is_truncated, has_js;
	bool is_under_loop, is_in_module, is_in_require, has_unnamed;
};

static void note_frame(struct stack_facts *facts, const struct frame *frame)
{
	bool is_js = frame->kind == FRAME_JS && !frame->awaiting;

	facts->has_js |= is_js;
	facts->is_truncated |= frame->kind == FRAME_MARKER;
	facts->js_frames_outside += is_js && !frame->inlined;
	facts->has_unnamed |= frame->kind == FRAME_UNNAMED && !strcmp(frame->name, NAME_UNKNOWN);
	facts->is_under_loop |= !is_js && !strcmp(frame->name, "uv_run");
	if (is_js && text_starts_with(frame->file ?: "", "node:internal/modules/")) {
		facts->is_in_module = true;
		facts->is_in_require |= !strcmp(frame->name, "require");
	}
	if (!is_js || text_starts_with(frame->file ?: "", "node:"))
		return;
	if (!facts->callback) {
		facts->site.function = hash_function(frame);
		facts->site.position += frame->line;
		facts->is_under_loop = false; /* that was a second loop, inside it */
	}
	facts->callback = hash_function(frame);
	facts->js_frames_outside = 0;
	facts->is_callback_inlined = frame->inlined;
}

static struct stack_facts examine(struct tracee *tracee, const struct loop_wait *sighting)
{
	const struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t stack = tracee_stack(tracee, sighting->stack), js;
	struct stack_facts facts = { .site.route = tracee_route(tracee, sighting->stack,
								sighting->route) };
	struct frame frame;

	if (stack == STACK_FAILED || stack == STACK_EMPTY)
		return facts;
	frame = stacks_frame(stacks, stack);
	facts.site.position = hash_function(&frame);
	js = stacks_innermost_js(stacks, stack);
	if (js != STACK_EMPTY)
		frame = stacks_frame(stacks, js);
	facts.site.function = hash_function(&frame);

	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		frame = stacks_frame(stacks, stack);
		note_frame(&facts, &frame);
	}
	if (!facts.is_callback_inlined && facts.js_frames_outside < 64 / RECEIVER_BITS)
		facts.receiver =
			(uint16_t)(sighting->receivers >> RECEIVER_BITS * facts.js_frames_outside);
	return facts;
}

/* How much of `sighting` lies in [from, until]. A sample counts as one nanosecond. */
static uint64_t overlap(const struct loop_wait *sighting, uint64_t from, uint64_t until)
{
	uint64_t start = MAX(sighting->start, from);
	uint64_t end = MIN(sighting->start + MAX(sighting->duration_ns, 1), until);

	return start < end ? end - start : 0;
}

static uint64_t less(uint64_t whole, uint64_t part)
{
	return whole > part ? whole - part : 0;
}

static uint64_t sampling_period(const struct tracee *tracee)
{
	return SECOND / MAX(tracee->session->options.frequency, 1);
}

struct blame blame_new(void)
{
	return (struct blame){ .sites = TABLE_OF(struct site, key),
			       .callers.all = TABLE_OF(struct caller, function) };
}

void blame_reset(struct blame *blame)
{
	table_free(&blame->sites);
	table_free(&blame->callers.all);
	*blame = blame_new();
}

static void follow_runs(struct blame *blame, const struct stack_facts *facts, uint64_t ns)
{
	if (facts->callback && !facts->is_truncated) {
		if (facts->callback != blame->callback ||
		    (facts->receiver && blame->receiver && facts->receiver != blame->receiver)) {
			blame->callback = facts->callback;
			blame->receiver = blame->run_ns = 0;
			blame->runs++;
		}
		blame->receiver = facts->receiver ?: blame->receiver;
	}
	blame->run_ns += ns;
	blame->longest_run_ns = MAX(blame->longest_run_ns, blame->run_ns);
}

static void add_to_profile(struct tracee *tracee, uint32_t tid, const struct loop_wait *part)
{
	uint64_t microseconds = (part->duration_ns + MICROSECOND / 2) / MICROSECOND;

	if (microseconds)
		tracee_add_stack(tracee, session_event(tracee->session, EVENT_STALL), tid,
				 part->stack, part->route, microseconds, part->start);
}

static void count_part(struct blame *blame, struct tracee *tracee, uint32_t tid,
		       struct loop_wait part, bool is_preemption)
{
	struct stack_facts facts = examine(tracee, &part);
	struct site *site = blame->sites.count < MAX_SITES ? table_get(&blame->sites, &facts.site)
							   : table_find(&blame->sites, &facts.site);

	if (site) {
		site->stack = part.stack;
		site->ns += part.duration_ns;
	}
	if (!site || !callers_count(&blame->callers, &tracee->session->recording->stacks,
				    tracee_stack(tracee, part.stack), part.stack, part.duration_ns))
		tracee_count_drops(tracee, "stall_sites_full", 1);
	if (!is_preemption)
		follow_runs(blame, &facts, part.duration_ns);
	add_to_profile(tracee, tid, &part);
}

/* Waits weigh what they lasted, and the samples share the rest of the time equally. */
void blame_count(struct blame *blame, struct tracee *tracee, const struct loop_record *report,
		 const sighting_list *sightings)
{
	uint64_t from = MAX(blame->counted_until, report->stretch.start);
	uint64_t until = report->record.time, rest = less(until, from), samples = 0;
	uint64_t unseen = less(report->stretch.slept_ns, blame->counted_sleep_ns);

	vec_for_each(sighting, sightings) {
		uint64_t ns = overlap(sighting, from, until);

		if (!sighting->duration_ns)
			samples += ns;
		else
			rest = less(rest, ns);
		if (sighting->is_sleep)
			unseen = less(unseen, ns);
	}
	unseen = samples ? MIN(unseen, rest) : rest;

	vec_for_each(sighting, sightings) {
		struct loop_wait part = *sighting;

		part.start = MAX(part.start, from);
		part.duration_ns = overlap(sighting, from, until);
		if (!part.duration_ns)
			continue;
		if (!sighting->duration_ns && samples)
			part.duration_ns = (rest - unseen) / samples;
		/* Where a thread stood while it was stopped is not to blame. */
		if (sighting->is_stopped)
			add_to_profile(tracee, report->record.tid, &part);
		else
			count_part(blame, tracee, report->record.tid, part,
				   sighting->duration_ns && !sighting->is_sleep);
	}
	if (unseen >= sampling_period(tracee))
		add_to_profile(tracee, report->record.tid, &(struct loop_wait){ from, unseen });
	blame->samples += samples;
	blame->counted_until = until;
	blame->counted_sleep_ns = report->stretch.slept_ns;
}

static struct verdict split_by_cause(const struct stretch *stretch, uint64_t duration_ns)
{
	uint64_t waking = MIN(less(stretch->queued_ns, stretch->preempted_ns), stretch->slept_ns);
	struct verdict verdict = { .parts_ns = {
					   [STALL_CPU] = duration_ns,
					   [STALL_GC] =
						   less(stretch->gc_ns, stretch->held_in_gc_ns),
					   [STALL_BLOCKED] = stretch->slept_ns - waking,
					   [STALL_STARVED] = stretch->preempted_ns + waking,
					   [STALL_STOPPED] = stretch->stopped_ns,
				   } };
	uint64_t *ns = verdict.parts_ns;

	for (enum stall_cause cause = STALL_CPU + 1; cause < STALL_CAUSE_COUNT; cause++)
		ns[STALL_CPU] = less(ns[STALL_CPU], ns[cause]);
	for (enum stall_cause cause = 0; cause < STALL_CAUSE_COUNT; cause++)
		if (ns[cause] > ns[verdict.cause])
			verdict.cause = cause;
	return verdict;
}

/* The heaviest site of the heaviest function, or NULL; and what that function weighs. */
static const struct site *dominant_site(const struct blame *blame, uint64_t *function_ns)
{
	struct function_total {
		uint64_t function, ns;
		const struct site *heaviest;
	} best = {};
	struct table totals = TABLE_OF(struct function_total, function);

	table_for_each(const struct site, site, &blame->sites) {
		struct function_total *total = table_get(&totals, &site->key.function);

		if (!total) {
			best.heaviest = NULL;
			break;
		}
		total->ns += site->ns;
		if (!total->heaviest || site->ns > total->heaviest->ns)
			total->heaviest = site;
		if (total->ns >= best.ns)
			best = *total;
	}
	table_free(&totals);
	*function_ns = best.ns;
	return best.heaviest;
}

static bool is_saturated(const struct blame *blame, const struct stretch *stretch,
			 uint64_t duration_ns, uint64_t stall_ns)
{
	uint64_t longest = stretch->longest_piece_ns;

	if (blame->runs >= LEAST_RUNS)
		longest = MIN(longest, blame->longest_run_ns);
	return longest < stall_ns && longest * 2 < duration_ns;
}

/* Over half, by a margin for chance: of a few samples, any of many functions may get most. */
static bool is_dominant(const struct blame *blame, uint64_t function_ns)
{
	double share = (double)function_ns / (double)MAX(blame->callers.total_ns, 1);

	return share >= MIN(0.5 + 0.5 / sqrt(MAX(blame->samples, 1)), 0.75);
}

struct verdict blame_verdict(const struct blame *blame, const struct loop_record *report,
			     uint64_t stall_ns)
{
	uint64_t duration = report->record.time - report->stretch.start;
	struct verdict verdict = split_by_cause(&report->stretch, duration);
	const struct caller *caller;
	const struct site *site;

	verdict.saturated = verdict.cause == STALL_CPU &&
			    is_saturated(blame, &report->stretch, duration, stall_ns);
	if (verdict.saturated || verdict.cause == STALL_STOPPED)
		return verdict;
	site = dominant_site(blame, &verdict.blamed_ns);
	if (!site)
		return verdict;
	verdict.seen_ns = blame->callers.total_ns;
	verdict.stack = site->stack;
	verdict.route = site->key.route;
	if (is_dominant(blame, verdict.blamed_ns))
		return verdict;
	caller = callers_find_common(&blame->callers);
	if (caller && caller->ns > verdict.blamed_ns) {
		verdict.stack = caller->stack_id;
		verdict.blames_caller = true;
		verdict.inner_frames = caller->inner_frames;
		verdict.blamed_ns = caller->ns;
	}
	return verdict;
}

static enum activity activity_of(const struct stack_facts *facts)
{
	if (!facts->has_js && !facts->has_unnamed && !facts->is_truncated && !facts->is_under_loop)
		return ACTIVITY_OUTSIDE;
	if (facts->is_in_require || (!facts->callback && !facts->has_unnamed))
		return ACTIVITY_RUNTIME;
	return facts->is_under_loop && !facts->is_in_module ? ACTIVITY_CALLBACK
							    : ACTIVITY_TOP_LEVEL;
}

enum activity stretch_activity(struct tracee *tracee, const struct loop_record *report,
			       const sighting_list *sightings)
{
	enum activity most = ACTIVITY_UNSEEN;
	uint64_t ns[ACTIVITY_COUNT] = {};

	vec_for_each(sighting, sightings) {
		uint64_t weight = overlap(sighting, report->stretch.start, report->record.time);
		struct stack_facts facts;
		enum activity activity;

		if (!weight)
			continue;
		facts = examine(tracee, sighting);
		activity = activity_of(&facts);
		ns[activity] += sighting->duration_ns ? weight : sampling_period(tracee);
		if (ns[activity] > ns[most])
			most = activity;
	}
	return most;
}

bool is_atomic_wait(struct tracee *tracee, const struct loop_wait *wait)
{
	const struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t stack = wait->is_sleep ? tracee_stack(tracee, wait->stack) : STACK_EMPTY;

	for (; stack != STACK_EMPTY && stack != STACK_FAILED;
	     stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		if (frame.kind == FRAME_JS)
			break;
		if (strstr(frame.name, "FutexEmulation::") || strstr(frame.name, "AtomicsWait"))
			return true;
	}
	return false;
}
