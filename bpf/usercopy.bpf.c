/* Shows whether reading user memory takes the vmalloc lock. src/session/usercopy.c says why. */
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

/* Globals can be mapped by user space, which always puts them in vmalloc memory. */
uint64_t destination;
uint64_t source; /* a user address */
uint64_t reader; /* the thread, while it reads */
uint32_t lookups, lookups_by_sleeping_read, lookups_by_atomic_read;

SEC("kprobe/find_vmap_area")
int on_vmalloc_lookup(void *ctx)
{
	if (bpf_get_current_pid_tgid() == reader)
		lookups++;
	return 0;
}

/* Runs in a system call, with no lock held, where both reads are safe on any kernel. */
SEC("syscall")
int try_reads(void *ctx)
{
	long failed;

	reader = bpf_get_current_pid_tgid();
	failed = bpf_copy_from_user(&destination, sizeof(destination), (void *)source);
	lookups_by_sleeping_read = lookups;
	failed |= bpf_probe_read_user(&destination, sizeof(destination), (void *)source);
	lookups_by_atomic_read = lookups - lookups_by_sleeping_read;
	reader = 0;
	return failed != 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
