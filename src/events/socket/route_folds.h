/*
 * The learned routes of one service, whichever of its processes served them.
 *
 * Words can be variables too: /tags/red, /tags/blue. Once a position has had MAX_SEGMENT_VALUES
 * values, they are all folded into :id, the earlier ones too. A scanner also brings that many, so
 * where most were never served, only those that were not found are folded.
 */
#pragma once

#include "base/vec.h"
#include "model/metrics.h"
#include "route.h"

#define ROUTE_VARIABLE ":id"
#define ROUTE_TEXT_SIZE (ROUTE_PATH_SIZE + MAX_ROUTE_SEGMENTS * sizeof(ROUTE_VARIABLE))
/* Those that were folded included. */
#define MAX_SERVICE_ROUTES 10000

struct learned_route {
	uint32_t folded_into; /* an id, or 0 */
	bool was_served;      /* with a status other than 4xx */
	bool was_not_found;
};

struct route_folds {
	struct strings texts;
	VEC(struct learned_route) routes; /* by the id of the text */
	/* Hashes of the prefixes that are folded: "/tags/" for every value, "/admin" for one. */
	struct table prefixes;
	bool has_news;
};

typedef VEC(struct route_fold) route_fold_list;

void route_folds_init(struct route_folds *folds);
void route_folds_free(struct route_folds *folds);

/* The id of a template, or 0 where there is no room for it. */
uint32_t route_folds_add(struct route_folds *folds, const char *template);
/* What it is called now. The text holds as long as `folds`. */
const char *route_folds_text(const struct route_folds *folds, uint32_t id);
void route_folds_note_answer(struct route_folds *folds, uint32_t id, unsigned status);

/* Folds what is due, and adds it to `made`. After -ENOMEM the next call does the rest. */
int route_folds_update(struct route_folds *folds, route_fold_list *made);
