/*
 * The ends of Node processes, and their restarts. A process is known here from its first thread on,
 * so one that fails before it can be watched is still counted.
 */
#pragma once

#include "family/tracee.h"

struct life {
	uint32_t pid, parent;
	char *service;	   /* NULL where it was gone before it could be identified */
	uint64_t start;	   /* monotonic */
	uint64_t known_at; /* likewise */
	uint64_t command;  /* a hash of its arguments as it started; 0 where that was not seen */
	uint32_t restarts; /* in a row, that led to it */
	bool has_served, is_watched;
	bool was_missing; /* at the last sweep */
};

/* A process that has ended, and that a new one may replace. */
struct vacancy {
	struct life life;
	struct exit_record end;
	struct end_explanation explanation; /* only until it is reported */
	bool has_failed, is_reported;
};

struct lives {
	struct session *session;
	struct table running; /* of struct life */
	size_t next_sweep;
	VEC(struct vacancy) vacancies; /* oldest first */
};

void lives_init(struct lives *lives, struct session *session);
void lives_free(struct lives *lives);

/*
 * A Node process in scope: one that is starting, or one that is now watched, or first one and then
 * the other. Returns whether it replaces one that ended before it was watched.
 */
bool lives_add(struct lives *lives, const struct target *target, const char *service);
/* A program that was gone before anything could be learnt of it. */
void lives_add_unidentified(struct lives *lives, uint32_t pid);
const struct life *lives_find(const struct lives *lives, uint32_t pid);
/* For a process that is no target after all. */
void lives_forget(struct lives *lives, uint32_t pid);
/* An exec makes it another program, unless it is the exec that made it Node. */
void lives_exec(struct lives *lives, const struct record *exec);
void lives_end(struct lives *lives, const struct exit_record *end);
