/* How files spell what struct frame holds as numbers. */
#pragma once

#include "model/frame.h"

const char *frame_kind_name(enum frame_kind kind);
/* These take NULL, and give `otherwise` or TIER_UNKNOWN for a name that they do not know. */
enum frame_kind frame_kind_named(const char *name, enum frame_kind otherwise);
enum tier tier_named(const char *name);
