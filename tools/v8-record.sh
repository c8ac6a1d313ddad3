#!/bin/bash
# Makes the replay tests' recording of each Node binary: sudo tools/v8-record.sh NODE...
set -euo pipefail
cd "$(dirname "$0")/.."
make build/tools/v8_record
frames=$(mktemp)
pid=
trap 'rm -f "$frames"; [ -z "$pid" ] || kill "$pid"' EXIT

for node in "$@"; do
	node=$(command -v "$node")
	output=tests/replay/recordings/node-$("$node" -p 'parseInt(process.versions.node)').gz
	: >"$frames"
	# No environment, directory or path of this machine is left in the process to be recorded.
	(cd / && exec -c -a node "$node" --allow-natives-syntax --sparkplug -) \
		< <(cat tests/fixtures/wasm_module.js tests/replay/workload.js) >"$frames" &
	pid=$!
	until [ -s "$frames" ]; do
		kill -0 "$pid"
		sleep 0.1
	done
	sleep 0.5
	build/tools/v8_record "$pid" "$output" <"$frames"
	kill "$pid"
	pid=
	echo "$output"
done
