#!/bin/sh
# Runs built fuzz targets one after another, and goes on past one that finds something.
#
#   fuzz.sh DIRECTORY --seconds N NAME...   explores, and keeps what it learns for the next run
#   fuzz.sh DIRECTORY --runs N NAME...      starts from the seeds alone, with a fixed random seed
set -eu

directory=$1 mode=$2 amount=$3
shift 3
status=0

for name; do
	corpus=$directory/corpus/$name log=$directory/$name.log seeds=tests/fuzz/seeds/$name
	if [ "$mode" = --runs ]; then
		corpus=$directory/brief-corpus/$name
		rm -rf "$corpus"
		# The time is a cap for a slow target or machine.
		runs=$amount seconds=3 seed=${FUZZ_SEED:-1}
	else
		runs=-1 seconds=$amount seed=${FUZZ_SEED:-0}
	fi
	mkdir -p "$corpus"
	[ -d "$seeds" ] || seeds=$corpus

	if "$directory/$name" -runs="$runs" -max_total_time="$seconds" -seed="$seed" -timeout=25 \
		-len_control=0 -print_funcs=0 -artifact_prefix="$directory/$name-" "$corpus" "$seeds" >"$log" 2>&1; then
		printf 'ok    %-16s %s\n' "$name" "$(grep -a '^#[0-9]*.DONE' "$log" | tr -s '\t ' ' ' | cut -d' ' -f1,3-6)"
	else
		printf 'FAIL  %s; the end of %s:\n' "$name" "$log"
		tail -n 60 "$log"
		status=1
	fi
done
exit $status
