#pragma once

/* Turns every %XX but %00 into its byte. `out` may be `text`, or before it. */
void url_decode(char *out, const char *text);
