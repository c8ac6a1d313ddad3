#include "target/cgroup_namespace.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "target/procfs.h"

#include "cgroup_root.skel.h"

#define HOST_NAMESPACE_INODE 0xEFFFFFFBU

static bool climbs(const char *path)
{
	return text_starts_with(path, "/../") || strcmp(path, "/..") == 0;
}

static bool is_in_namespace(void)
{
	struct stat own;

	return !stat("/proc/self/ns/cgroup", &own) && own.st_ino != HOST_NAMESPACE_INODE;
}

/* A container that runs systemd has a /system.slice of its own, and its users mean that one. */
static bool has_own_hierarchy(void)
{
	char of_init[PATH_MAX];

	return !proc_cgroup_read(1, of_init, sizeof(of_init)) && of_init[1] && !climbs(of_init);
}

static int join_names(const struct cgroup_root_bpf *bpf, int depth, char *root, size_t size)
{
	size_t length = 0;

	if (depth < 0)
		return -ENAMETOOLONG;
	while (depth-- && length < size)
		length += snprintf(root + length, size - length, "/%s", bpf->bss->names[depth]);
	return length < size ? 0 : -ENAMETOOLONG;
}

static int ask_kernel(char *root, size_t size)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct cgroup_root_bpf *bpf = cgroup_root_bpf__open_and_load();
	LIBBPF_OPTS(bpf_test_run_opts, run);
	int err = bpf ? bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.name_cgroup_root), &run)
		      : -errno;

	if (bpf && !err)
		err = join_names(bpf, (int)run.retval, root, size);
	cgroup_root_bpf__destroy(bpf);
	libbpf_set_print(print);
	return err;
}

const char *cgroup_namespace_root(void)
{
	static char root[PATH_MAX];
	static bool is_known;
	int err = 0;

	if (!is_known && is_in_namespace() && !has_own_hierarchy())
		err = ask_kernel(root, sizeof(root));
	is_known = true;
	if (err) {
		root[0] = '\0';
		log_warning(
			"cannot find where this cgroup namespace is on the host: %s. Run as root, or name the cgroup as /proc/PID/cgroup shows it here.",
			strerror(-err));
	}
	return root;
}

bool cgroup_path_on_host(const char *root, const char *path, char *joined, size_t size)
{
	size_t length = strlen(root);

	for (; climbs(path); path += strlen("/..")) {
		const char *slash = memrchr(root, '/', length);

		if (!slash)
			return false;
		length = slash - root;
	}
	if (strcmp(path, "/") == 0)
		path = "";
	return snprintf(joined, size, "%.*s%s", (int)length, root, length || *path ? path : "/") <
	       (int)size;
}
