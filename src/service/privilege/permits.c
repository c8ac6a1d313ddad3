#include "service/privilege/permits.h"

#include "sym/node_binary.h"

#define FIRST_SWEEP 256

struct entry {
	pid_t pid;
	uint64_t start_ticks;
};

void permits_init(struct permits *permits)
{
	*permits = (struct permits){ .named = TABLE_OF(struct entry, pid),
				     .admitted = TABLE_OF(struct entry, pid) };
}

void permits_free(struct permits *permits)
{
	table_free(&permits->named);
	table_free(&permits->admitted);
}

static bool is_running(const struct entry *entry)
{
	struct proc_stat stat;

	return !proc_stat_read(entry->pid, &stat) && stat.start_ticks == entry->start_ticks;
}

static bool holds(const struct table *table, const struct process_id *process)
{
	const struct entry *entry = table_find(table, &process->pid);

	return entry && entry->start_ticks == process->start_ticks;
}

static void forget_ended_roots(struct permits *permits)
{
	struct target_choice *choice = &permits->choice;
	size_t kept = 0;

	for (size_t i = 0; i < choice->pid_count; i++) {
		const struct entry *named = table_find(&permits->named, &choice->pids[i]);

		if (!named || is_running(named))
			choice->pids[kept++] = choice->pids[i];
	}
	choice->pid_count = kept;
}

int permits_choose(struct permits *permits, const struct target_choice *choice)
{
	permits->choice = *choice;
	permits->is_starting = true;
	table_free(&permits->admitted);
	forget_ended_roots(permits);
	for (size_t i = 0; i < permits->choice.pid_count; i++) {
		pid_t pid = permits->choice.pids[i];
		struct entry *named = table_get(&permits->named, &pid);
		struct proc_stat stat;

		if (!named)
			return -ENOMEM;
		if (!proc_stat_read(pid, &stat))
			named->start_ticks = stat.start_ticks;
	}
	return choice->pid_count && !permits->choice.pid_count ? -ESRCH : 0;
}

static bool is_named(const struct permits *permits, const struct process_id *process)
{
	for (size_t i = 0; i < permits->choice.pid_count; i++)
		if (permits->choice.pids[i] == process->pid)
			return holds(&permits->named, process);
	return false;
}

int permits_cover(struct permits *permits, const struct process_id *process)
{
	struct target_choice choice;

	if (process->pid <= 0)
		return -ESRCH;
	if (holds(&permits->admitted, process) || is_named(permits, process))
		return 0;
	forget_ended_roots(permits);
	choice = permits->choice;
	choice.children |= permits->is_starting;
	return scope_contains(&choice, process->pid) ? 0 : -EPERM;
}

static int check_is_node(const struct process_id *process)
{
	struct target *target;
	int err = target_open(process->pid, &target, NULL);

	if (err)
		return err;
	if (target->id.start_ticks != process->start_ticks)
		err = -ESRCH;
	else if (!target_may_be_node(target) || !process_is_node(process->pid))
		err = -ENOEXEC;
	target_close(target);
	return err;
}

static void sweep(struct permits *permits)
{
	for (uint32_t i = permits->admitted.count; i-- > 0;)
		if (!is_running(table_at(&permits->admitted, i)))
			table_remove(&permits->admitted, table_at(&permits->admitted, i));
	permits->next_sweep = 2 * permits->admitted.count + FIRST_SWEEP;
}

int permits_admit(struct permits *permits, const struct process_id *process)
{
	int err = permits_cover(permits, process);
	struct entry *entry;

	if (!err && !is_named(permits, process))
		err = check_is_node(process);
	if (err)
		return err;
	if (permits->admitted.count >= permits->next_sweep)
		sweep(permits);
	entry = table_get(&permits->admitted, &process->pid);
	if (!entry)
		return -ENOMEM;
	entry->start_ticks = process->start_ticks;
	return 0;
}

int permits_require(struct permits *permits, const struct process_id *process)
{
	return holds(&permits->admitted, process) ? 0 : permits_admit(permits, process);
}
