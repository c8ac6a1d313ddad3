// Cgroups that end with the test that made them, on a host with cgroup v2 alone or beside v1.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { until } = require('./process');

const mounts = fs.readFileSync('/proc/mounts', 'utf8');
const UNIFIED = mounts.match(/^\S+ (\S+) cgroup2 /m)[1];
const CPU_V1 = mounts.match(/^\S+ (\S+) cgroup \S*\bcpu[, ]/m)?.[1];
const MEMORY_V1 = mounts.match(/^\S+ (\S+) cgroup \S*\bmemory[, ]/m)?.[1];
let made = 0;

// Make it after the processes that go into it, which then end before it is removed.
function makeGroup(t, root, pids) {
  const name = `nodeprof-test-${process.pid}-${made++}`;
  const file = (base) => path.join(root, name, base);
  const group = {
    name,
    set: (base, value) => fs.writeFileSync(file(base), `${value}`),
    get: (base) => fs.readFileSync(file(base), 'utf8'),
  };
  fs.mkdirSync(file(''));
  t.after(async () => {
    await until(() => !group.get('cgroup.procs'), 'the cgroup to empty');
    fs.rmdirSync(file(''));
  });
  for (const pid of pids) group.set('cgroup.procs', pid);
  return group;
}

const unifiedGroup = (t, ...pids) => makeGroup(t, UNIFIED, pids);

// Its periods are the default 100 ms.
function limitCpu(t, pid, cpus) {
  const group = makeGroup(t, CPU_V1 ?? UNIFIED, [pid]);
  group.set(CPU_V1 ? 'cpu.cfs_quota_us' : 'cpu.max', cpus * 100000);
  // Priorities count only within a group, so the group itself goes ahead of other load.
  group.set(CPU_V1 ? 'cpu.shares' : 'cpu.weight', CPU_V1 ? 262144 : 10000);
  group.throttledPeriods = () => Number(group.get('cpu.stat').match(/^nr_throttled (\d+)/m)[1]);
  return group;
}

// Without swap, so that the kernel kills at the limit. What the process has already is not counted.
function limitMemory(t, pid, bytes) {
  const group = makeGroup(t, MEMORY_V1 ?? UNIFIED, [pid]);
  group.set(MEMORY_V1 ? 'memory.limit_in_bytes' : 'memory.max', bytes);
  if (fs.readFileSync('/proc/swaps', 'utf8').trim().includes('\n')) group.set(MEMORY_V1 ? 'memory.swappiness' : 'memory.swap.max', 0);
  return group;
}

module.exports = { limitCpu, limitMemory, unifiedGroup };
