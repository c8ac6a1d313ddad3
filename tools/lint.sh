#!/bin/bash
# Runs the linters on the files given, or on all. `make lint` sets SOURCE_FLAGS and BPF_FLAGS.
set -u

files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
status=0

# check PATTERN COMMAND...: runs the command on the files that match, if any do.
check() {
	local pattern=$1
	shift
	printf '%s\n' "${files[@]}" | grep -E "$pattern" | xargs --no-run-if-empty "$@" || status=1
}

# tidy PATTERN FLAGS [OPTION]
# The analyzer assumes that nothing in a system header frees memory, but libbpf does. It gets the
# budget of paths that clang calls shallow: the default takes three times as long.
tidy() {
	local options="--no-system-header-prefix=bpf/ -Xclang -analyzer-config -Xclang max-nodes=75000"
	check "$1" -P "$(nproc)" -I{} bash -c \
		"set -o pipefail; clang-tidy --quiet ${3:-} {} -- $2 $options 2>&1 | sed '/warnings\? generated/d'"
}

check '\.(c|h|cc)$' clang-format --dry-run -Werror
check '\.sh$|^\.ci/run$|\.bash$' shellcheck -x
check '\.[cm]?js$' node_modules/.bin/eslint --no-warn-ignored
if printf '%s\n' "${files[@]}" | grep -qE '^(src|tools|examples)/.*\.js$'; then
	node_modules/.bin/tsc || status=1
fi
tools/check-imports.sh || status=1
tidy '^(src|tools|tests/(unit|replay|fuzz))/.*\.c$' "$SOURCE_FLAGS"
tidy '^bpf/.*\.c$' "$BPF_FLAGS" --checks=-misc-unused-parameters
exit $status
