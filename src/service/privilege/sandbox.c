#include "service/privilege/sandbox.h"

#include <grp.h>
#include <linux/landlock.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "service/privilege/syscall_filter.h"
#include "service/settings.h"
#include "target/procfs.h"

/*
 * For a host without a nodeprof account. Not "nobody": a target may run as that, and could then
 * signal the worker. Neither Debian nor systemd hands out this id.
 */
#define UNUSED_ID 65520

int sandbox_find_account(const char *user, struct account *account, struct error *error)
{
	const struct passwd *entry = getpwnam(user ?: DEFAULT_USER);

	if (user && !entry)
		return fail(error, -ENOENT,
			    "there is no user '%s'. Create it, or leave out --user.", user);
	if (entry && entry->pw_uid == 0)
		return fail(error, -EINVAL,
			    "the user '%s' is root. Give --user an account without privilege.",
			    entry->pw_name);
	if (geteuid() != 0) /* started with capabilities alone */
		*account = (struct account){ geteuid(), getegid() };
	else if (entry)
		*account = (struct account){ entry->pw_uid, entry->pw_gid };
	else
		*account = (struct account){ UNUSED_ID, UNUSED_ID };
	return 0;
}

static int become(const struct account *account)
{
	if (geteuid() == account->uid)
		return 0;
	if (setgroups(0, NULL) || setresgid(account->gid, account->gid, account->gid) ||
	    setresuid(account->uid, account->uid, account->uid))
		return -errno;
	return 0;
}

/* It takes CAP_SETPCAP. Without that, no_new_privs still keeps the set out of reach. */
static void empty_bounding_set(void)
{
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		cap_drop_bound(capability);
}

static int drop_capabilities(void)
{
	cap_t none = cap_init();
	int err = !none || cap_set_proc(none) ? -errno : 0;

	cap_free(none);
	return err;
}

/* Landlock also hides the memory and descriptors of other processes of the same account. */
static int confine_writes(int directory)
{
	const uint64_t keeping_files = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
				       LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE;
	struct landlock_ruleset_attr handled = { .handled_access_fs = keeping_files };
	struct landlock_path_beneath_attr allowed = { keeping_files, directory };
	int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	int err = 0;

	if (rules < 0)
		return -errno;
	if ((directory >= 0 &&
	     syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &allowed, 0)) ||
	    syscall(SYS_landlock_restrict_self, rules, 0))
		err = -errno;
	close(rules);
	return err;
}

/* Capabilities belong to a thread, so one started earlier would keep its own. */
static bool has_other_threads(void)
{
	pid_list threads = { 0 };
	bool has = proc_list_threads(getpid(), &threads) == 0 && threads.count > 1;

	vec_free(&threads);
	return has;
}

static int enter(const struct account *account, int writable_directory, bool may_lower_priority,
		 struct error *error)
{
	int err;

	if (has_other_threads())
		return fail(
			error, -EBUSY,
			"a thread was started before privilege was dropped. Please report this bug.");
	empty_bounding_set();
	err = become(account);
	if (err)
		return fail(
			error, err,
			"cannot become user %u: %s. Grant CAP_SETUID and CAP_SETGID, or name another account with --user.",
			account->uid, strerror(-err));
	err = drop_capabilities();
	/* A change of user clears the death signal, so it is set after. */
	if (!err && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0) ||
		     prctl(PR_SET_PDEATHSIG, SIGKILL)))
		err = -errno;
	if (err)
		return fail(error, err, "cannot drop privilege: %s.", strerror(-err));

	err = confine_writes(writable_directory);
	if (err)
		log_debug("no Landlock (%s): file permissions alone limit writes", strerror(-err));
	err = syscall_filter_install(may_lower_priority);
	if (err)
		return fail(
			error, err,
			"cannot install a seccomp filter: %s. The service needs a kernel with CONFIG_SECCOMP_FILTER.",
			strerror(-err));
	return 0;
}

int sandbox_enter(const struct account *account, int writable_directory, struct error *error)
{
	return enter(account, writable_directory, false, error);
}

int sandbox_enter_for_census(const struct account *account, struct error *error)
{
	return enter(account, -1, true, error);
}
