#!/bin/bash
# tools/static/libmicrohttpd.sh OUTPUT.a: builds the source package of the installed libmicrohttpd-dev
# without TLS. Debian's own archive needs GnuTLS and p11-kit, and p11-kit has no static library.
set -euo pipefail

output=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial sources

# nodeprof is compiled against the installed header, so it takes that version, from the same archive.
version=$(dpkg-query -W -f '${source:Version}' libmicrohttpd-dev)
apt-cache madison libmicrohttpd-dev |
	awk '$NF == "Packages" { n = split($6, at, "/"); sub("/" at[n] "$", "", $6); print "deb-src", $5, $6, at[n] }' |
	sort -u >sources/source.list
if [ ! -s sources/source.list ]; then
	echo "apt knows no archive that has libmicrohttpd. Run: sudo apt-get update" >&2
	exit 1
fi

# With a state of its own, apt fetches sources without root and without a change to this machine.
APT=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)"
	-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources")

build() {
	apt-get "${APT[@]}" update &&
		apt-get "${APT[@]}" source "libmicrohttpd=$version" &&
		cd libmicrohttpd-*/ &&
		./configure --host="$($CC -dumpmachine)" --with-pic --disable-shared --disable-https \
			--disable-curl --disable-doc --disable-examples &&
		env -u MAKEFLAGS -u MAKELEVEL make -j"$(nproc)" -C src/microhttpd libmicrohttpd.la
}

if ! build >"$work/log" 2>&1; then
	tail -n 20 "$work/log" >&2
	echo "Cannot fetch and build the source package libmicrohttpd $version." >&2
	exit 1
fi
cp src/microhttpd/.libs/libmicrohttpd.a "$output"
