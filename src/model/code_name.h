/* What V8 calls a piece of code in a perf map or its log, such as "JS:*parse /app.js:1:15". */
#pragma once

#include "model/frame.h"

#define MAX_CODE_NAME 8192

/* The frame that `name` stands for, in the styles of Node 16 to 26. Its texts go in `storage`. */
void code_name_parse(const char *name, struct frame *frame, char storage[MAX_CODE_NAME]);
