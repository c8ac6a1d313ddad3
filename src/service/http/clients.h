/*
 * The open connections, and the memory that their answers hold. When either passes its limit the
 * client that has dawdled longest is cut off, so stuck clients can crowd out only each other.
 */
#pragma once

#include <stddef.h>

#include "base/macros.h"

#define MAX_CLIENTS 256
#define MAX_UNSENT_BYTES (32 * MIB)

struct client;

/* NULL when memory ran out; the others accept that. `fd` must stay open until client_remove(). */
struct client *client_add(int fd);
void client_remove(struct client *client);

/* While its answer is being made a client is not to blame for waiting. */
void client_begin_work(struct client *client);
/* Ends that, or with 0 bytes says that the answer has been sent. */
void client_holds(struct client *client, size_t unsent_bytes);
