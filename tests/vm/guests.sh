# shellcheck shell=bash disable=SC2034
# The guests that tests can run in. A name is a Debian kernel series (6.1), a release (7.3.4) or
# "newest", with -arm64 for that processor. A guest is fetched once: delete it to get a later kernel.

CACHE=${NODEPROF_CACHE:-/var/cache/nodeprof}
PROJECT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

choose_guest() {
	GUEST=$CACHE/guest-$1
	SERIES=${1%-arm64}
	if [ "$SERIES" = "$1" ]; then
		ARCH=amd64 GUEST_ROOT=/ CONSOLE=ttyS0
		QEMU=(qemu-system-x86_64 -machine q35 -cpu qemu64)
	else
		ARCH=arm64 GUEST_ROOT=$CACHE/root-arm64 CONSOLE=ttyAMA0
		QEMU=(qemu-system-aarch64 -machine virt -cpu neoverse-n1)
	fi
}
