#!/bin/bash
# Makes the replay tests' recordings of each Node binary, a stack and a heap: sudo tools/v8-record.sh NODE...
set -euo pipefail
cd "$(dirname "$0")/.."
make build/tools/v8_record build/tools/heap_record
expected=$(mktemp)
pid=
trap 'rm -f "$expected"; [ -z "$pid" ] || kill "$pid"' EXIT

# record TOOL DIRECTORY SCRIPT...
record() {
	local tool=$1 output
	output=tests/replay/$2/node-$("$node" -p 'parseInt(process.versions.node)').gz
	shift 2
	: >"$expected"
	# No environment, directory or path of this machine is left in the process to be recorded.
	(cd / && exec -c -a node "$node" --allow-natives-syntax --sparkplug -) < <(cat "$@") >"$expected" &
	pid=$!
	until [ -s "$expected" ]; do
		kill -0 "$pid"
		sleep 0.1
	done
	sleep 0.5
	"build/tools/$tool" "$pid" "$output" <"$expected"
	kill "$pid"
	pid=
	echo "$output"
}

for node in "$@"; do
	node=$(command -v "$node")
	record heap_record awaits tests/replay/await_workload.js
	record v8_record recordings tests/fixtures/wasm_module.js tests/replay/workload.js
	record heap_record heaps tests/replay/heap_workload.js
	record heap_record usage tests/replay/usage_workload.js
done
