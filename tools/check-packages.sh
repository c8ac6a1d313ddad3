#!/bin/sh
# Names the Debian packages that the build needs and this machine lacks. Installs nothing.
set -u

missing=
need_command() { command -v "$1" >/dev/null || missing="$missing $2"; }
need_library() { "$PKG_CONFIG" --exists "$1" 2>/dev/null || missing="$missing $2"; }
need_header() { echo "#include <$1>" | $CC -E - >/dev/null 2>&1 || missing="$missing $2"; }

need_command "${CC%% *}" gcc
need_command "${CLANG%% *}" clang
need_command "$PKG_CONFIG" pkg-config
need_command esbuild esbuild
need_command protoc-c protobuf-c-compiler
need_command "$BPFTOOL" bpftool
need_library 'libbpf >= 1.1' libbpf-dev
need_library libelf libelf-dev
need_library libdw libdw-dev
need_library zlib zlib1g-dev
need_library libprotobuf-c libprotobuf-c-dev
need_library libmicrohttpd libmicrohttpd-dev
need_library ncursesw libncurses-dev
need_library libseccomp libseccomp-dev
need_library libcap libcap-dev
need_header libiberty/demangle.h libiberty-dev
need_header jsmn.h libjsmn-dev

[ -z "$missing" ] && exit 0
echo "The build needs these packages:$missing" >&2
echo "Install them with: sudo tools/setup.sh build" >&2
exit 1
