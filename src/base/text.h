/* Strings, and keeping a target's text from being anything but text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/*
 * Turns a file's bytes into UTF-8 without byte order marks. They are UTF-16 where a mark says so.
 * Nothing else is guessed: invalid UTF-8 stays, and so does binary data. `*bytes` is from malloc(),
 * has a NUL at `*size`, and may be replaced. -EILSEQ for UTF-16 that cannot be read, or -ENOMEM.
 */
int text_decode(char **bytes, size_t *size);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *text_basename(const char *path);

/* Copies as much as fits, always terminated. */
void text_copy(char *out, size_t size, const char *text);

/* Parses all of `text` as a decimal number within [min, max]. */
bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/* Decodes the character at `text` and returns its length, or 0 where that is not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code_point);
/* Writes one to four bytes and returns how many. */
size_t utf8_encode(char *out, uint32_t code_point);

/* Writes control characters, invalid UTF-8 and the bytes in `also` as %XX. */
void text_write_escaped(FILE *out, const char *text, const char *also);
/* The same into a buffer, cut at a whole character. Returns `out`. */
char *text_escape(char *out, size_t size, const char *text, const char *also);
