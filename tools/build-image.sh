#!/bin/bash
# tools/build-image.sh BINARY DIRECTORY TAG: an OCI image of the static binary alone.
set -euo pipefail

binary=$1 layout=$2 image=$2:$3
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

chmod 755 "$root"
install -D "$binary" "$root/usr/bin/nodeprof"
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/nodeprof/LICENSE"
install -d -m 700 "$root/var/lib/nodeprof"

rm -rf "$layout"
umoci init --layout "$layout"
umoci new --image "$image"
umoci insert --image "$image" --uid-map "0:$(id -u):1" --gid-map "0:$(id -g):1" "$root" /
umoci config --image "$image" \
	--config.entrypoint /usr/bin/nodeprof --config.cmd serve --config.cmd --listen=:19464 \
	--config.exposedports 19464/tcp \
	--config.label org.opencontainers.image.title=nodeprof \
	--config.label "org.opencontainers.image.version=$3"
umoci gc --layout "$layout"
echo "$image"
