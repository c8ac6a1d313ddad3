/* Name look-ups: the C library's, which run on the thread pool, and c-ares's queries. */
#include "lib/call.bpf.h"

const volatile uint8_t dns_slot;

struct lookup {
	struct open_call call;
	char host[MAX_CALL_TEXT];
};

OPEN_CALLS(struct lookup) lookups SEC(".maps");
/* A new entry starts as a copy of this, because the stack has no room for one. */
static const struct lookup empty_lookup;

/* A thread makes one call at a time. A query is known by the argument for its callback. */
static __always_inline struct open_call_key key_of(const struct thread *thread, uint32_t name,
						   uint64_t query)
{
	if (name < LOOKUP_FIRST_QUERY)
		return (struct open_call_key){ thread->pid, name, thread->tid };
	return (struct open_call_key){ thread->pid, LOOKUP_FIRST_QUERY, query };
}

static __always_inline uint64_t sixth_argument(struct pt_regs *ctx)
{
#ifdef __TARGET_ARCH_arm64
	return ctx->regs[5];
#else
	return ctx->r9;
#endif
}

/* getaddrinfo(host, ...), getnameinfo(...), ares_query(channel, host, ...) and its like. */
SEC("uprobe")
int BPF_KPROBE(on_lookup_begin, void *first, void *second)
{
	uint32_t name = hook_cookie(ctx);
	struct open_call_key key;
	struct lookup *lookup;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	key = key_of(&thread, name, sixth_argument(ctx));
	if (name < LOOKUP_FIRST_QUERY && bpf_map_lookup_elem(&lookups, &key))
		count_drop(&thread, FAMILY_DNS, DROP_DNS_NO_RETURN);
	bpf_map_update_elem(&lookups, &key, &empty_lookup, BPF_ANY);
	lookup = bpf_map_lookup_elem(&lookups, &key);
	if (!lookup) {
		count_drop(&thread, FAMILY_DNS, DROP_DNS_UNTRACKED);
		return 0;
	}
	if (name != LOOKUP_GETNAMEINFO && name != LOOKUP_REVERSE)
		bpf_probe_read_user_str(lookup->host, sizeof(lookup->host),
					name == LOOKUP_GETADDRINFO ? first : second);
	if (!job_asker(&lookup->call.asker))
		ask_here(ctx, &thread, &lookup->call.asker);
	lookup->call.start = bpf_ktime_get_ns();
	return 0;
}

/* At a return instruction of the first two, or at Node's QueryWrap::Callback(query, status, ...).
 */
SEC("uprobe")
int BPF_KPROBE(on_lookup_end, uint64_t query, int status)
{
	uint64_t now = bpf_ktime_get_ns(), duration_ns;
	struct call_thread *own;
	uint32_t name = hook_cookie(ctx);
	struct open_call_key key;
	struct lookup *lookup;
	THREAD(thread);
	int returned = (int)PT_REGS_RC(ctx);

	__asm__ volatile("" : "+r"(returned), "+r"(status));
	if (!hook_hit(ctx, &thread))
		return 0;
	if (name < LOOKUP_FIRST_QUERY)
		status = returned;

	key = key_of(&thread, name, query);
	lookup = bpf_map_lookup_elem(&lookups, &key);
	if (!lookup)
		return 0;
	duration_ns = now - lookup->call.start;
	count_call(&thread, FAMILY_DNS, dns_slot, name, duration_ns);
	if (status)
		count_error(&thread, FAMILY_DNS, dns_slot, name, status);
	own = own_storage(&call_threads);
	if (!own) {
		count_drop(&thread, FAMILY_DNS, DROP_DNS_UNTRACKED);
	} else if (end_call(&thread, FAMILY_DNS, dns_slot, &lookup->call, duration_ns,
			    &own->line.line)) {
		own->line.name = name;
		own->line.result = status;
		bpf_probe_read_kernel_str(own->line.text, sizeof(own->line.text), lookup->host);
		send_call(&thread, &own->line);
	}
	bpf_map_delete_elem(&lookups, &key);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
