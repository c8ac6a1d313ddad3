#!/bin/bash
# Runs in a guest: runs a command, and meanwhile writes to the kernel's log every five seconds.
set -u
echo 60 >/proc/sys/kernel/hung_task_timeout_secs

# It never forks and has real-time priority, so only a stuck kernel silences it.
chrt --fifo 1 bash -c 'exec 3<> <(:); while echo "<4>heartbeat" >/dev/kmsg; do read -rt 5 -u 3; done' >/dev/null 2>&1 &
heart=$!
"$@"
status=$?
# Maps and programs are freed some grace periods after their last user has gone.
sleep 10
kill $heart
exit $status
