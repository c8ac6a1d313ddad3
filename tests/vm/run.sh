#!/bin/bash
# Runs a command as root in a guest, from the project's directory, and exits with its status:
#   tests/vm/run.sh 6.1 build/nodeprof doctor
#   GUEST_OPTIONS=preempt=full tests/vm/run.sh newest uname -r
# The guest sees this machine's files and can change none. It has no network.
# Settings: GUEST_OPTIONS (the kernel's), GUEST_CPUS, GUEST_MEGABYTES, GUEST_TIMEOUT (seconds) and
# GUEST_MONITOR (where QEMU's monitor is to listen, as a socket file).
set -euo pipefail
# shellcheck source=tests/vm/guests.sh
. "$(dirname "$0")/guests.sh"
"$PROJECT/tests/vm/fetch.sh" "$1"
choose_guest "$1"
shift

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/job" "$work/initramfs"
printf 'export PATH=%q HOME=/tmp PATIENCE_MS=400000 EMULATED=1\ncd %q && %s\n' "$PATH" "$PROJECT" "${*@Q}" >"$work/job/command"
cp -r "$GUEST/busybox" "$GUEST/modules" "$work/initramfs"
cp "$PROJECT/tests/vm/init.sh" "$work/initramfs/init"
echo "GUEST_ROOT=${GUEST_ROOT@Q} PROJECT=${PROJECT@Q}" >"$work/initramfs/settings"
(cd "$work/initramfs" && find . | cpio --quiet -o -H newc) >"$work/initramfs.cpio"

# With a thread for each CPU, QEMU may run code that another CPU has patched since. The kernel then
# panics at a breakpoint that is no longer there, even while it boots.
timeout --foreground "${GUEST_TIMEOUT:-1800}" "${QEMU[@]}" -accel tcg,thread=single -smp "${GUEST_CPUS:-2}" \
	-m "${GUEST_MEGABYTES:-1536}" ${GUEST_MONITOR:+-monitor "unix:$GUEST_MONITOR,server,nowait"} \
	-nodefaults -nic none -display none -serial stdio -no-reboot \
	-kernel "$GUEST/vmlinuz" -initrd "$work/initramfs.cpio" \
	-append "console=$CONSOLE loglevel=1 panic=-1 mitigations=off cryptomgr.notests ${GUEST_OPTIONS:-}" \
	-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
	-virtfs "local,path=$work/job,mount_tag=job,security_model=none" </dev/null

if [ ! -s "$work/job/status" ]; then
	echo "The guest stopped before the command ended." >&2
	exit 1
fi
exit "$(<"$work/job/status")"
