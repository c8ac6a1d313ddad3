/* Naming the gRPC methods of one process, which BPF knows by id. */
#pragma once

#include "base/table.h"
#include "grpc.h"

/* Further methods of one process are named OVERFLOW_LABEL. */
#define MAX_GRPC_METHODS 1000

void grpc_methods_init(struct table *methods);
void grpc_methods_learn(struct table *methods, const struct grpc_method_record *record);

/* These take a call's result. The name is "shop.Cart/Get", or NULL where none was learned. */
const char *grpc_method_name(const struct table *methods, uint64_t result);
const char *grpc_status_name(uint64_t result);
