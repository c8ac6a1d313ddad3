/* What `doctor` finds out. Every event is really loaded, and with a target attached. */
#pragma once

#include "session/recorder.h"

enum verdict {
	VERDICT_OK,
	VERDICT_PARTLY,
	VERDICT_FAILED,
	VERDICT_UNTRIED,
};

struct checked_hook {
	const char *name;
	bool is_up;
};

/* Its texts belong to the examination. */
struct check {
	const char *name;
	enum verdict verdict;
	bool is_essential;
	VEC(const char *) messages; /* causes and remedies */
	VEC(struct checked_hook) hooks;
};

struct checks {
	VEC(struct check) list;
};

struct examination {
	struct checks host, target, events;
	VEC(struct process) processes;
	struct strings texts;
	bool out_of_memory;
};

/* `options` may choose no target, but not a command. Returns 0 or -ENOMEM; free it either way. */
int examine(const struct recorder_options *options, struct examination *examination);
void examination_free(struct examination *examination);
