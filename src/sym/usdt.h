/* The USDT probes that a binary declares in its .note.stapsdt section. */
#pragma once

#include "hook.h"
#include "sym/binary.h"

/* One place where a probe fires. Addresses are the file's own; texts hold during the visit. */
struct usdt_site {
	const char *provider, *name;
	const char *arguments; /* in the assembler's syntax: "-4@%esi 8@16(%rbp)" */
	uint64_t address;
	uint64_t semaphore; /* or 0 */
};

typedef int usdt_visitor(const struct usdt_site *site, void *context);

/* Both visit each site until `visit` returns non-zero, and return that. */
int usdt_for_each_site(const struct binary *binary, usdt_visitor *visit, void *context);
/* `base` is the address of .stapsdt.base, or 0. Stops at a malformed note. */
int usdt_parse_notes(const void *notes, size_t size, uint64_t base, usdt_visitor *visit,
		     void *context);

struct usdt_syntax {
	enum {
		USDT_X86_64,
		USDT_ARM64
	} machine;
	/* A variable's address in the process, or 0. May be NULL. */
	uint64_t (*find_variable)(const char *name, void *context);
	void *context;
};

#ifdef __aarch64__
#define USDT_THIS_MACHINE USDT_ARM64
#else
#define USDT_THIS_MACHINE USDT_X86_64
#endif

/* An argument that is not understood, such as a floating-point one, is USDT_UNREADABLE. */
void usdt_parse_spec(const char *arguments, const struct usdt_syntax *syntax,
		     struct usdt_spec *spec);
