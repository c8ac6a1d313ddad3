#!/bin/bash
# Starts a small server with a planted problem, loads it, and profiles it.
# Usage: run.sh [SECONDS [DIRECTORY]]. The page and the folded stacks go into DIRECTORY.
set -euo pipefail

demo=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$demo/../.." && pwd)
nodeprof=${NODEPROF:-$root/build/nodeprof}
seconds=${1:-10}
output=$(realpath "${2:-$root}")/nodeprof-demo

fail() {
	echo "demo: $*" >&2
	exit 1
}

clean_up() {
	local job
	for job in $(jobs -p); do
		kill "$job" 2>/dev/null || true
	done
	wait
}

# load PATH CONNECTIONS PAUSE_MS
load() {
	wrk --threads 1 --connections "$2" --duration "$((seconds + 60))s" --timeout 30s \
		--script "$demo/pause.lua" "$url$1" -- "$3" >/dev/null &
}

[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "'$seconds' is not a whole number of seconds."
[[ $EUID == 0 ]] || fail "profiling needs root. Run: sudo make demo"
for program in node wrk "$nodeprof"; do
	command -v "$program" >/dev/null || fail "$program is missing. Run: sudo make demo"
done

trap clean_up EXIT
coproc server { exec node "$demo/server.js"; }
pid=$!
read -r -t 60 url <&"${server[0]}" || fail "the server did not start. Its own message is above."

echo "demo: an Express server is at $url, under load from wrk. Running:" >&2
echo "demo: nodeprof -p $pid -d $seconds" >&2
load /users/42 20 20
load /report/7 1 1500
"$nodeprof" -p "$pid" -d "$seconds" --name shop -o "$output.html" -o "$output.folded"

echo
echo "The planted problem is median() in $demo/stats.js."
echo "Open the flame graph in a browser: $output.html"
