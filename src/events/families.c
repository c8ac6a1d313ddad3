#include "family/family.h"

static const struct family *const families[FAMILY_COUNT] = {
	[FAMILY_CORE] = &core_family,	  [FAMILY_UNWIND] = &unwind_family,
	[FAMILY_CPU] = &cpu_family,	  [FAMILY_GC] = &gc_family,
	[FAMILY_STALL] = &stall_family,	  [FAMILY_SOCKET] = &socket_family,
	[FAMILY_TLS] = &tls_family,	  [FAMILY_HTTP2] = &http2_family,
	[FAMILY_OFFCPU] = &offcpu_family, [FAMILY_SYSCALL] = &syscall_family,
	[FAMILY_DNS] = &dns_family,	  [FAMILY_POOL] = &pool_family,
	[FAMILY_ALLOC] = &alloc_family,	  [FAMILY_DEOPT] = &deopt_family,
	[FAMILY_FUNC] = &func_family,	  [FAMILY_USDT] = &usdt_family,
};

const struct family *family_by_id(enum family_id id)
{
	return families[id];
}
