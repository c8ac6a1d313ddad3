#include "base/url.h"

#include <ctype.h>
#include <stdlib.h>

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
