#pragma once

/* Turns every %XX but %00 into its byte. `out` may be `text`, or before it. */
void url_decode(char *out, const char *text);
/* Turns a file: URL into its path, in place. Any other name stays as it is. */
void url_to_path(char *name);
