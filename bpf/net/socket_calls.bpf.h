/* The system calls that concern sockets, as they return. Their arguments are still in place. */
#pragma once

#include "net/call.bpf.h"

enum call_type {
	CALL_NONE,
	CALL_POLL,
	CALL_CLOSE,
	CALL_SHUTDOWN,
	CALL_ACCEPT,
	CALL_CONNECT,
	CALL_GET_OPTION,
	/* The rest move bytes: each is a layout, plus CALL_RECEIVES for reads. */
	CALL_BUFFER = 8,
	CALL_ADDRESSED = 10, /* a buffer, and flags */
	CALL_VECTORS = 12,
	CALL_MESSAGE = 14,
	CALL_MESSAGES = 16,
};

#define CALL_RECEIVES 1
#define MAX_CALL_NUMBER 512

#if defined(__TARGET_ARCH_x86)
#define BY_ARCH(x86, arm64) x86
#else
#define BY_ARCH(x86, arm64) arm64
#endif

#define READ_CALL_NUMBER BY_ARCH(0, 63)
#define WRITEV_CALL_NUMBER BY_ARCH(20, 66)

static const uint8_t call_types[MAX_CALL_NUMBER] = {
	[BY_ARCH(1, 64)] = CALL_BUFFER,			     /* write */
	[BY_ARCH(19, 65)] = CALL_VECTORS + CALL_RECEIVES,    /* readv */
	[BY_ARCH(45, 207)] = CALL_ADDRESSED + CALL_RECEIVES, /* recvfrom */
	[BY_ARCH(44, 206)] = CALL_ADDRESSED,		     /* sendto */
	[BY_ARCH(47, 212)] = CALL_MESSAGE + CALL_RECEIVES,   /* recvmsg */
	[BY_ARCH(46, 211)] = CALL_MESSAGE,		     /* sendmsg */
	[BY_ARCH(299, 243)] = CALL_MESSAGES + CALL_RECEIVES, /* recvmmsg */
	[BY_ARCH(307, 269)] = CALL_MESSAGES,		     /* sendmmsg */
	[BY_ARCH(3, 57)] = CALL_CLOSE,
	[BY_ARCH(48, 210)] = CALL_SHUTDOWN,
	[BY_ARCH(42, 203)] = CALL_CONNECT,
	[BY_ARCH(43, 202)] = CALL_ACCEPT,
	[BY_ARCH(288, 242)] = CALL_ACCEPT,    /* accept4 */
	[BY_ARCH(55, 209)] = CALL_GET_OPTION, /* getsockopt */
	[BY_ARCH(281, 22)] = CALL_POLL,	      /* epoll_pwait */
	[441] = CALL_POLL,		      /* epoll_pwait2 */
#if defined(__TARGET_ARCH_x86)
	[232] = CALL_POLL, /* epoll_wait */
#endif
};

#define CALL_NUMBER(at) ((uint32_t)(at)->BY_ARCH(orig_ax, syscallno))
#define CALL_ARGUMENT_1(at) ((at)->BY_ARCH(di, orig_x0))
#define CALL_ARGUMENT_2(at) ((at)->BY_ARCH(si, regs[1]))
#define CALL_ARGUMENT_3(at) ((at)->BY_ARCH(dx, regs[2]))
#define CALL_ARGUMENT_4(at) ((at)->BY_ARCH(r10, regs[3]))

/* A call that is a system call, which has returned. The rest is filled in only for the general
 * path. */
struct system_call {
	struct call call;
	uint64_t second, third, fourth; /* arguments */
	long result;
	enum call_type type;
};

static __always_inline enum call_type call_type(const struct pt_regs *regs)
{
	uint64_t number = CALL_NUMBER(regs);

	/* These two make a request, and the table is cold by then. */
	if (number == READ_CALL_NUMBER)
		return CALL_BUFFER + CALL_RECEIVES;
	if (number == WRITEV_CALL_NUMBER)
		return CALL_VECTORS;
	return number < MAX_CALL_NUMBER ? call_types[bounded(number, MAX_CALL_NUMBER)] : CALL_NONE;
}

/* struct mmsghdr, which starts with a struct msghdr. */
struct user_message {
	uint64_t name, name_size, vectors, vector_count, control, control_size, flags;
	uint32_t size;
};

static __always_inline uint64_t message_vectors(uint64_t message)
{
	uint64_t vectors;

	bpf_probe_read_user(&vectors, sizeof(vectors), &((struct user_message *)message)->vectors);
	return vectors;
}

struct message_sum {
	struct user_message *messages;
	uint64_t *bytes;
};

static long add_message(uint32_t index, struct message_sum *sum)
{
	uint32_t size;

	bpf_probe_read_user(&size, sizeof(size), &sum->messages[index].size);
	*sum->bytes += size;
	return 0;
}

/* For sendmsg() and its kin, whose second argument is `address`. */
GLOBAL_FUNCTION int describe_messages(struct call *call, int layout, uint64_t address)
{
	uint64_t count;

	if (!call)
		return 0;
	if (layout == CALL_MESSAGES) {
		count = call->size;
		call->size = 0;
		bpf_loop(count, add_message, &(struct message_sum){ (void *)address, &call->size },
			 0);
	}
	input_from_vectors(&call->input, message_vectors(address), call->size);
	return 0;
}

/* Right for a call that moved bytes, unless it takes messages. */
static __always_inline void describe_bytes(struct call *call, enum call_type type, uint64_t address,
					   uint64_t result)
{
	call->size = result;
	if (type < CALL_VECTORS)
		input_from_buffer(&call->input, address, result);
	else
		input_from_vectors(&call->input, address, result);
}

/* read(), write(), readv() or writev(), as libuv uses for streams. */
static __always_inline bool is_plain_transfer(enum call_type type)
{
	return (type & ~CALL_RECEIVES) == CALL_BUFFER || (type & ~CALL_RECEIVES) == CALL_VECTORS;
}

/* A peek leaves its bytes to be read again. */
static __always_inline bool is_peek(const struct system_call *made)
{
	if (made->type == CALL_MESSAGE + CALL_RECEIVES)
		return made->third & MSG_PEEK;
	return (made->type == CALL_ADDRESSED + CALL_RECEIVES ||
		made->type == CALL_MESSAGES + CALL_RECEIVES) &&
	       made->fourth & MSG_PEEK;
}
