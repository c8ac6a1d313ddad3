/* The families that nodeprof is built with, as include/families.h lists them. */
#pragma once

#include "family/family.h"

extern const struct family *const all_families[FAMILY_COUNT];
