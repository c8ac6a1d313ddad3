/* Kernel types for the families that time calls. */
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr___call {
	const unsigned char *name;
};

struct dentry___call {
	struct qstr___call d_name;
};

struct path___call {
	struct dentry___call *dentry;
};

struct super_block___call {
	unsigned long s_magic;
};

struct inode___call {
	unsigned short i_mode;
	struct super_block___call *i_sb;
};

struct file___call {
	struct path___call f_path;
	struct inode___call *f_inode;
};

struct io_cqe___call {
	__u64 user_data;
	__s32 res;
};

struct io_kiocb___call {
	__u8 opcode;
	struct io_cqe___call cqe;
};

#pragma clang attribute pop
