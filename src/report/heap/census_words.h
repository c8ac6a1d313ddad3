/* A "census" event in words, or the part of an exit that repeats one. */
#pragma once

#include "report/words.h"

/* "Session: 81,000 objects, 61 MB, up 9,000 in 1.0 min"; "" where the event has no census. */
struct words census_class_words(const struct event *event);
/* "held by Map ← cache, a variable in /srv/app/cache.js", or why no holder is known. */
struct words census_holder_words(const struct event *event);
