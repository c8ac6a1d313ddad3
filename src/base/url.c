#include "base/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The byte of a %XX at `text`, or 0. */
static unsigned char escaped_byte(const char *text)
{
	if (text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
	    !isxdigit((unsigned char)text[2]))
		return 0;
	return strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
}

void url_decode(char *out, const char *text)
{
	while (*text) {
		unsigned char byte = escaped_byte(text);

		*out++ = (char)(byte ? byte : *text);
		text += byte ? 3 : 1;
	}
	*out = '\0';
}

void url_to_path(char *name)
{
	if (!text_starts_with(name, "file:///"))
		return;
	/* A query, as in import('./a.js?v=2'), is no part of the path. */
	name[strcspn(name, "?#")] = '\0';
	url_decode(name, name + strlen("file://"));
}
