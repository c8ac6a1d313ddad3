#pragma once

#include <stddef.h>

/* From 0 to 63, or -1 for any other byte. */
int base64_digit(char byte);

/* Decodes up to the first byte that is no digit, in place, and adds a NUL. Returns the size. */
size_t base64_decode(char *text);
