/* systemd's notification protocol, as sd_notify(3) describes it. Without systemd it does nothing.
 */
#pragma once

#include <stdint.h>

/* Sends lines such as "READY=1". */
void notify_systemd(const char *state);
/* Tells the watchdog, if there is one, that the service is alive. */
void notify_watchdog(void);
/* Asks for at least this much more time to start, reload or stop. */
void notify_extend_timeout(uint64_t ns);
