#!/busybox sh
# shellcheck shell=dash
# A guest's first process. Its root is the host's, read-only, under an overlay that is thrown away.
/busybox mkdir -p /bin /host /scratch /new /dev
/busybox --install -s /bin
mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
stty -F /dev/console -onlcr
while read -r module; do
	insmod "/modules/$module.ko"
done </modules/order
# shellcheck source=/dev/null
. /settings

mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t tmpfs scratch /scratch
mkdir /scratch/upper /scratch/work
mount -t overlay -o "lowerdir=/host$GUEST_ROOT,upperdir=/scratch/upper,workdir=/scratch/work" root /new
mkdir -p /new/proc /new/sys /new/dev /new/run /new/tmp "/new$PROJECT"
[ "$GUEST_ROOT" = / ] || mount --bind "/host$PROJECT" "/new$PROJECT"
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t cgroup2 cgroup /new/sys/fs/cgroup
mount -t securityfs security /new/sys/kernel/security
mount -t devtmpfs dev /new/dev
mkdir -p /new/dev/pts
mount -t devpts pts /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
mount -t tmpfs run /new/run
mkdir /new/run/job
mount -t 9p -o trans=virtio job /new/run/job
cp /busybox /new/run/
ip link set lo up

# The kernel ignores a preemption mode that it was built without.
mount -t debugfs debug /new/sys/kernel/debug
wanted=$(grep -o 'preempt=[a-z]*' /new/proc/cmdline | cut -d= -f2)
if [ -n "$wanted" ] && ! grep -qF "($wanted)" /new/sys/kernel/debug/sched/preempt; then
	echo "This kernel cannot do preempt=$wanted. It has: $(cat /new/sys/kernel/debug/sched/preempt)"
	poweroff -f
fi
umount /new/sys/kernel/debug

exec switch_root /new /run/busybox sh -c \
	'(/bin/bash /run/job/command 2>&1; echo $? >/run/job/status) | /run/busybox cat; /run/busybox poweroff -f'
