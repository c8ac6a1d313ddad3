/* The events that nodeprof knows, and the user's choice among them. */
#pragma once

#include "base/error.h"
#include "core.h"
#include "family/event_list.h"
#include "model/recording.h"

#define EVENT_ID(ID, ...) EVENT_##ID,
enum event_id {
	EVENT_TYPES(EVENT_ID) EVENT_COUNT
};

#define EVENT_BIT(id) (1U << (id))
#define ALL_EVENTS (~0U)

struct event_type {
	const char *name, *summary;
	enum weight_unit unit;
	bool by_default;
	bool needs_stacks;    /* for the findings */
	const char *argument; /* what follows "NAME:", for --help; NULL where nothing does */
	const char *example;  /* with an argument that Node seldom calls, for `doctor` to try */
};

extern const struct event_type event_types[EVENT_COUNT];

#define MAX_EVENT_TEXT 256

struct chosen_event {
	enum event_id id;
	char text[MAX_EVENT_TEXT];  /* "gc", "func:uv_run" */
	bool was_named;		    /* with -e, and not only by default */
	bool is_implied;	    /* by another, and not chosen at all */
	struct event_config config; /* the command turns on stacks and lines */
};

struct event_set {
	size_t count;
	struct chosen_event events[MAX_SLOTS]; /* by slot */
	bool is_default; /* so that the first -e replaces it, and later ones add */
};

void event_set_default(struct event_set *set);
/* Applies one -e: "a,b", or "+a". */
int event_set_parse(struct event_set *set, const char *text, struct error *error);
/* Adds `id` where the set has `by` but lacks it, and has room. */
void event_set_imply(struct event_set *set, enum event_id id, enum event_id by);
/* Adds what tells where requests wait and who makes calls, if the set has those. */
void event_set_imply_awaits(struct event_set *set);
/* The first of that type, or NULL. */
const struct chosen_event *event_set_find(const struct event_set *set, enum event_id id);

/* "uv_run" of "func:uv_run". */
const char *chosen_event_argument(const struct chosen_event *event);
