/* HTTP methods as small numbers. */
#pragma once

#include "portable.h"

#define METHOD_SIZE 16
#define MAX_METHODS 64

enum http_method {
	METHOD_OTHER,
	METHOD_GET,
	METHOD_POST,
	METHOD_HEAD,
	METHOD_CONNECT,
};

/* Those that Node's parser accepts, the common ones first. */
static const char http_methods[MAX_METHODS][METHOD_SIZE] __attribute__((aligned(8))) = {
	"_OTHER",   "GET",	  "POST",	"HEAD",	  "CONNECT", "PUT",
	"DELETE",   "PATCH",	  "OPTIONS",	"TRACE",  "QUERY",   "ACL",
	"BIND",	    "CHECKOUT",	  "COPY",	"LINK",	  "LOCK",    "M-SEARCH",
	"MERGE",    "MKACTIVITY", "MKCALENDAR", "MKCOL",  "MOVE",    "NOTIFY",
	"PROPFIND", "PROPPATCH",  "PURGE",	"REBIND", "REPORT",  "SEARCH",
	"SOURCE",   "SUBSCRIBE",  "UNBIND",	"UNLINK", "UNLOCK",  "UNSUBSCRIBE",
};

/* The method whose name, padded with NULs, is these two words. */
GLOBAL_FUNCTION int http_method_of(uint64_t first, uint64_t second)
{
	for (uint64_t i = METHOD_GET; first && i < MAX_METHODS; i++) {
		const char *name = http_methods[bounded(i, MAX_METHODS)];

		if (WORD_AT(name) == first && WORD_AT(name + 8) == second)
			return i;
	}
	return METHOD_OTHER;
}

PORTABLE_INLINE const char *http_method_name(uint64_t method)
{
	return http_methods[method < MAX_METHODS ? method : METHOD_OTHER];
}
