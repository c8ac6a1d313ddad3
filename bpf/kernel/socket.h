/* The kernel's socket types. As in vmlinux.h, only the members that are read. */
#pragma once

#include "vmlinux.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define MSG_PEEK 2
#define SOL_SOCKET 1
#define SO_ERROR 4
#define EINTR 4
#define EAGAIN 11
#define EEXIST 17
#define ECONNRESET 104
#define EISCONN 106
#define EALREADY 114
#define EINPROGRESS 115
#define ECANCELED 125

#define TCP_SYN_SENT 2
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LISTEN 10

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr;
};

struct refcount_struct {
	atomic_t refs;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	__u32 sk_max_ack_backlog;
	struct refcount_struct sk_wmem_alloc;
	int sk_sndbuf;
};

struct socket {
	struct sock *sk;
};

struct inet_connection_sock {
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	__u64 tcp_mstamp, first_tx_mstamp;
	__u32 rcv_nxt, copied_seq, snd_una, write_seq, data_segs_in;
};

struct sk_buff {
	char cb[48]; /* for TCP, it starts with the sequence numbers of its first byte and its end
		      */
};

struct sockaddr_un {
	unsigned short sun_family;
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct pipe_inode_info {
	unsigned int head, tail, max_usage;
};

struct bpf_iter__task_file {
	struct task_struct *task;
	__u32 fd;
	struct file *file;
};

#pragma clang attribute pop
