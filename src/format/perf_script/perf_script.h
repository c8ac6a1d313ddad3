/*
 * The text of `perf script`. A sample is a line, and with `perf record -g` a line for each frame:
 *
 *   COMMAND [PID/]TID [[CPU]] SECONDS: [PERIOD] [EVENT:] [ADDRESS SYMBOL (FILE)]
 *           ADDRESS SYMBOL[+0xOFFSET] [(FILE)]
 */
#pragma once

#include "format/input.h"

bool perf_script_recognises(const struct input *input);
int perf_script_read(struct input *input);
