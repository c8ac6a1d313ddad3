#include "target/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "target/command_line.h"
#include "target/pm2.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define MAX_PROCESS_LIST (16 * MIB)

struct member {
	pid_t pid, parent;
	uint64_t command;
	bool is_application; /* Node, and neither a launcher nor named by pm2 */
	struct application application;
};

static bool list_from_cgroup(const char *cgroup, pid_list *pids)
{
	char path[PATH_MAX + sizeof(CGROUP_MOUNT "/cgroup.procs")], *text, *rest, *line;
	bool is_whole = true;
	uint64_t pid;

	snprintf(path, sizeof(path), CGROUP_MOUNT "%s/cgroup.procs", cgroup);
	if (file_read_path(path, MAX_PROCESS_LIST, &text, NULL))
		return false;
	for (rest = text; is_whole && (line = strsep(&rest, "\n"));)
		is_whole = !text_to_u64(line, 1, INT32_MAX, &pid) || vec_push(pids, pid);
	free(text);
	return is_whole;
}

static bool is_in_cgroup(pid_t pid, const char *cgroup)
{
	char own[PATH_MAX];

	return !proc_cgroup_read(pid, own, sizeof(own)) && strcmp(own, cgroup) == 0;
}

static bool runs_node(const struct target *target)
{
	vec_for_each(mapping, &target->mappings.all) {
		const char *file = text_basename(mapping->path);

		if (strcmp(file, "node") == 0 || strcmp(file, "nodejs") == 0 ||
		    text_starts_with(file, "libnode.so"))
			return true;
	}
	return false;
}

/* Equal where two processes must run the same thing, as a cluster's workers do. Else 0. */
static uint64_t hash_command(pid_t pid)
{
	struct command_line line;
	const char *script;
	uint64_t hash;

	command_line_read_public(pid, &line);
	script = command_line_script(&line);
	hash = script && script[0] == '/' ? hash_bytes(line.words, line.size) : 0;
	command_line_free(&line);
	return hash;
}

static void examine(const struct table *members, struct member *member)
{
	char name[MAX_SERVICE_NAME];
	struct target *target;

	/* Opening a process is slow, and every worker of a cluster would open every other. */
	member->command = hash_command(member->pid);
	table_for_each(const struct member, twin, members) {
		if (twin != member && twin->command && twin->command == member->command) {
			member->is_application = twin->is_application;
			member->application = twin->application;
			return;
		}
	}
	if (target_open(member->pid, &target, NULL))
		return;
	if (runs_node(target)) {
		application_read(target, &member->application);
		member->is_application = !member->application.is_launcher &&
					 !pm2_name(target, &member->application, name);
	}
	target_close(target);
}

static bool have_same(const struct application *a, const struct application *b,
		      enum application_name kind)
{
	return strcmp(a->names[kind], b->names[kind]) == 0;
}

/* A title hides the script, and a relative path its directory. */
static bool may_have_same(const struct application *a, const struct application *b,
			  enum application_name kind)
{
	return !a->names[kind][0] || !b->names[kind][0] || have_same(a, b, kind);
}

static bool are_copies(const struct application *a, const struct application *b)
{
	return have_same(a, b, NAME_OF_PACKAGE) && may_have_same(a, b, NAME_OF_SCRIPT) &&
	       may_have_same(a, b, NAME_OF_DIRECTORY);
}

/* What an application starts is part of it, unless that has a package of its own. */
static const struct member *owner_of(const struct table *members, const struct member *member)
{
	const struct member *owner = member;

	/* The count ends a circle, which reused PIDs could make. */
	for (uint32_t i = 0; i < members->count && (member = table_find(members, &member->parent));
	     i++) {
		if (!member->is_application)
			continue;
		if (owner->application.names[NAME_OF_PACKAGE][0] &&
		    !have_same(&owner->application, &member->application, NAME_OF_PACKAGE))
			break;
		owner = member;
	}
	return owner;
}

static void list_members(const char *cgroup, pid_t known, struct table *members)
{
	pid_list pids = {};

	/* Where the hierarchy is mounted elsewhere, or not at all, every process is asked. */
	if (!list_from_cgroup(cgroup, &pids))
		proc_list_processes(&pids);
	vec_for_each(pid, &pids) {
		struct member *member;
		struct proc_stat stat;

		if (!is_in_cgroup(*pid, cgroup) || proc_stat_read(*pid, &stat) ||
		    !(member = table_get(members, pid)))
			continue;
		member->parent = stat.parent;
		if (*pid != known)
			examine(members, member);
	}
	vec_free(&pids);
}

/* NULL where the unit holds no other application. */
static const char *name_among(const struct table *members, const struct member *member)
{
	const struct application *own = &owner_of(members, member)->application;
	bool is_shared[APPLICATION_NAMES] = {}, is_alone = true;
	const char *shared = NULL;

	table_for_each(const struct member, other, members) {
		if (!other->is_application || are_copies(own, &other->application) ||
		    owner_of(members, other) != other)
			continue;
		is_alone = false;
		for (int kind = 0; kind < APPLICATION_NAMES; kind++)
			is_shared[kind] |= have_same(own, &other->application, kind);
	}
	for (int kind = 0; kind < APPLICATION_NAMES && !is_alone; kind++) {
		if (own->names[kind][0] && !is_shared[kind])
			return own->names[kind];
		if (own->names[kind][0] && !shared)
			shared = own->names[kind];
	}
	return shared;
}

bool unit_name(const struct target *target, const struct application *application,
	       char name[MAX_SERVICE_NAME])
{
	struct table members = TABLE_OF(struct member, pid);
	const char *own_name = NULL;
	char cgroup[PATH_MAX];
	struct member *self;

	if (proc_cgroup_read(target->id.pid, cgroup, sizeof(cgroup)) ||
	    !text_ends_with(cgroup, ".service"))
		return false;
	if (!application->is_launcher)
		list_members(cgroup, target->id.pid, &members);
	self = table_find(&members, &target->id.pid);
	if (self) {
		self->is_application = true;
		self->application = *application;
		own_name = name_among(&members, self);
	}
	*strrchr(cgroup, '.') = '\0';
	text_copy(name, MAX_SERVICE_NAME, own_name ?: text_basename(cgroup));
	table_free(&members);
	return name[0];
}
