/* The marked objects of a copy, as the model's graph. */
#pragma once

#include "model/heap_graph.h"
#include "v8/census/names.h"
#include "v8/census/trace.h"

/* Gives `write` the graph as the latest trace marked it, and returns what that does. */
int v8_graph_export(struct v8_graph *graph, struct v8_names *names, heap_graph_writer *write,
		    void *context);
