#include "session/families.h"

#define LIST_FAMILY(ID, name) [FAMILY_##ID] = &name##_family,
const struct family *const all_families[FAMILY_COUNT] = { FAMILIES(LIST_FAMILY) };
