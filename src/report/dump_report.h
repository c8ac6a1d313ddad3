/* A dump for people and for programs. The stream's errors stick. */
#pragma once

#include <stdio.h>

#include "model/dump.h"
#include "model/recording.h"

void dump_report_print(FILE *out, const struct process *process, const struct dump *dump);
void dump_report_write_json(FILE *out, const struct process *process, const struct dump *dump);
