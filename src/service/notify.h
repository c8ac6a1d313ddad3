/* systemd's notification protocol, as sd_notify(3) describes it. Without systemd it does nothing.
 */
#pragma once

/* Sends lines such as "READY=1". */
void notify_systemd(const char *state);
/* Tells the watchdog, if there is one, that the service is alive. */
void notify_watchdog(void);
