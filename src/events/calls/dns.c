/* The `dns` event: dns.lookup() and lookupService() in the C library, dns.resolve() in c-ares. */
#include <netdb.h>
#include <string.h>

#include "base/text.h"
#include "events/calls/calls.h"
#include "hooks/hooks.h"

#include "dns.skel.h"

#define QUERY_LABEL "c-ares"

/* From LOOKUP_FIRST_QUERY on. Node has a class TYPETraits for each. */
static const struct query_type {
	const char *traits, *name;
} query_types[] = {
	{ "Reverse", "reverse" },   { "A", "resolve A" },	  { "Aaaa", "resolve AAAA" },
	{ "Any", "resolve ANY" },   { "Caa", "resolve CAA" },	  { "Cname", "resolve CNAME" },
	{ "Mx", "resolve MX" },	    { "Naptr", "resolve NAPTR" }, { "Ns", "resolve NS" },
	{ "Ptr", "resolve PTR" },   { "Soa", "resolve SOA" },	  { "Srv", "resolve SRV" },
	{ "Tlsa", "resolve TLSA" }, { "Txt", "resolve TXT" },
};

struct dns_state {
	struct dns_bpf *bpf;
};

static struct dns_bpf *bpf_of(const struct session *session)
{
	return ((struct dns_state *)session->states[FAMILY_DNS])->bpf;
}

static const char *lookup_name(uint64_t name)
{
	if (name < LOOKUP_FIRST_QUERY)
		return name == LOOKUP_GETADDRINFO ? "getaddrinfo" : "getnameinfo";
	return query_types[(name - LOOKUP_FIRST_QUERY) % ARRAY_SIZE(query_types)].name;
}

/* As Node puts them in `error.code`. */
static const char *error_name(uint64_t name, int64_t code)
{
	static const char *const of_libc[] = {
		[-EAI_BADFLAGS] = "EAI_BADFLAGS",     [-EAI_NONAME] = "ENOTFOUND",
		[-EAI_AGAIN] = "EAI_AGAIN",	      [-EAI_FAIL] = "EAI_FAIL",
		[-EAI_NODATA] = "ENOTFOUND",	      [-EAI_FAMILY] = "EAI_FAMILY",
		[-EAI_SOCKTYPE] = "EAI_SOCKTYPE",     [-EAI_SERVICE] = "EAI_SERVICE",
		[-EAI_ADDRFAMILY] = "EAI_ADDRFAMILY", [-EAI_MEMORY] = "EAI_MEMORY",
		[-EAI_SYSTEM] = "EAI_SYSTEM",	      [-EAI_OVERFLOW] = "EAI_OVERFLOW",
	};
	static const char *const of_ares[] = {
		[1] = "ENODATA", "EFORMERR",	 "ESERVFAIL",
		"ENOTFOUND",	 "ENOTIMP",	 "EREFUSED",
		"EBADQUERY",	 "EBADNAME",	 "EBADFAMILY",
		"EBADRESP",	 "ECONNREFUSED", "ETIMEOUT",
		"EOF",		 "EFILE",	 "ENOMEM",
		"EDESTRUCTION",	 "EBADSTR",	 [24] = "ECANCELLED",
	};
	const char *known = NULL;

	if (name < LOOKUP_FIRST_QUERY && code < 0 && code > -(int64_t)ARRAY_SIZE(of_libc))
		known = of_libc[-code];
	if (name >= LOOKUP_FIRST_QUERY && code > 0 && code < (int64_t)ARRAY_SIZE(of_ares))
		known = of_ares[code];
	return known ?: "EUNKNOWN";
}

static int open_dns(struct session *session, struct bpf_object_skeleton **skeleton,
		    struct error *error)
{
	struct dns_bpf *bpf = dns_bpf__open_opts(session_open_options(session));

	if (!bpf)
		return fail_no_memory(error);
	((struct dns_state *)session->states[FAMILY_DNS])->bpf = bpf;
	bpf->rodata->takes_stacks =
		calls_configure(session, EVENT_BIT(EVENT_DNS), bpf->rodata->call_events);
	bpf->rodata->dns_slot = session_event_config(session, EVENT_DNS).slot;
	*skeleton = bpf->skeleton;
	return 0;
}

static void close_dns(struct session *session)
{
	dns_bpf__destroy(bpf_of(session));
}

static struct hook hook_for(const struct tracee *tracee, uint32_t name, bool is_end)
{
	struct dns_bpf *bpf = bpf_of(tracee->session);

	return (struct hook){ is_end ? bpf->progs.on_lookup_end : bpf->progs.on_lookup_begin,
			      session_event(tracee->session, EVENT_DNS),
			      name < LOOKUP_FIRST_QUERY ? lookup_name(name) : QUERY_LABEL, name };
}

static int hook_libc(struct tracee *tracee, enum lookup_name name, struct error *error)
{
	struct hook begin = hook_for(tracee, name, false), end = hook_for(tracee, name, true);
	struct symbol symbol;
	const struct module *libc = calls_find_library(tracee, begin.label, &symbol);

	if (!libc)
		return fail(error, -ENOENT,
			    "process %u has no %s, so its look-ups cannot be timed.", tracee->pid,
			    begin.label);
	return hook_returns(tracee, &end, libc, &symbol, error)
		       ?: hook_function(tracee, &begin, libc, &symbol, error);
}

struct callback_search {
	struct tracee *tracee;
	struct error *error;
	size_t count;
	bool takes_records; /* and not bytes: Node then calls c-ares's newer function */
};

/* Node's own function that sends a query is often inlined, but a callback cannot be. */
static int hook_callback(const struct symbol *symbol, void *context)
{
	static const char scope[] = "_ZN4node10cares_wrap9QueryWrapINS0_";
	struct callback_search *search = context;

	if (!symbol->is_function || !text_starts_with(symbol->name, scope) ||
	    strchr(symbol->name, '.'))
		return 0;
	for (size_t type = 0; type < ARRAY_SIZE(query_types); type++) {
		struct hook end = hook_for(search->tracee, LOOKUP_FIRST_QUERY + type, true);
		const char *traits = query_types[type].traits;
		char member[64];

		snprintf(member, sizeof(member), "%zu%sTraitsEE8CallbackE",
			 strlen(traits) + strlen("Traits"), traits);
		if (!text_starts_with(symbol->name + strlen(scope), member))
			continue;
		search->count++;
		search->takes_records |= strstr(symbol->name, "ares_dns_record") != NULL;
		return hook_function(search->tracee, &end,
				     symbolizer_node_module(search->tracee->symbolizer), symbol,
				     search->error);
	}
	return 0;
}

static int hook_queries(struct tracee *tracee, struct error *error)
{
	struct hook query = hook_for(tracee, LOOKUP_REVERSE + 1, false);
	struct hook reverse = hook_for(tracee, LOOKUP_REVERSE, false);
	struct callback_search search = { tracee, error };
	int result = binary_for_each_symbol(symbolizer_node_module(tracee->symbolizer)->binary,
					    SYMBOLS_ALL, hook_callback, &search);

	if (!search.count)
		result = fail(
			error, -ENOENT,
			"the Node of process %u is stripped, so dns.resolve() is not timed; dns.lookup() is. Install its debug symbols.",
			tracee->pid);
	if (result >= 0)
		result = hook_function_named(
			tracee, &query, search.takes_records ? "ares_query_dnsrec" : "ares_query",
			error);
	if (result >= 0)
		result = hook_function_named(tracee, &reverse, "ares_gethostbyaddr", error);
	if (result >= 0)
		return 0;
	hooks_detach_labelled(tracee, QUERY_LABEL);
	tracee_set_hook_up(tracee, query.event, QUERY_LABEL, false);
	return result;
}

static int attach_dns(struct tracee *tracee, struct error *error)
{
	int err = hook_libc(tracee, LOOKUP_GETADDRINFO, error);
	struct error why;

	if (!err && hook_libc(tracee, LOOKUP_GETNAMEINFO, &why))
		tracee_warn(tracee, "%s", why.message);
	if (!err && hook_queries(tracee, &why))
		tracee_warn(tracee, "%s", why.message);
	return err;
}

static void detach_dns(struct tracee *tracee)
{
	calls_forget(tracee, bpf_of(tracee->session)->maps.lookups);
}

static void on_line(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct call_line *line = (const struct call_line *)record;
	struct field fields[3] = { TEXT_FIELD("name", lookup_name(line->name)) };
	size_t count = 1;

	(void)size;
	if (line->text[0])
		fields[count++] = TEXT_FIELD("host", line->text);
	if (line->result)
		fields[count++] = TEXT_FIELD("error", error_name(line->name, line->result));
	tracee_add_line(tracee, &line->line, fields, count);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	calls_add_tally(tracee, key, tally, lookup_name(key->labels[1]),
			error_name(key->labels[1], (int64_t)key->labels[2]));
}

const struct family dns_family = {
	.id = FAMILY_DNS,
	.name = "dns",
	.events = EVENT_BIT(EVENT_DNS),
	.hooks = "uprobes on getaddrinfo, getnameinfo and Node's c-ares queries",
	.drop_reasons = { [DROP_DNS_UNTRACKED] = "dns_untracked",
			  [DROP_DNS_NO_RETURN] = "dns_no_return" },
	.state_size = sizeof(struct dns_state),
	.open = open_dns,
	.close = close_dns,
	.attach = attach_dns,
	.detach = detach_dns,
	.on_record = on_line,
	.on_tally = on_tally,
};
