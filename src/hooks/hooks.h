/* Uprobes on a watched process: attached by name, kept within a rate budget, detached together. */
#pragma once

#include "family/family.h"

struct hook {
	struct bpf_program *program;
	/* It is detached with this event's other hooks when they fire too often. */
	const struct chosen_event *event;
	const char *label; /* for nodeprof_probe_up */
	uint32_t cookie;   /* for hook_cookie() in BPF */
	/* The event can do without it. Such hooks have a budget of their own, and are detached
	 * alone. */
	bool is_optional;
	/* A counter rests on it, and it fires only a few times for each: it is never detached. */
	bool is_for_counting;
};

struct hook_site {
	uint64_t address;
	uint32_t cookie; /* instead of the hook's */
};

/* At the entry of `symbol` of `module`. */
int hook_function(struct tracee *tracee, const struct hook *hook, const struct module *module,
		  const struct symbol *symbol, struct error *error);
/* At each of its return instructions. Nothing here ever replaces a return address. */
int hook_returns(struct tracee *tracee, const struct hook *hook, const struct module *module,
		 const struct symbol *symbol, struct error *error);
/* At places in one function that src/sym/exits.h found, in their order. `name` is for errors. */
int hook_sites(struct tracee *tracee, const struct hook *hook, const struct module *module,
	       const char *name, const struct hook_site *sites, size_t count, struct error *error);
/* As entry_find(), with a message. */
int hook_find_entry(const struct tracee *tracee, const struct module *module,
		    const struct symbol *symbol, uint64_t *address, struct error *error);
/*
 * At the function with that mangled name, and its clones, in the first module that has it.
 * Returns how many it hooked, or -ENOENT.
 */
int hook_function_named(struct tracee *tracee, const struct hook *hook, const char *name,
			struct error *error);
/* At every site of that probe in modules from index `first_module` on. Returns how many: maybe 0.
 */
int hook_usdt(struct tracee *tracee, const struct hook *hook, const char *provider,
	      const char *name, size_t first_module, struct error *error);

bool hooks_are_over_budget(const struct tracee *tracee, const struct chosen_event *event);
/* Detaches those with this label, without waiting. */
void hooks_detach_labelled(struct tracee *tracee, const char *label);

/* For the session itself. */
/* Between opening an object and loading it. */
void hooks_prepare(struct bpf_object *object);
/* Detaches what is over its budget. */
void hooks_poll(struct tracee *tracee, uint64_t now);
/* Starts detaching all of a process's hooks, and frees them. */
void hooks_detach_all(struct tracee *tracee);
/* Returns once everything that was being detached is. */
void hooks_wait_for_detach(void);
