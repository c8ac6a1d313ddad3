#!/bin/bash
# The checks of `make test-vm`, in each guest named: tests/vm/test.sh 6.1 6.12 6.1-arm64
set -u
cd "$(dirname "$0")/../.." || exit 1

status=0
for guest in "$@"; do
	echo "Linux $guest"
	case $guest in
	*-arm64) settings=("NODEPROF=$PWD/build/arm64/nodeprof") tests=(tests/vm/events.js) ;;
	*) settings=() tests=(tests/vm/events.js tests/e2e/{stacks,gc}.test.js) ;;
	esac
	for test in "${tests[@]}"; do
		tests/vm/run.sh "$guest" env "${settings[@]}" ONLY_NODES=node node "$test" || status=1
	done
done
exit $status
