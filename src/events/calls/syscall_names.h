/* This architecture's system calls, and which of them are file operations. */
#pragma once

#include "base/error.h"
#include "call.h"

struct syscall_names {
	char *by_number[MAX_SYSCALLS]; /* NULL where there is none */
};

void syscall_names_load(struct syscall_names *names);
void syscall_names_free(struct syscall_names *names);
/* "" for a number that has no name. */
const char *syscall_name(const struct syscall_names *names, uint64_t number);

/* Sets `subject` and `is_fs`. */
void syscall_describe(const char *name, struct syscall_choice *choice);
/* The system call that does what this opcode of io_uring does to a file, or -1. */
int syscall_for_io_uring(unsigned opcode);

/* "ENOENT"; the kernel's own codes too. */
const char *syscall_error_name(uint64_t code);
