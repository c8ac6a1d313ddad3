#!/bin/bash
# Installs what is missing on Debian or Ubuntu, for each group of PACKAGES that is named.
set -euo pipefail
cd "$(dirname "$0")/.."

CACHE=${NODEPROF_CACHE:-/var/cache/nodeprof}
NODE_MAJORS=(16 18 20 22 24 26)

declare -A PACKAGES=(
	[build]="gcc make libc6-dev clang pkg-config esbuild protobuf-c-compiler libbpf-dev libelf-dev libdw-dev
		libiberty-dev zlib1g-dev libprotobuf-c-dev libmicrohttpd-dev libncurses-dev
		libseccomp-dev libcap-dev libjsmn-dev"
	[demo]="wrk"
	[test]="g++ libcmocka-dev libclang-rt-dev systemtap-sdt-dev wrk nghttp2-client curl openssl
		prometheus libdevel-nytprof-perl libxml2-utils golang-go chromium fonts-dejavu-core
		redis-server postgresql mariadb-server-core tmux util-linux procps iproute2 binutils qemu-system-x86 busybox-static cpio
		musl-tools xz-utils systemd strace debian-archive-keyring"
	[newer-clang]="clang-19"
	[static]="dpkg-dev libbz2-dev liblzma-dev libzstd-dev"
	[cross]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross debian-archive-keyring xz-utils"
	[vm]="qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
	[package]="debhelper lintian mandoc umoci runc debootstrap"
	[bench]="nghttp2-client openssl bpftrace time"
	[bundlers]="ca-certificates"
	[lint]="clang-format clang-tidy shellcheck git"
)

need_root() {
	[ "$(id -u)" = 0 ] && return
	echo "Installing $1 needs root. Run this again with sudo." >&2
	exit 1
}

is_installed() {
	dpkg-query -W -f '${db:Status-Abbrev}\n' "$1" 2>/dev/null | grep -q '^ii'
}

# Tests start the servers that they need, so Prometheus and the databases must not start as services.
apt_install() {
	local policy=/usr/sbin/policy-rc.d status=0 is_ours=
	if [ ! -e $policy ]; then
		printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy && is_ours=1
	fi
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null || status=$?
	[ -z "$is_ours" ] || rm -f $policy
	return $status
}

install_packages() {
	local missing=() package
	for package in "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	need_root "${missing[*]}"
	echo "Installing ${missing[*]}"
	apt-get update -qq
	apt_install "${missing[@]}"
}

# Ubuntu has it in linux-tools, behind a wrapper that wants the running kernel's own package.
install_bpftool() {
	[ -n "$(tools/find-bpftool.sh)" ] && return
	if grep -qs '^ID=ubuntu' /etc/os-release; then
		install_packages linux-tools-generic
	else
		install_packages bpftool
	fi
}

install_node_modules() {
	command -v node >/dev/null || install_packages nodejs
	command -v npm >/dev/null || install_packages npm
	[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --silent --no-audit --no-fund
}

install_peers() {
	command -v perf >/dev/null || install_packages linux-perf
	[ -d tools/bench/peers/node_modules ] || npm install --silent --no-package-lock --prefix tools/bench/peers
}

install_node_builds() {
	local major
	for major in "${NODE_MAJORS[@]}"; do
		[ -x "$CACHE/node-$major/bin/node" ] && continue
		if ! command -v micromamba >/dev/null; then
			echo "Without micromamba the tests run on $(node --version) only, not on Node ${NODE_MAJORS[*]}." >&2
			return
		fi
		echo "Installing Node $major in $CACHE"
		micromamba create --quiet --yes -p "$CACHE/node-$major" -c conda-forge "nodejs=$major" >/dev/null
	done
}

# Debian has no MongoDB.
install_mongodb() {
	[ -x "$CACHE/mongodb/bin/mongod" ] && return
	if ! command -v micromamba >/dev/null; then
		echo "Without micromamba there is no MongoDB, and its test fails." >&2
		return
	fi
	echo "Installing MongoDB in $CACHE"
	micromamba create --quiet --yes -p "$CACHE/mongodb" -c conda-forge mongodb >/dev/null
}

for group in "$@"; do
	# shellcheck disable=SC2086 # a list of words
	install_packages ${PACKAGES[$group]}
	case $group in
	build) install_bpftool ;;
	bench) install_node_modules && install_peers ;;
	bundlers) npm ci --silent --no-audit --no-fund --prefix tests/bundlers ;;
	demo | lint) install_node_modules ;;
	test) install_node_modules && install_node_builds && install_mongodb ;;
	esac
done
