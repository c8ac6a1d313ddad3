#!/bin/bash
# tests/service/package.sh PACKAGE: lints it, and checks what it holds without installing it.
set -euo pipefail

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
lintian --allow-root --fail-on error,warning "$1"
dpkg -x "$1" "$root"
nodeprof=$root/usr/bin/nodeprof
manual=$root/usr/share/man/man1/nodeprof.1.gz
cd /

"$nodeprof" --version
mandoc -T lint -W warning "$manual"
for command in $("$nodeprof" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
	for option in $("$nodeprof" "$command" --help | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p'); do
		zgrep -qF -- "${option//-/\\-}" "$manual" || {
			echo "The manual lacks $command's $option." >&2
			exit 1
		}
	done
done

# completes EXPECTED WORD...
completes() {
	COMP_WORDS=("$nodeprof" "${@:2}") COMP_CWORD=$(($# - 1))
	_nodeprof "$nodeprof" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	[ "${COMPREPLY[*]}" = "$1" ] || {
		echo "'${*:2}' completes to '${COMPREPLY[*]}', not to '$1'." >&2
		exit 1
	}
}
# shellcheck source=deploy/completion.bash
. "$root/usr/share/bash-completion/completions/nodeprof"
completes serve se
completes --state-dir serve --state
completes cpu,offcpu -e cpu,of
echo "The package passed."
