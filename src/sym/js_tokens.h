/* Steps over a few tokens of JavaScript. Each is short, so that time stays linear on any text. */
#pragma once

#include <stdbool.h>

#define MAX_WORD_LENGTH 256

bool js_is_word_byte(char byte);
const char *js_skip_word(const char *start);
const char *js_skip_blanks(const char *at);
/* What follows `keyword` and its blanks, or NULL. */
const char *js_after_keyword(const char *at, const char *keyword);
/* What follows "function", "async function*" or the like, or NULL. */
const char *js_after_function_keyword(const char *at);
/* Whether an arrow function starts here. It may have TypeScript's annotations. */
bool js_is_arrow_function(const char *at);
