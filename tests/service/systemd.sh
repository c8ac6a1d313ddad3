#!/bin/bash
# tests/service/systemd.sh PACKAGE: its whole life under Debian's systemd, in a guest on Linux 6.1.
set -euo pipefail
cd "$(dirname "$0")/../.."
ROOT=${NODEPROF_CACHE:-/var/cache/nodeprof}/root-systemd

make_root() {
	local libraries
	libraries=$(dpkg-deb -f "$1" Depends | sed 's/([^)]*)//g; s/|[^,]*//g; s/ //g')
	echo "Making a Debian root in $ROOT"
	rm -rf "$ROOT.new"
	debootstrap --variant=minbase "--include=systemd,dbus,procps,curl,nodejs,$libraries" bookworm "$ROOT.new" >/dev/null
	mv "$ROOT.new" "$ROOT"
}

# In the guest, whose changes to files are thrown away. systemd is PID 1 of this namespace.
boot() {
	cp "$1" "$ROOT/root/nodeprof.deb"
	cp tests/fixtures/service_app.js tests/service/systemd-steps.sh "$ROOT/root"
	cat >"$ROOT/etc/systemd/system/steps.service" <<-END
		[Unit]
		Wants=dbus.service
		After=dbus.service
		SuccessAction=exit-force
		FailureAction=exit-force
		[Service]
		Type=oneshot
		ExecStart=/bin/bash /root/systemd-steps.sh
		StandardOutput=truncate:/root/steps.log
	END
	unshare --pid --fork --mount "$0" --init </dev/null || true
	cat "$ROOT/root/steps.log"
	grep -q '^all steps passed' "$ROOT/root/steps.log"
}

become_init() {
	mount --bind "$ROOT" "$ROOT"
	mount -t proc proc "$ROOT/proc"
	mount --rbind /sys "$ROOT/sys"
	mount --rbind /dev "$ROOT/dev"
	mount --bind /dev/null "$ROOT/dev/console"
	cd "$ROOT"
	pivot_root . mnt
	umount --lazy mnt
	mount --make-rshared /
	exec env -i container=test /lib/systemd/systemd --unit=steps.service
}

case $1 in
--boot) boot "$2" ;;
--init) become_init ;;
*)
	[ -d "$ROOT" ] || make_root "$1"
	tests/vm/run.sh 6.1 env "NODEPROF_CACHE=${ROOT%/*}" tests/service/systemd.sh --boot "$1"
	;;
esac
