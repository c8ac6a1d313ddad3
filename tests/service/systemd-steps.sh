#!/bin/bash
# Run by systemd.sh, as a service in the guest.
set -eu
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -u nodeprof --no-pager | tail -40' ERR

eventually() {
	for _ in $(seq 120); do
		"$@" >/dev/null 2>&1 && return
		sleep 1
	done
	"$@"
}
property() { systemctl show --value -p "$1" nodeprof; }
has_metric() { curl -sf 127.0.0.1:19464/metrics | grep -E "$1"; }
journal_has() { journalctl -u nodeprof -o cat | grep -E "$1"; }
report_has() { nodeprof report --last 30m | grep -m1 -E "$1"; }
is_watching() { eventually has_metric '^nodeprof_target_up\{service="shop".* 1$'; }
was_replaced() { [ "$(property MainPID)" != "$1" ] && systemctl is-active nodeprof; }

echo "== install"
rm -f /usr/sbin/policy-rc.d
# Emulation makes every probe dear, and the default limit would shed them.
mkdir /etc/systemd/system/nodeprof.service.d
printf '[Service]\nExecStart=\nExecStart=/usr/bin/nodeprof serve --max-overhead 0\n' \
	>/etc/systemd/system/nodeprof.service.d/emulated.conf
dpkg -i /root/nodeprof.deb
systemctl is-active nodeprof
systemd-analyze security nodeprof | tail -1
worker=$(pgrep -P "$(property MainPID)")
[ "$(ps -o user= -p "$worker")" = nodeprof ]
grep -E '^CapEff:\s0+$' "/proc/$worker/status"
eventually test "$(property WatchdogTimestampMonotonic)" != 0

echo "== start an application, and stall it"
install -D -m 644 /root/service_app.js /home/shop/app.js
systemd-run --unit shop -p DynamicUser=yes -E PORT=8080 node /home/shop/app.js
is_watching
eventually curl -sf 127.0.0.1:8080/
curl -sf 127.0.0.1:8080/stall/3000 && echo
eventually journal_has 'stall: shop.* stalled for .* in crunchNumbers /home/shop/app.js'
journal_has 'stall: shop.*crunchNumbers'
eventually report_has crunchNumbers
report_has crunchNumbers
nodeprof report --last 30m -o - 2>/dev/null | grep -c -E ';[a-z_0-9]+_\[k\]'
has_metric '^nodeprof_probe_up.*"gc".* 1$'
has_metric '^http_server_request_duration_seconds_count.*"/stall/:id".* 1$'

echo "== reload, well and badly"
echo 'metric-prefix = np_' >>/etc/nodeprof/nodeprof.conf
systemctl reload nodeprof
eventually has_metric '^np_nodeprof_eventloop_stalls_total.* [1-9]'
echo 'stall = soon' >>/etc/nodeprof/nodeprof.conf
systemctl reload nodeprof
eventually journal_has 'nodeprof.conf:[0-9]+: stall:.*old settings stay'
has_metric '^np_nodeprof_target_up'
sed -i '/^stall\|^metric-prefix/d' /etc/nodeprof/nodeprof.conf

echo "== kill"
pid=$(property MainPID)
kill -KILL "$pid"
eventually was_replaced "$pid"
is_watching
report_has crunchNumbers

echo "== a worker that hangs meets the watchdog"
pid=$(property MainPID)
kill -STOP "$(pgrep -P "$pid")"
eventually was_replaced "$pid"
journal_has 'Watchdog timeout'

echo "== upgrade"
pid=$(property MainPID)
dpkg-deb -R /root/nodeprof.deb /root/next
sed -i 's/^Version: .*/&+1/' /root/next/DEBIAN/control
dpkg-deb -Znone -b /root/next /root/next.deb
dpkg -i /root/next.deb
eventually was_replaced "$pid"
is_watching
report_has crunchNumbers

echo "== remove"
dpkg --purge nodeprof
[ -z "$(pgrep -x nodeprof)" ]
[ ! -e /var/lib/nodeprof ]
curl -sf 127.0.0.1:8080/ && echo
echo "all steps passed"
