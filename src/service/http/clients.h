/*
 * The open connections, and the memory that their answers hold. When either runs short, clients
 * that are idle or stuck make room. One that is waiting for its answer, or reading it, does not.
 */
#pragma once

#include <stddef.h>

#include "base/clock.h"
#include "base/macros.h"

#define MAX_CLIENTS 256
/* In large answers, beside the largest. A small one, such as a gzipped scrape, is always sent. */
#define MAX_UNSENT_BYTES (128 * MIB)
#define LARGE_ANSWER MIB
/* A client that has taken nothing of its answer for this long is stuck. */
#define CLIENT_STUCK_AFTER (10 * SECOND)

struct client;

/*
 * NULL when memory ran out; the others accept that. `fd` must stay open until client_remove().
 * Times are monotonic.
 */
struct client *client_add(int fd, uint64_t now);
void client_remove(struct client *client);

/* The life of each request, in order. */
void client_begin_work(struct client *client, uint64_t now);
/* False where there is no room for an answer of that size. */
bool client_begin_answer(struct client *client, size_t bytes, uint64_t now);
void client_took_some(struct client *client, uint64_t now);
void client_end_answer(struct client *client, uint64_t now);

/* From now on each connection is closed as soon as it has no request under way. */
void clients_dismiss(void);
/* Whether any has a request under way. */
bool clients_are_busy(void);
