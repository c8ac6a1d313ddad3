/*
 * From Linux 5.19 until commit d319f344561d, hardened usercopy looks up the destination of
 * bpf_probe_read_user() under the vmalloc lock. A sample that interrupts the holder of that lock
 * spins for ever, and so can a read at a context switch. Reading to the BPF stack is no way out,
 * because interrupt stacks are vmalloc memory too. So nodeprof does not run on such a kernel.
 *
 * Distributions backport the fix, so a version can only clear a kernel. Any other is asked: a
 * kprobe sees whether one read, made where it is safe, takes the lock.
 */
#include "session/usercopy.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <bpf/btf.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

#include "usercopy.skel.h"

#define REMEDY                                                                                     \
	"Update the kernel (6.1.36, 6.3.10 and 6.4 have the fix), or boot with hardened_usercopy=off."

enum finding {
	TAKES_NO_LOCK,
	TAKES_LOCK,
	NOT_SEEN,
};

struct version {
	unsigned long major, minor, patch;
};

static struct version parse_version(const char *text)
{
	struct version version = { 0 };
	char *rest;

	version.major = strtoul(text, &rest, 10);
	if (*rest == '.')
		version.minor = strtoul(rest + 1, &rest, 10);
	if (*rest == '.')
		version.patch = strtoul(rest + 1, NULL, 10);
	return version;
}

bool usercopy_version_is_fixed(const struct utsname *kernel)
{
	struct version version = parse_version(kernel->release);
	/* Debian calls every 6.1 "6.1.0", and has the true number here. */
	const char *debian = strstr(kernel->version, " Debian ");

	if (version.major != 6)
		return version.major > 6;
	if (debian)
		version.patch = parse_version(debian + strlen(" Debian ")).patch;
	return version.minor >= 4 || (version.minor == 3 && version.patch >= 10) ||
	       (version.minor == 1 && version.patch >= 36);
}

static bool is_hardening_turned_off(void)
{
	char *options;
	bool is_off;

	if (file_read_path("/proc/cmdline", 64 * KIB, &options, NULL))
		return false;
	is_off = strstr(options, "hardened_usercopy=off");
	free(options);
	return is_off;
}

static bool is_built_without_hardening(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	bool is_without =
		types && btf__find_by_name_kind(types, "__check_object_size", BTF_KIND_FUNC) < 0;

	btf__free(types);
	return is_without;
}

static enum finding watch_reads(struct usercopy_bpf *bpf)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	uint64_t word = 0;

	bpf->bss->source = (uintptr_t)&word;
	if (usercopy_bpf__attach(bpf) ||
	    bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.try_reads), &run) || run.retval)
		return NOT_SEEN;
	if (bpf->bss->lookups_by_atomic_read)
		return TAKES_LOCK;
	/* A read that may sleep takes the lock even with the fix, which proves that the kprobe
	 * works. */
	return bpf->bss->lookups_by_sleeping_read ? TAKES_NO_LOCK : NOT_SEEN;
}

static enum finding ask_kernel(void)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct usercopy_bpf *bpf = usercopy_bpf__open_and_load();
	enum finding finding = bpf ? watch_reads(bpf) : NOT_SEEN;

	usercopy_bpf__destroy(bpf);
	if (finding == NOT_SEEN && (is_hardening_turned_off() || is_built_without_hardening()))
		finding = TAKES_NO_LOCK;
	libbpf_set_print(print);
	return finding;
}

int usercopy_check(struct error *error)
{
	struct utsname kernel = { 0 };

	uname(&kernel);
	switch (usercopy_version_is_fixed(&kernel) ? TAKES_NO_LOCK : ask_kernel()) {
	case TAKES_LOCK:
		return fail(
			error, -EOPNOTSUPP,
			"this kernel (%s) can lock up when a profiler reads a stack: it lacks the fix d319f344561d. " REMEDY,
			kernel.release);
	case NOT_SEEN:
		return fail(
			error, -EOPNOTSUPP,
			"this kernel (%s) may lock up when a profiler reads a stack: it is older than the fix d319f344561d, and has no working kprobes to show a backport. " REMEDY,
			kernel.release);
	default:
		return 0;
	}
}
