#!/bin/bash
# Prepares a guest from Debian's packages, and installs nothing: tests/vm/fetch.sh 6.1|6.12|newest|6.1-arm64
set -euo pipefail
# shellcheck source=tests/vm/guests.sh
. "$(dirname "$0")/guests.sh"
choose_guest "$1"
[ -e "$GUEST/vmlinuz" ] && exit

MODULES=(virtio_pci 9pnet_virtio 9p overlay)
# To build nodeprof for another processor, and to run it there.
ROOT_PACKAGES=(nodejs bash coreutils util-linux procps libc6-dev libbpf-dev libelf-dev libdw-dev
	libiberty-dev zlib1g-dev libprotobuf-c-dev libmicrohttpd-dev libncurses-dev
	libseccomp-dev libcap-dev libjsmn-dev libbz2-dev liblzma-dev)

mkdir -p "$CACHE"
work=$(mktemp -d "$CACHE/fetch.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial sources guest/modules
touch status

# With a state of its own, apt knows of another processor without a change to this machine.
DEB='deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org'
cat >sources/debian.list <<-END
	$DEB/debian bookworm main
	$DEB/debian-security bookworm-security main
END
case $SERIES in
6.1 | 6.1.* | 6.12 | 6.12.*) ;;
*) echo "$DEB/debian trixie-backports main" >>sources/debian.list ;;
esac
APT=(-qq -o "APT::Architecture=$ARCH" -o "APT::Architectures=$ARCH" -o APT::Sandbox::User=root
	-o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work"
	-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources" -o Acquire::Languages=none)

unpack() {
	apt-get "${APT[@]}" download "$1"
	dpkg -x "$1"_*.deb "$2"
}

# Copies a module after those that it needs, and lists it. One that is built in has no file.
add_module() {
	local file name=${1//-/_} needed
	file=$(find kernel -name "${name//_/[-_]}.ko*" | head -1)
	[ -n "$file" ] && [ ! -e "guest/modules/$name.ko" ] || return 0
	xz -dcf "$file" >"guest/modules/$name.ko"
	for needed in $(grep -aoP '\bdepends=\K[\w,-]*' "guest/modules/$name.ko" | head -1 | tr , ' '); do
		add_module "$needed"
	done
	echo "$name" >>guest/modules/order
}

make_root() {
	local package
	apt-get "${APT[@]}" install --download-only --no-install-recommends -y "${ROOT_PACKAGES[@]}"
	for package in archives/*.deb; do
		dpkg -x "$package" root
	done
	# A link to /lib would lead the cross linker to this machine's own.
	# shellcheck disable=SC2016 # for the inner shell
	find root -lname '/*' -printf '%l\0%p\0' | xargs -0rn2 sh -c 'ln -sfnr "root$0" "$1"'
	ln -s bash root/bin/sh
	mv root "$GUEST_ROOT"
}

# Prints the latest release in the series, as `uname -r` would.
find_release() {
	local start="${SERIES//./\\.}[.+-]"
	[ "$SERIES" != newest ] || start=
	apt-cache "${APT[@]}" pkgnames linux-image- | sed 's/^linux-image-//' |
		grep -E "^[0-9.-]+(\+deb[0-9]+)?-$ARCH$" | grep -E "^$start" | sort -V | tail -1
}

echo "Fetching Linux $SERIES for $ARCH into $GUEST" >&2
apt-get "${APT[@]}" update
if ! release=$(find_release); then
	echo "Debian has no Linux $SERIES for $ARCH. Name a series such as 6.1, or newest." >&2
	exit 1
fi
# Later kernels come in three packages.
for package in $(apt-cache "${APT[@]}" pkgnames linux- | grep -Fx --regexp=linux-{image,binary,modules}-"$release"); do
	unpack "$package" kernel
done
unpack busybox-static busybox
cp "$(find busybox -type f -name busybox -path '*bin/*')" guest/
for module in "${MODULES[@]}"; do
	add_module "$module"
done
[ -d "$GUEST_ROOT" ] || make_root
cp "$(find kernel -type f -name 'vmlinuz*' | head -1)" guest/vmlinuz
rm -rf "$GUEST"
mv guest "$GUEST"
