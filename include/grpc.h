/* gRPC calls, as BPF and user space share them. */
#pragma once

#include "core.h"

#define GRPC_PATH_SIZE 192	/* "/shop.Cart/Get" must be shorter by two */
#define KNOWN_GRPC_METHODS 4096 /* of all processes, that BPF need not tell of again */

/* In the order of their numbers. */
#define GRPC_STATUSES(X)                                                                           \
	X(OK)                                                                                      \
	X(CANCELLED)                                                                               \
	X(UNKNOWN)                                                                                 \
	X(INVALID_ARGUMENT)                                                                        \
	X(DEADLINE_EXCEEDED)                                                                       \
	X(NOT_FOUND)                                                                               \
	X(ALREADY_EXISTS)                                                                          \
	X(PERMISSION_DENIED)                                                                       \
	X(RESOURCE_EXHAUSTED)                                                                      \
	X(FAILED_PRECONDITION)                                                                     \
	X(ABORTED)                                                                                 \
	X(OUT_OF_RANGE)                                                                            \
	X(UNIMPLEMENTED)                                                                           \
	X(INTERNAL)                                                                                \
	X(UNAVAILABLE)                                                                             \
	X(DATA_LOSS)                                                                               \
	X(UNAUTHENTICATED)

#define GRPC_STATUS_ID(NAME) GRPC_##NAME,
enum grpc_status {
	GRPC_STATUSES(GRPC_STATUS_ID) GRPC_STATUS_COUNT
};

/* A call's result is the id of its method, with its status in the low bits. Id 0 is no method. */
#define GRPC_STATUS_MASK 0xffULL

struct grpc_method_record {
	struct record record;
	uint64_t id;
	char path[GRPC_PATH_SIZE];
};
