/* The maps that all hooks share: their budgets, and the places of USDT arguments. Only for hooks.c.
 */
#pragma once

#include "hook.h"
#include "family/family.h"

/* Each successful hold needs one release. */
int hook_maps_hold(const struct session *session);
void hook_maps_release(void);

/* A fresh budget of one part in `divisor` of a core. Returns its index, or -ENOSPC. */
int hook_budget_open(uint32_t divisor);
bool hook_budget_is_spent(uint16_t index);
/* What its hooks have cost so far. */
uint64_t hook_budget_cost(uint16_t index);
void hook_budget_spend(uint16_t index);
void hook_budget_close(uint16_t index);

/* Returns the index of `spec` in the kernel's map, where equal ones share an entry. */
int hook_usdt_spec_add(const struct session *session, const struct usdt_spec *spec);
