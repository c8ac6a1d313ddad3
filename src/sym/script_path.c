#include "sym/script_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void script_url_to_path(char *name)
{
	const char *from = name + strlen("file://");

	if (!text_starts_with(name, "file:///"))
		return;
	/* A query, as in import('./a.js?v=2'), is no part of the path. */
	while (*from && *from != '?' && *from != '#') {
		if (from[0] == '%' && isxdigit((unsigned char)from[1]) &&
		    isxdigit((unsigned char)from[2])) {
			*name++ = (char)strtoul((char[]){ from[1], from[2], '\0' }, NULL, 16);
			from += 3;
		} else {
			*name++ = *from++;
		}
	}
	*name = '\0';
}
