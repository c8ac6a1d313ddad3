/* What the families that time calls by name have in common: syscall, fs, dns, pool, func and usdt.
 */
#pragma once

#include "hook.h"

#define MAX_CALL_TEXT 256
/* Begun and not ended, over all processes, in each family. */
#define MAX_OPEN_CALLS 65536

/* The first label of both is the event's slot, and the second the family's number for the name. */
enum call_tally {
	TALLY_CALL,
	TALLY_CALL_ERROR, /* the third is the family's code for it */
};

struct call_line {
	struct line_record line;
	uint32_t name;
	int32_t fd;
	int64_t result;
	char text[MAX_CALL_TEXT]; /* a path or a host; may be empty */
};

/* In a key's kind: another event holds the same call. */
#define OPEN_CALL_REPEATS (1U << 31)

struct open_call_key {
	uint32_t pid;
	uint32_t kind; /* what else tells it from others with that id */
	uint64_t id;
};

/* syscall and fs */

#define MAX_SYSCALLS 512
#define MAX_IO_URING_OPCODES 64
#define NO_FD (-1)
#define MAX_ERRNO 4095

enum syscall_drop {
	DROP_SYSCALL_STACK_BUDGET,
	DROP_SYSCALL_UNTRACKED,
};

/* Which argument says what a system call acts on. */
enum syscall_subject {
	SUBJECT_NONE,
	SUBJECT_FD,
	SUBJECT_PATH,	 /* the first */
	SUBJECT_AT_PATH, /* the second, after a directory's descriptor */
};

struct syscall_choice {
	uint32_t slots; /* a bit for each syscall: event that matches it */
	uint8_t first_slot;
	uint8_t subject; /* enum syscall_subject */
	bool is_fs;	 /* with SUBJECT_FD, only where that is a file's */
};

/* pool */

/* libuv's enum uv__work_kind. */
enum job_kind {
	JOB_WORK,
	JOB_FS,
	JOB_DNS,
	JOB_KINDS,
};

/* The cookie of a hook where jobs are submitted. */
enum job_submitter {
	BY_WORK_SUBMIT,
	BY_QUEUE_WORK,
	BY_IO_URING,
};

/* A pool name is its job's kind, doubled, plus its phase. A line's result is the wait. */
enum job_phase {
	PHASE_WAIT,
	PHASE_RUN,
};

enum pool_drop {
	DROP_POOL_UNTRACKED,
};

/* dns: a hook's cookie is its name. */

enum lookup_name {
	LOOKUP_GETADDRINFO,
	LOOKUP_GETNAMEINFO,
	LOOKUP_FIRST_QUERY, /* c-ares, by the type of record */
	LOOKUP_REVERSE = LOOKUP_FIRST_QUERY,
};

enum dns_drop {
	DROP_DNS_UNTRACKED,
	DROP_DNS_NO_RETURN,
};

/* func */

/* What an instruction does to the call that runs it. */
enum func_end {
	FUNC_NO_END,
	FUNC_RETURN,
	FUNC_RESTART,	      /* may jump back to the function's entry, which is then no new call */
	FUNC_TAIL_CALL,	      /* may jump to a callee whose returns are hooked */
	FUNC_CALLEE_RETURN,   /* ends the call if it did */
	FUNC_UNFOLLOWED_JUMP, /* may leave for code that is not hooked */
};

#define FUNC_NAME_BITS 13
#define FUNC_INDEX_BITS 7

union func_cookie {
	uint32_t bits;
	struct {
		uint32_t name : FUNC_NAME_BITS;	     /* shared by overloads and clones */
		uint32_t function : FUNC_INDEX_BITS; /* among its event's */
		uint32_t slot : 5;
		uint32_t end : 3; /* enum func_end */
		uint32_t is_entry : 1;
		uint32_t is_endless : 1; /* none of its ends is hooked */
		uint32_t is_part : 1;	 /* split off a function, which goes on in it */
		uint32_t is_repeat : 1;	 /* an earlier event already times it */
	};
};

enum func_drop {
	DROP_FUNC_UNTRACKED,
	DROP_FUNC_NO_RETURN,
};

/* usdt: a name is 0 or the id of a label. */

#define MAX_USDT_TEXT 64
#define MAX_USDT_LABELS 4096
#define USDT_LABEL_OTHER 1

enum usdt_role {
	USDT_SINGLE,
	USDT_START,
	USDT_END,
};

union usdt_cookie {
	uint32_t bits;
	struct {
		uint16_t slot, role;
	};
};

/* Arguments count from 1 here, and 0 is none. */
struct usdt_choice {
	uint8_t start_join, end_join, label;
	bool joins_text;
};

struct usdt_value {
	uint64_t number;
	char text[MAX_USDT_TEXT]; /* what it points at, if anything */
};

/* Only `count` arguments are sent. */
struct usdt_line {
	struct line_record line;
	uint64_t label;
	uint16_t count;
	uint16_t unreadable, is_signed; /* a bit for each */
	struct usdt_value arguments[MAX_USDT_ARGUMENTS];
};

enum usdt_drop {
	DROP_USDT_UNTRACKED,
	DROP_USDT_NO_END,
	DROP_USDT_UNREADABLE,
	DROP_USDT_LABELS_FULL,
};
