#include "session/requirements.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "session/usercopy.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

static int check_privilege(struct error *error)
{
	static const struct {
		cap_value_t value;
		const char *name;
	} needed[] = { { CAP_SYS_ADMIN, "CAP_SYS_ADMIN" }, { CAP_SYS_PTRACE, "CAP_SYS_PTRACE" } };
	cap_t held = cap_get_proc();
	const char *missing = NULL;

	array_for_each(capability, needed) {
		cap_flag_value_t flag;

		if (!missing && held &&
		    !cap_get_flag(held, capability->value, CAP_EFFECTIVE, &flag) && flag != CAP_SET)
			missing = capability->name;
	}
	cap_free(held);
	if (missing && geteuid() != 0)
		return fail(
			error, -EPERM,
			"only root may load BPF programs and read another process. Run nodeprof with sudo.");
	if (missing)
		return fail(
			error, -EPERM,
			"running as root, but without %s. Grant it to the container or the unit, or run nodeprof on the host.",
			missing);
	return 0;
}

static int check_btf(struct error *error)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		return 0;
	return fail(
		error, -ENOENT,
		"the kernel has no BTF type information at " KERNEL_BTF
		". Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, as Debian's and Ubuntu's are; in a container, mount /sys.");
}

static int check_lockdown(struct error *error)
{
	char *modes;
	bool is_locked;

	if (file_read_path("/sys/kernel/security/lockdown", 4 * KIB, &modes, NULL))
		return 0;
	is_locked = strstr(modes, "[confidentiality]");
	free(modes);
	if (!is_locked)
		return 0;
	return fail(
		error, -EPERM,
		"kernel lockdown is in confidentiality mode, which forbids BPF to read kernel memory. Boot with lockdown=integrity.");
}

static int check_bpf(struct error *error)
{
	struct utsname kernel = { 0 };

	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_ARRAY, NULL) <= 0)
		return fail(
			error, -EPERM,
			"the kernel refuses the bpf() call, even to root: a seccomp filter, a security module or a user namespace forbids it. Run nodeprof on the host, or in a privileged container.");
	/* nodeprof does not use this map type. It came with the allocator that BPF maps need here.
	 */
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) > 0)
		return 0;
	uname(&kernel);
	return fail(
		error, -EOPNOTSUPP,
		"this kernel (%s) lacks BPF features that nodeprof needs. Use Linux 6.1 or later.",
		kernel.release);
}

static int check_proc(struct error *error)
{
	char own[16] = "";

	if (readlink("/proc/self", own, sizeof(own) - 1) > 0 && strtol(own, NULL, 10) == getpid())
		return 0;
	return fail(
		error, -ENOENT,
		"/proc is not that of nodeprof's PID namespace, so PIDs would mean other processes. Mount it anew, as unshare --mount-proc does.");
}

const struct requirement requirements[] = {
	{ "privilege", check_privilege },
	{ "BTF", check_btf },
	{ "lockdown", check_lockdown },
	{ "BPF", check_bpf, .needs_those_before = true },
	{ "usercopy", usercopy_check, .needs_those_before = true },
	{ "/proc", check_proc },
	{ NULL },
};

int requirements_check(struct error *error)
{
	int err = 0;

	for (const struct requirement *requirement = requirements; requirement->name && !err;
	     requirement++)
		err = requirement->check(error);
	return err;
}
