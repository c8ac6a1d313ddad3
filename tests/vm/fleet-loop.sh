#!/bin/bash
# Runs in a guest: repeats the fleet check for MINUTES, and counts the rounds that were completed.
set -u
end=$((SECONDS + MINUTES * 60))
passed=0 failed=0
while ((SECONDS < end)); do
	# When time is up the whole namespace dies at once, with the service still attached.
	timeout --signal=KILL $((end - SECONDS)) \
		unshare --pid --fork --kill-child --mount-proc node --test-reporter=tap tests/service/fleet.js
	status=$?
	if ((status == 0)); then
		passed=$((passed + 1))
	elif ((SECONDS < end - 1)); then
		failed=$((failed + 1))
	fi
done
echo "Rounds of the fleet check on Linux $(uname -r): $passed passed, $failed failed."
((passed > 0 && failed == 0))
