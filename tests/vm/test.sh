#!/bin/bash
# The checks of `make test-vm`, in each guest named: tests/vm/test.sh 6.1 6.12 6.1-arm64
set -u
cd "$(dirname "$0")/../.." || exit 1

status=0
for guest in "$@"; do
	echo "Linux $guest"
	case $guest in
	*-arm64) nodeprof=$PWD/build/arm64/nodeprof tests=(tests/vm/events.js) ;;
	*) nodeprof=$PWD/build/nodeprof tests=(tests/vm/events.js tests/e2e/{stacks,gc}.test.js) ;;
	esac
	tests/vm/run.sh "$guest" env NODEPROF="$nodeprof" ONLY_NODES=node \
		tools/run-tests.sh "${tests[@]}" || status=1
done
exit $status
