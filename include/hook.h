/* What user space tells a uprobe's program: its cookie, its budget and where its arguments are. */
#pragma once

#include "core.h"

/* Budgets for all processes together: one for each event that has hooks in a process. */
#define MAX_HOOK_BUDGETS 8192
/* Distinct ways of passing arguments, over all USDT sites. */
#define MAX_USDT_SPECS 512
#define MAX_USDT_ARGUMENTS 12

/* What a trap costs the target, between an instruction that is emulated and one that is stepped. */
#define HOOK_TRAP_NS 2500
/* What hooks may cost in one burst, before their rate counts. */
#define HOOK_BURST_NS 500000000ULL

union hook_cookie {
	uint64_t bits;
	struct {
		uint32_t own; /* the family's */
		uint16_t budget;
		uint16_t usdt_spec;
	};
};

/* A leaky bucket of the time that hooks took from the target. */
struct hook_budget {
	uint64_t repaid_at; /* monotonic */
	uint64_t cost_ns;   /* in all */
	uint32_t divisor;   /* they may take one part in so many of a core */
	uint32_t is_spent;
};

enum usdt_place {
	USDT_UNREADABLE,
	USDT_CONSTANT, /* `value` */
	USDT_REGISTER, /* `base`, shifted right by `value` bits */
	USDT_MEMORY,   /* at `base` + (`index` << `scale`) + `value` */
};

#define USDT_NO_REGISTER 0xff

struct usdt_argument {
	int64_t value;
	uint8_t place;	     /* enum usdt_place */
	uint8_t base, index; /* words of the kernel's struct pt_regs */
	uint8_t scale;
	uint8_t size; /* 1, 2, 4 or 8 */
	bool is_signed;
	uint8_t reserved[2];
};

struct usdt_spec {
	uint64_t count;
	struct usdt_argument arguments[MAX_USDT_ARGUMENTS];
};
