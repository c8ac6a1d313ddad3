#!/bin/bash
# The checks of `make test-vm`, in each guest named: tests/vm/test.sh 6.1 6.1-arm64 newest:full
# A word after a colon is the kernel's preemption mode. TESTS="a.js b.js" picks the tests.
set -u
cd "$(dirname "$0")/../.." || exit 1

status=0
for choice in "$@"; do
	IFS=: read -r guest preemption <<<"$choice"
	echo "Linux $choice"
	settings=(ONLY_NODES=node)
	tests=(tests/vm/{events,hotplug}.js tests/e2e/{stacks,gc}.test.js)
	case $guest in
	*-arm64) settings+=("NODEPROF=$PWD/build/arm64/nodeprof") tests=(tests/vm/events.js) ;;
	6.1) tests+=(tests/vm/usercopy.js) ;;
	newest) tests+=(tests/vm/{private_stacks,https_under_load,skipped_programs}.js) ;;
	esac
	[ -z "${TESTS:-}" ] || read -ra tests <<<"$TESTS"
	for test in "${tests[@]}"; do
		GUEST_OPTIONS=${preemption:+preempt=$preemption} \
			tests/vm/run.sh "$guest" env "${settings[@]}" node "$test" || status=1
	done
done
exit $status
