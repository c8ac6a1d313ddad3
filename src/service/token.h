/* The secret that opens everything but /metrics and /healthz. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define MAX_TOKEN_LENGTH 512

struct token {
	char text[MAX_TOKEN_LENGTH + 1]; /* zeroes to its end; empty matches nothing */
};

/* Reads the file, or where there is none makes it, mode 0600, with a new token. */
int token_load(const char *path, struct token *token, struct error *error);

/* Takes a time that does not depend on the token. */
bool token_matches(const struct token *token, const char *offered);
