#!/bin/bash
# Runs cmocka programs and node:test files one after another, and ends with "N passed, N failed".
# Only failures are shown in full. The last line is also left in build/test-summary.
set -u

passed=0
failed=0
log=$(mktemp)
trap 'rm -f "$log"' EXIT

for test in "$@"; do
	started=$SECONDS
	case $test in
	*.js) timeout --kill-after=10 600 node --test-reporter=tap "$test" ;;
	*) CMOCKA_MESSAGE_OUTPUT=TAP timeout 300 "$test" ;;
	esac >"$log" 2>&1 </dev/null
	status=$?

	ok=$(grep -cE '^ *ok [0-9]' "$log")
	not_ok=$(grep -cE '^ *not ok [0-9]' "$log")
	# A crash, a leak report or a file with no tests is a failure that no line tells of.
	if ((not_ok == 0 && (status != 0 || ok == 0))); then
		not_ok=1
	fi
	((not_ok == 0)) || cat "$log"
	printf '%-4s %-44s %3d tests, %3d s\n' "$( ((not_ok)) && echo FAIL || echo ok)" "$test" \
		$((ok + not_ok)) $((SECONDS - started))
	passed=$((passed + ok))
	failed=$((failed + not_ok))
done

mkdir -p build
echo "$passed passed, $failed failed" | tee build/test-summary
((failed == 0))
