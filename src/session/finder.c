#include "session/finder.h"

#include <unistd.h>

#include "base/clock.h"

/* Execs are reported as they happen. A scan finds what a full ring, or a move between cgroups, hid.
 */
#define SCAN_INTERVAL (30 * SECOND)
/* Until this age, a program may still be loading libnode. */
#define LOADING_TIME (2 * SECOND)
#define FIRST_RETRY (2 * MILLISECOND)

struct candidate {
	pid_t pid;
	uint64_t due;
	uint64_t seen_at; /* of its exec; 0 where that was long ago */
};

void finder_init(struct finder *finder)
{
	finder->candidates = TABLE_OF(struct candidate, pid);
	finder->settled = SET_OF(pid_t);
	finder->next_scan = 0;
	scope_prepare(finder->scope);
}

void finder_free(struct finder *finder)
{
	table_free(&finder->candidates);
	table_free(&finder->settled);
}

/* When memory has run out, the next scan tries again. */
static void add_candidate(struct finder *finder, pid_t pid, uint64_t seen_at)
{
	struct candidate *candidate = table_get(&finder->candidates, &pid);

	if (candidate)
		*candidate =
			(struct candidate){ pid, seen_at ? seen_at + finder->min_age : 0, seen_at };
}

void finder_notice_exec(struct finder *finder, pid_t pid)
{
	pid_t *settled = table_find(&finder->settled, &pid);

	if (settled)
		table_remove(&finder->settled, settled);
	add_candidate(finder, pid, clock_monotonic());
}

void finder_postpone(struct finder *finder, pid_t pid, uint64_t age)
{
	struct candidate *candidate = table_find(&finder->candidates, &pid);

	if (candidate && candidate->seen_at)
		candidate->due = MAX(candidate->due, candidate->seen_at + age);
}

static void scan(struct finder *finder)
{
	struct table still_settled = SET_OF(pid_t);
	pid_list pids = { 0 };

	proc_list_processes(&pids);
	vec_for_each(pid, &pids) {
		if (table_find(&finder->settled, pid))
			table_get(&still_settled, pid);
		else if (*pid != getpid() && !table_find(&finder->candidates, pid))
			add_candidate(finder, *pid, 0);
	}
	vec_free(&pids);
	table_free(&finder->settled);
	finder->settled = still_settled;
}

/* Returns whether to look again. */
static bool look_at(struct finder *finder, pid_t pid, bool may_be_loading)
{
	struct target *target;
	int err;

	if (!scope_contains(finder->scope, pid))
		return false;
	err = target_open(pid, &target, NULL);
	if (err && err != -EINVAL && err != -EACCES && err != -ENOEXEC)
		return may_be_loading && err != -ESRCH;
	if (!err && target_may_be_node(target)) {
		err = finder->attach(finder->context, target);
	} else if (!err) {
		target_close(target);
		err = -ENOEXEC;
	}
	/* -EEXIST: it exec'd, and what it was has not been let go yet. */
	if (err == -EAGAIN || (may_be_loading && (err == -ENOEXEC || err == -EEXIST)))
		return true;
	table_get(&finder->settled, &pid);
	return false;
}

uint64_t finder_run(struct finder *finder, uint64_t deadline)
{
	uint64_t now = clock_monotonic(), next;

	if (now >= finder->next_scan) {
		scan(finder);
		finder->next_scan = now + SCAN_INTERVAL;
	}
	next = finder->next_scan;
	for (uint32_t i = finder->candidates.count; i-- > 0;) {
		struct candidate *candidate = table_at(&finder->candidates, i);

		if (candidate->due <= now && now < deadline) {
			uint64_t age = candidate->seen_at ? now - candidate->seen_at : LOADING_TIME;
			bool again = look_at(finder, candidate->pid, age < LOADING_TIME);

			now = clock_monotonic();
			if (!again) {
				table_remove(&finder->candidates, candidate);
				continue;
			}
			candidate->due = now + MAX(age, FIRST_RETRY);
		}
		next = MIN(next, candidate->due);
	}
	return next;
}
