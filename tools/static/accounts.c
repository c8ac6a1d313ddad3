/*
 * Accounts, for the static binary alone. glibc's own look-ups would load the host's NSS modules,
 * which fit only the glibc that they were built with. These read /etc/passwd and /etc/group.
 */
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* By `name`, or by `uid` where that is NULL. */
static struct passwd *find_user(const char *name, uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	struct passwd *user;

	if (!file)
		return NULL;
	while ((user = fgetpwent(file)))
		if (name ? strcmp(user->pw_name, name) == 0 : user->pw_uid == uid)
			break;
	fclose(file);
	return user;
}

struct passwd *getpwnam(const char *name)
{
	return find_user(name, 0);
}

struct passwd *getpwuid(uid_t uid)
{
	return find_user(NULL, uid);
}

static bool is_member(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (strcmp(*member, user) == 0)
			return true;
	return false;
}

int initgroups(const char *user, gid_t group)
{
	static gid_t groups[NGROUPS_MAX];
	FILE *file = fopen("/etc/group", "re");
	const struct group *entry;
	size_t count = 0;

	groups[count++] = group;
	while (file && count < NGROUPS_MAX && (entry = fgetgrent(file)))
		if (entry->gr_gid != group && is_member(entry, user))
			groups[count++] = entry->gr_gid;
	if (file)
		fclose(file);
	return setgroups(count, groups);
}
