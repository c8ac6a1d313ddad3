/* The `db` event, as BPF and user space share it. */
#pragma once

#include "core.h"

/* Of all processes together. */
#define MAX_DB_CONNECTIONS 16384
#define MAX_PIPELINED_CALLS 65536
#define MAX_PREPARED_STATEMENTS 16384
#define MAX_KNOWN_STATEMENTS 65536
/* Of one process. Past the first a new statement is known by its operation alone. */
#define MAX_STATEMENTS 2000
#define MAX_OPERATIONS 300

#define STATEMENT_SIZE 4096

enum db_system {
	DB_NO_SYSTEM,
	DB_POSTGRESQL,
	DB_MYSQL,
	DB_REDIS,
	DB_MONGODB,
	DB_SYSTEM_COUNT,
};

/* A statement's id is the hash of its normalised text, or one of these. */
#define STATEMENT_UNKNOWN 0
#define STATEMENT_PREPARED_EARLIER 1

/*
 * A call's error is 0 for none. Else it is the server's code: a number, or for PostgreSQL and Redis
 * a word of up to eight letters. Or it has one of these bits.
 */
#define DB_ERRNO (1ULL << 63) /* the connection ended, and the rest says how */
#define DB_ERROR_WITHOUT_CODE (1ULL << 7)

enum db_drop {
	DROP_DB_CONNECTIONS_FULL,
	DROP_DB_PIPELINE_FULL,
	DROP_DB_FRAMING_LOST,
	DROP_DB_CALL_NOT_SEEN,
	DROP_DB_NOT_UNDERSTOOD,
	DROP_DB_STATEMENT_UNREADABLE,
	DROP_DB_STATEMENTS_FULL,
};

/* Part of struct socket_process. */
struct db_process {
	uint32_t statement_count; /* in known_statements */
	bool has_connections;
	bool hears_tls;		/* the hook for TLS's reads is in place */
	uint64_t sampled_until; /* the end of the latest window of `await`; UINT64_MAX during one */
};

struct statement_key {
	uint32_t pid, zero;
	uint64_t id;
};

/* The labels of the family's one tally, which is a histogram. */
struct db_outcome {
	uint64_t statement;
	uint64_t peer; /* a hash, with these in its low bits */
	uint64_t error;
};

#define DB_SYSTEM_MASK 7ULL
#define DB_HELD 8ULL

enum db_record {
	RECORD_STATEMENT,
	RECORD_DB_PEER,
	RECORD_DB_CALL,
	RECORD_DB_WAKE,
};

/* Sent once, and only as long as its text. */
struct statement_record {
	struct record record;
	uint64_t id;
	uint64_t system;
	uint8_t text[STATEMENT_SIZE + 32]; /* words are read and written past its end */
};

struct db_peer_record {
	struct record record;
	uint64_t id;
	struct peer peer;
};

/* A call that has ended, if it is to be a line of a trace or a window is open. */
struct db_call_record {
	struct line_record line;
	struct db_outcome outcome;
	uint64_t read_at; /* of its reply; 0 unless a window is open */
	bool is_line;
};

/* In a window: a chain of awaits that the replies in one read have woken. */
struct db_wake_record {
	struct record record;
	uint64_t read_at;
	uint64_t stack;
	uint64_t route, request; /* 0 where it works for none; a request is known by its start */
};
