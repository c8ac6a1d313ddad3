#!/bin/bash
# Fails where the page's modules import each other in a circle, however long, and names them.
# Usage: tools/check-page-imports.sh [DIRECTORY]
set -euo pipefail

cd "${1:-src/report/page}"

# esbuild reads the imports, so their spelling does not matter. tsort fails on a circle.
imports_of() {
	esbuild "$1" --format=esm --minify-whitespace --log-level=error |
		{ grep -oE '(from|import\(?)"\./[^"]+"' || true; } | sed -E "s|.*\"\./(.*)\"|$1 \1|"
}

for module in *.js; do
	imports_of "$module"
done | tsort >/dev/null || {
	echo "$PWD: those modules import each other in a circle" >&2
	exit 1
}
