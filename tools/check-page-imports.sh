#!/bin/bash
# Fails where the page's modules import each other in a circle, however long, and names them.
# Usage: tools/check-page-imports.sh [DIRECTORY]
set -euo pipefail

cd "${1:-src/report/page}"

# Prints "MODULE IMPORTED" for each import. esbuild reads them, so their layout does not matter.
imports_of() {
	local path
	esbuild "$1" --format=esm --minify-whitespace --log-level=error |
		{ grep -oE '(from|import\(?)"\.\.?/[^"]+"' || true; } | cut -d'"' -f2 |
		while read -r path; do
			echo "$1 $(realpath --relative-to=. "$(dirname "$1")/$path")"
		done
}

# tsort fails on a circle.
if ! find . -name '*.js' -printf '%P\n' | while read -r module; do imports_of "$module"; done | tsort >/dev/null; then
	echo "$PWD: the page's modules must import each other in no circle" >&2
	exit 1
fi
