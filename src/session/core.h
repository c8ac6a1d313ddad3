/* The family that is always loaded: the shared maps, stacks, ticks, and the ends of processes. */
#pragma once

#include "family/family.h"

/* The settings that BPF reads as it runs. */
struct control *core_control(const struct session *session);
/* The map from a PID to its `struct process_state`. */
int core_processes_fd(const struct session *session);

/* Readable when the ring should be read before its time. */
int core_ring_fd(const struct session *session);
/* Hands the families at least every record that is there now. */
void core_read_ring(struct session *session);
/* Hands them the tallies. False where programs were still writing, and it must be tried again. */
bool core_drain(struct session *session);
