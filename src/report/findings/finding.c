#include "report/findings/finding.h"

#include <string.h>

#include "base/hash.h"

void findings_add(struct findings *findings, const struct finding *finding)
{
	findings->out_of_memory |= !vec_push(&findings->list, *finding);
}

void findings_free(struct findings *findings)
{
	vec_free(&findings->list);
}

const char *rule_name(enum rule rule)
{
#define RULE_NAME(ID, name) [RULE_##ID] = #name,
	static const char *const names[RULE_COUNT] = { RULES(RULE_NAME) };

	return names[rule];
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { [SEVERITY_NOTICE] = "notice",
					     [SEVERITY_WARNING] = "warning",
					     [SEVERITY_CRITICAL] = "critical" };

	return names[severity];
}

static uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 0;
}

uint64_t finding_identity(const struct finding *finding)
{
	/* These two are about a statement, and name its route once they know it; and the reverse.
	 */
	bool is_of_statement =
		finding->rule == RULE_SLOW_CALL || finding->rule == RULE_FAILED_CALLS;
	bool is_of_route = finding->rule == RULE_SLOW_ROUTE;
	uint64_t parts[] = {
		finding->rule,
		finding->blind_spot,
		hash_text(finding->subject.service),
		finding->subject.pid,
		hash_text(finding->subject.thread),
		is_of_statement ? 0 : hash_text(finding->method),
		is_of_statement ? 0 : hash_text(finding->route),
		hash_text(finding->rpc_method),
		is_of_route ? 0 : hash_text(finding->statement),
		is_of_route ? 0 : hash_text(finding->address),
		is_of_route ? 0 : hash_text(finding->port),
		hash_text(finding->stream),
		is_of_statement ? 0 : hash_text(finding->profile),
	};

	return hash_bytes(parts, sizeof(parts));
}
