/* Keeping the call tree of a long time within a size. */
#pragma once

#include "model/recording.h"

#define NAME_RARE_CALLS "[rare calls]"

/*
 * If the tree has more than `most_nodes`, replaces the rarest parts of stacks by NAME_RARE_CALLS,
 * to leave room for more. Each stack keeps its common outer part, its innermost JavaScript
 * frame and its innermost frame, so totals and self weights stay exact. Rare is judged for each
 * profile and service. Events keep their stacks whole. The recording must have no ticks,
 * and after a failure is only fit to be freed.
 */
int rare_stacks_shorten(struct recording *recording, uint32_t most_nodes);
