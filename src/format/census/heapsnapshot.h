/* V8's .heapsnapshot, which Chrome DevTools opens. */
#pragma once

#include <stdio.h>

#include "model/heap_graph.h"

/* The stream's errors stick, and are the caller's to check. */
void heapsnapshot_write(FILE *out, struct heap_graph *graph);
