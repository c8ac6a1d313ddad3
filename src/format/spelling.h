/* How files spell what the model holds as numbers. */
#pragma once

#include "model/recording.h"

const char *frame_kind_name(enum frame_kind kind);
const char *weight_unit_name(enum weight_unit unit);

/* These take NULL, and give `otherwise` or TIER_UNKNOWN for a name that they do not know. */
enum frame_kind frame_kind_named(const char *name, enum frame_kind otherwise);
enum weight_unit weight_unit_named(const char *name, enum weight_unit otherwise);
enum tier tier_named(const char *name);
