/*
 * Closes uprobe links in the background, in the order that holds up the host's forks the least.
 *
 * To remove a uprobe, the kernel takes a lock that every fork needs, and visits each process that
 * maps the file. A fork waits behind all who are queued for that lock. After it, the closing thread
 * waits tens of milliseconds for a grace period, so closing one link at a time would be far too
 * slow.
 *
 * Links at the same place in the same file first queue for a lock of that place, and so only one of
 * them is ever ahead of a fork. They are therefore closed together, sharing their grace periods,
 * and different places take turns.
 */
#pragma once

#include <stdint.h>

/* Takes `fd`. Links that probe the same instruction of the same file have the same `place`. */
void link_closer_add(int fd, uint64_t place);
/* Until none is left, a few places are closed at once. */
void link_closer_hurry(void);
/* Hurries, and returns once all are closed. */
void link_closer_finish(void);
