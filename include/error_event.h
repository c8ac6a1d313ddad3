/* The `error` event, as BPF and user space share it. */
#pragma once

#include "allowance.h"
#include "v8.h"

#define MAX_ERROR_LINEAGE 4
#define RECENT_ERRORS 8
#define STACK_BUCKETS 8

enum error_record {
	RECORD_ERROR_CLASS,
	RECORD_ERROR_LINE,
	RECORD_ERROR_CRASH,
	RECORD_ERRORS_OVERDRAWN,
};

/* A class is known by a hash, which is 0 where it could not be read. */
struct error_class_record {
	struct record record;
	uint64_t class;
	struct v8_frame
		lineage[MAX_ERROR_LINEAGE]; /* its constructor, then those that it extends */
};

/* For a line and for a crash. */
struct error_line {
	struct line_record line;
	uint64_t class;
};

enum error_tally {
	TALLY_ERRORS,	   /* labels: class; the sum is what they cost the target */
	TALLY_ERROR_STACK, /* labels: stack, route, class << 32 | tid; the sum is their weight */
};

/* Enough to recognise an error if it ends the process. Of its message, no letter is read. */
struct recent_error {
	uint64_t constructor, base; /* SharedFunctionInfos: its own, and the built-in one */
	uint64_t message;	    /* its address, until the collector moves it */
	uint64_t stack;
	uint32_t message_length, class;
};

struct error_process {
	struct allowance allowance;
	uint64_t stacks_repaid_at[STACK_BUCKETS]; /* by class */
	uint64_t error_count;			  /* of the main thread, for `recent` */
	struct recent_error recent[RECENT_ERRORS];
};
