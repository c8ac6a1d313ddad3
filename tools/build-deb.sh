#!/bin/bash
# Builds the Debian package into the directory given. It works on a copy of the sources, since
# dpkg-buildpackage cleans the tree and writes beside it.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p "$1"
output=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/nodeprof"
tar -c --exclude=./.git --exclude=./build --exclude=node_modules . | tar -x -C "$work/nodeprof"
(cd "$work/nodeprof" && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign)
mv "$work"/nodeprof_*.deb "$output"
ls "$output"/nodeprof_*.deb
