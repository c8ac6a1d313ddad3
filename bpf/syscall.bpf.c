/* System calls by name, and file operations: the same calls, or their like through io_uring. */
#include "lib/call.bpf.h"
#include "kernel/call.h"

#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_REGULAR 0100000
#define FILE_TYPE_DIRECTORY 0040000
#define ANON_INODE_FS_MAGIC 0x09041934
#define STACK_BUDGET_DIVISOR 10

/* In libuv 1.x, whose ABI is stable. */
#define UV_FS 6
#define UV_REQ_T_TYPE 8
#define UV_FS_T_PATH 104

const volatile struct syscall_choice syscalls[MAX_SYSCALLS];
const volatile uint8_t fs_slot;
/* The system call that does the same, plus one; 0 where it is no file operation. */
const volatile uint16_t io_uring_syscalls[MAX_IO_URING_OPCODES];

struct syscall_thread {
	struct open_call call; /* its start is 0 between calls */
	uint64_t duration_ns;
	uint64_t path; /* in the process, or 0 */
	uint64_t stacks_repaid_at;
	bool is_fs;
	struct call_line line;
};

THREAD_STORAGE(struct syscall_thread) syscall_threads SEC(".maps");
OPEN_CALLS(struct open_call) ring_operations SEC(".maps");

static __always_inline const volatile struct syscall_choice *chosen(uint64_t number)
{
	__asm__ volatile("" : "+r"(number));
	if (number >= MAX_SYSCALLS || (!syscalls[number].slots && !syscalls[number].is_fs))
		return NULL;
	return &syscalls[number];
}

static __always_inline struct file___call *file_of(uint32_t fd)
{
	struct fdtable *table = BPF_CORE_READ(bpf_get_current_task_btf(), files, fdt);
	struct file___call *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* Recent kernels mark an eventfd and its kind as regular files too. */
static __always_inline bool is_real_file(struct file___call *file)
{
	struct inode___call *inode = BPF_CORE_READ(file, f_inode);
	uint32_t type = BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK;

	return (type == FILE_TYPE_REGULAR || type == FILE_TYPE_DIRECTORY) &&
	       BPF_CORE_READ(inode, i_sb, s_magic) != ANON_INODE_FS_MAGIC;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_syscall_enter, struct pt_regs *regs, long number)
{
	const volatile struct syscall_choice *choice = chosen(number);
	struct file___call *file = NULL;
	struct syscall_thread *own;
	THREAD(thread);
	uint64_t first;

	if (!choice || !watched(&thread))
		return 0;
	own = own_storage(&syscall_threads);
	if (!own) {
		count_drop(&thread, FAMILY_SYSCALL, DROP_SYSCALL_UNTRACKED);
		return 0;
	}
	first = PT_REGS_PARM1_CORE_SYSCALL(regs);
	own->line.name = number;
	own->line.fd = NO_FD;
	own->line.text[0] = '\0';
	own->is_fs = choice->is_fs;
	own->path = 0;
	if (choice->subject == SUBJECT_PATH) {
		own->path = first;
	} else if (choice->subject == SUBJECT_AT_PATH) {
		own->path = PT_REGS_PARM2_CORE_SYSCALL(regs);
	} else if (choice->subject == SUBJECT_FD) {
		own->line.fd = (int32_t)first;
		file = file_of(first);
		if (!is_real_file(file))
			own->is_fs = false;
		else if (call_event(own->is_fs ? fs_slot : choice->first_slot)->lines)
			bpf_probe_read_kernel_str(own->line.text, sizeof(own->line.text),
						  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	}
	own->call.start = own->is_fs || choice->slots ? bpf_ktime_get_ns() : 0;
	return 0;
}

/* A tracepoint is cheap enough to stay, so only stacks have a budget: they pause while it is spent.
 */
static __always_inline void find_asker(void *ctx, const struct thread *thread,
				       struct syscall_thread *own, uint64_t now)
{
	struct asker *asker = &own->call.asker;
	uint64_t debt = own->stacks_repaid_at > now ? own->stacks_repaid_at - now : 0;

	if (job_asker(asker))
		return;
	*asker = (struct asker){ 0, current_route(), thread->tid };
	if (debt > HOOK_BURST_NS * STACK_BUDGET_DIVISOR) {
		count_drop(thread, FAMILY_SYSCALL, DROP_SYSCALL_STACK_BUDGET);
		return;
	}
	asker->stack = capture_stack(ctx, thread, 0);
	own->stacks_repaid_at =
		now + debt + walk_cost(bpf_ktime_get_ns() - now) * STACK_BUDGET_DIVISOR;
}

/* Global, so that the verifier checks it once. */
GLOBAL_FUNCTION int report_syscall(uint32_t slot, bool is_repeat)
{
	struct syscall_thread *own = existing_storage(&syscall_threads);
	struct thread thread;
	int64_t result;
	bool has_line;

	if (!own || !watched(&thread))
		return 0;
	has_line = end_call(&thread, FAMILY_SYSCALL, slot, &own->call, own->duration_ns,
			    &own->line.line);
	if (is_repeat)
		return 0;
	result = own->line.result;
	count_call(&thread, FAMILY_SYSCALL, slot, own->line.name, own->duration_ns);
	if (result < 0 && result >= -MAX_ERRNO)
		count_error(&thread, FAMILY_SYSCALL, slot, own->line.name, -result);
	if (!has_line)
		return 0;
	/* Only now, when the kernel has surely paged it in. */
	if (own->path)
		bpf_probe_read_user_str(own->line.text, sizeof(own->line.text), (void *)own->path);
	send_call(&thread, &own->line);
	return 0;
}

/* Of several patterns that match, each has its own stacks, but the call is counted once. */
static long report_to_slot(uint32_t slot, const uint32_t *slots)
{
	uint32_t bit = 1U << (slot % MAX_SLOTS);

	if (*slots & bit)
		report_syscall(slot, *slots & (bit - 1));
	return *slots >> (slot % MAX_SLOTS) <= 1;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall_exit, struct pt_regs *regs, long result)
{
#ifdef __TARGET_ARCH_arm64
	uint64_t number = regs->syscallno;
#else
	uint64_t number = regs->orig_ax;
#endif
	const volatile struct syscall_choice *choice = chosen(number);
	struct syscall_thread *own = choice ? existing_storage(&syscall_threads) : NULL;
	THREAD(thread);
	uint32_t slots;
	uint64_t now;

	if (!own || !own->call.start)
		return 0;
	now = bpf_ktime_get_ns();
	slots = choice->slots;
	if (own->line.name == number && watched(&thread)) {
		own->duration_ns = now - own->call.start;
		own->line.result = result;
		if (takes_stacks && ((own->is_fs && wants_stack(fs_slot, own->duration_ns)) ||
				     (slots && wants_stack(choice->first_slot, own->duration_ns))))
			find_asker(ctx, &thread, own, now);
		if (own->is_fs)
			report_syscall(fs_slot, false);
		bpf_loop(MAX_SLOTS, report_to_slot, &slots, 0);
	}
	own->call.start = 0;
	return 0;
}

static __always_inline uint32_t io_uring_syscall(const struct io_kiocb___call *request)
{
	uint64_t opcode = BPF_CORE_READ(request, opcode);

	__asm__ volatile("" : "+r"(opcode));
	return opcode < MAX_IO_URING_OPCODES ? io_uring_syscalls[opcode] : 0;
}

/* Of the uv_fs_t that libuv tags its requests with; 0 where the tag is something else. */
static __always_inline uint64_t libuv_path(uint64_t tag)
{
	uint64_t path = 0;
	uint32_t type = 0;

	bpf_probe_read_user(&type, sizeof(type), (void *)(tag + UV_REQ_T_TYPE));
	if (type == UV_FS)
		bpf_probe_read_user(&path, sizeof(path), (void *)(tag + UV_FS_T_PATH));
	return path;
}

/* These two run on the ring's own threads, which belong to the process. User space attaches them.
 */
SEC("raw_tp")
int BPF_PROG(on_ring_submit, const struct io_kiocb___call *request)
{
	struct open_call call = {}, *queued;
	struct open_call_key key = {};
	THREAD(thread);

	if (!bpf_core_type_exists(struct io_kiocb___call) || !watched(&thread) ||
	    !io_uring_syscall(request))
		return 0;
	key.pid = thread.pid;
	key.id = BPF_CORE_READ(request, cqe.user_data);
	queued = bpf_map_lookup_elem(&queued_jobs, &key);
	if (queued) {
		call.asker = queued->asker;
		bpf_map_delete_elem(&queued_jobs, &key);
	}
	key.id = (uint64_t)request;
	call.start = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&ring_operations, &key, &call, BPF_ANY))
		count_drop(&thread, FAMILY_SYSCALL, DROP_SYSCALL_UNTRACKED);
	return 0;
}

SEC("raw_tp")
int BPF_PROG(on_ring_complete, void *io_ring, const struct io_kiocb___call *request)
{
	struct open_call_key key = { .id = (uint64_t)request };
	struct syscall_thread *own;
	struct open_call *call;
	THREAD(thread);

	if (!bpf_core_type_exists(struct io_kiocb___call) || !watched(&thread))
		return 0;
	key.pid = thread.pid;
	call = bpf_map_lookup_elem(&ring_operations, &key);
	if (!call)
		return 0;
	own = own_storage(&syscall_threads);
	/* A thread in a traced system call of its own has no room for a second operation. */
	if (own && !own->call.start) {
		own->call = *call;
		own->duration_ns = bpf_ktime_get_ns() - call->start;
		own->path = libuv_path(BPF_CORE_READ(request, cqe.user_data));
		own->line.name = io_uring_syscall(request) - 1;
		own->line.fd = NO_FD;
		own->line.result = BPF_CORE_READ(request, cqe.res);
		own->line.text[0] = '\0';
		report_syscall(fs_slot, false);
		own->call.start = 0;
	} else {
		count_drop(&thread, FAMILY_SYSCALL, DROP_SYSCALL_UNTRACKED);
	}
	bpf_map_delete_elem(&ring_operations, &key);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
