#include "target/scope.h"

#include <string.h>

#include "base/text.h"
#include "target/cgroup_namespace.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

static bool is_in_unit(const char *cgroup, const char *unit)
{
	size_t length = strlen(unit);

	for (const char *slash = cgroup; (slash = strchr(slash, '/')); slash++) {
		const char *rest;

		if (strncmp(slash + 1, unit, length) != 0)
			continue;
		rest = slash + 1 + length;
		/* As for systemctl, "web" means web.service. */
		if (text_starts_with(rest, ".service"))
			rest += strlen(".service");
		if (!*rest || *rest == '/')
			return true;
	}
	return false;
}

static bool is_in_cgroup(const char *cgroup, const char *chosen)
{
	size_t length;

	if (text_starts_with(chosen, CGROUP_MOUNT))
		chosen += strlen(CGROUP_MOUNT);
	chosen += strspn(chosen, "/");
	cgroup += strspn(cgroup, "/");
	for (length = strlen(chosen); length && chosen[length - 1] == '/';)
		length--;
	return !length ||
	       (strncmp(cgroup, chosen, length) == 0 && (!cgroup[length] || cgroup[length] == '/'));
}

bool scope_contains_cgroup(const struct target_choice *choice, const char *cgroup)
{
	return choice->unit ? is_in_unit(cgroup, choice->unit)
			    : is_in_cgroup(cgroup, choice->cgroup);
}

void scope_prepare(const struct target_choice *choice)
{
	if (choice->unit || choice->cgroup)
		cgroup_namespace_root();
}

/* By the path that /proc shows here, or by the host's. */
static bool is_in_chosen_cgroup(const struct target_choice *choice, pid_t pid)
{
	char here[PATH_MAX], on_host[PATH_MAX];

	if (proc_cgroup_read(pid, here, sizeof(here)))
		return false;
	return scope_contains_cgroup(choice, here) ||
	       (cgroup_path_on_host(cgroup_namespace_root(), here, on_host, sizeof(on_host)) &&
		scope_contains_cgroup(choice, on_host));
}

bool scope_contains(const struct target_choice *choice, pid_t pid)
{
	if (choice->unit || choice->cgroup)
		return is_in_chosen_cgroup(choice, pid);
	for (size_t i = 0; i < choice->pid_count; i++)
		if (pid == choice->pids[i] ||
		    (choice->children && proc_descends_from(pid, choice->pids[i])))
			return true;
	return choice->all;
}

bool target_may_be_node(const struct target *target)
{
	vec_for_each(mapping, &target->mappings.all)
		if (mapping->inode && mapping->end - mapping->start >= MIN_NODE_CODE)
			return true;
	return false;
}
