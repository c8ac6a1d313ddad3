/* A command's start-up: which module is being compiled, and when it first listens. */
#include "startup.h"
#include "kernel/socket.h"
#include "lib/hook.bpf.h"
#include "lib/sleep.bpf.h"

/* The low bits of a string's type, which are the same in every V8 that is supported. */
#define STRING_FORM 7
#define STRING_SEQUENTIAL 0
#define STRING_CONS 1
#define STRING_THIN 5
#define STRING_ONE_BYTE 8
#define MAX_STRING_LINKS 4
/* In ScriptCompiler::Source, which is part of V8's public interface. */
#define SOURCE_NAME 8

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, MAX_LISTENS);
	__type(value, struct listen_call);
} listens SEC(".maps");

static __always_inline uint32_t port_of(struct task_struct *task, uint32_t descriptor)
{
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = NULL;
	struct socket *socket;
	struct sock *sock;

	bpf_probe_read_kernel(&file, sizeof(file), files + descriptor);
	socket = BPF_CORE_READ(file, private_data);
	sock = BPF_CORE_READ(socket, sk);
	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX)
		return 0;
	return BPF_CORE_READ(sock, __sk_common.skc_num);
}

/*
 * Of every process, since a child of the command may listen before it is watched. The inspector's
 * own port is opened on another thread.
 */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_listen, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct listen_call call = {};
	struct control *control;

	if (CALL_NUMBER(regs) != __NR_listen || result || task->pid != task->tgid)
		return 0;
	control = get_control();
	call.time = bpf_ktime_get_ns();
	call.pid = control ? task_pid(control, task) : 0;
	call.port = port_of(task, CALL_FIRST_ARGUMENT(regs));
	if (call.pid)
		bpf_map_push_elem(&listens, &call, BPF_ANY);
	return 0;
}

static __always_inline uint64_t word_at(uint64_t address)
{
	uint64_t word;

	read_user(NULL, &word, sizeof(word), address);
	return word;
}

/* A name that was joined, or used as a key, is a link to the string that has its letters. */
static __always_inline void copy_name(struct compile_record *compile, uint64_t string)
{
	uint32_t length, own_length;
	uint16_t type;
	uint64_t size;

	read_user(NULL, &length, sizeof(length), string - 1 + offsetof(struct v8_name, length));
	for (int links = 0; links < MAX_STRING_LINKS; links++) {
		read_user(NULL, &type, sizeof(type),
			  word_at(string - 1) - 1 + offsetof(struct v8_map, type));
		if ((type & STRING_FORM) != STRING_CONS && (type & STRING_FORM) != STRING_THIN)
			break;
		string = word_at(string - 1 + offsetof(struct v8_name, text));
	}
	read_user(NULL, &own_length, sizeof(own_length),
		  string - 1 + offsetof(struct v8_name, length));
	compile->is_two_byte = !(type & STRING_ONE_BYTE);
	size = (uint64_t)length << compile->is_two_byte;
	barrier_var(size);
	if ((type & STRING_FORM) == STRING_SEQUENTIAL && own_length == length &&
	    size <= MAX_COMPILED_NAME &&
	    !read_user(NULL, compile->name, size, string - 1 + offsetof(struct v8_name, text)))
		compile->size = size;
}

/* ScriptCompiler::CompileFunction() and CompileModule(), whose second argument is the Source. */
SEC("uprobe")
int on_compile(struct pt_regs *ctx)
{
	struct compile_record *compile;
	THREAD(thread);

	if (!hook_hit(ctx, &thread) || thread.tid != thread.pid)
		return 0;
	compile = bpf_ringbuf_reserve(&ring, sizeof(*compile), 0);
	if (!compile) {
		count_drop(&thread, FAMILY_CORE, DROP_RING_FULL);
		return 0;
	}
	compile->record = record_of(&thread, FAMILY_STARTUP, 0, bpf_ktime_get_ns());
	compile->size = 0;
	copy_name(compile, word_at(word_at(PT_REGS_PARM2(ctx) + SOURCE_NAME)));
	bpf_ringbuf_submit(compile, BPF_RB_NO_WAKEUP);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
