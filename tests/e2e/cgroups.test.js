'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { NODEPROF, attach } = require('./lib/nodeprof');
const { parseMetrics } = require('./lib/parse');
const { scratch, sleep, start, startWorkload, until } = require('./lib/process');
const { connect, serveArguments } = require('./lib/service');
const { send } = require('./lib/traffic');

const UNIFIED = fs.readFileSync('/proc/mounts', 'utf8').match(/^\S+ (\S+) cgroup2 /m)[1];

test('--unit and --cgroup watch what is in the group, frozen or not, and nothing else', async (t) => {
  const inside = await startWorkload(t, 'counting_server.js');
  const outside = await startWorkload(t, 'counting_server.js');
  const unit = `nodeprof-test-${process.pid}`;
  const group = path.join(UNIFIED, `${unit}.service`);
  const set = (file, value) => fs.writeFileSync(path.join(group, file), `${value}`);
  fs.mkdirSync(group);
  t.after(() => fs.rmdirSync(group));
  set('cgroup.procs', inside.pid);
  await sleep(500); // younger processes are left for later

  for (const choice of [['--unit', unit], ['--cgroup', `/${unit}.service`]]) {
    set('cgroup.freeze', 1);
    await until(() => fs.readFileSync(path.join(group, 'cgroup.events'), 'utf8').includes('frozen 1'), 'it to freeze');
    const nodeprof = await attach(t, choice);
    set('cgroup.freeze', 0);
    await Promise.all([send(inside, 20), send(outside, 30)]);
    const { metrics } = await nodeprof.stop();

    assert.deepEqual(metrics.find('nodeprof_target_up').map(({ labels }) => labels), [{ service: unit, pid: `${inside.pid}` }]);
    assert.equal(metrics.sum('http_server_request_duration_seconds_count'), 20);
  }
});

test('from a pod\'s own cgroup namespace, the host\'s paths and those of /proc both work', async (t) => {
  const [neighbour, inPod, stranger] = await Promise.all([1, 2, 3].map(() => startWorkload(t, 'counting_server.js')));
  const top = `/nodeprof-pods-${process.pid}.slice`;
  const groups = ['', '/pod', '/pod/agent', '/web.service', '/web.service2'].map((name) => UNIFIED + top + name);
  for (const group of groups) fs.mkdirSync(group);
  for (const [workload, name] of [[neighbour, 'web.service'], [inPod, 'pod/agent'], [stranger, 'web.service2']]) {
    fs.writeFileSync(`${UNIFIED}${top}/${name}/cgroup.procs`, `${workload.pid}`);
  }
  const script = `echo $$ >${UNIFIED}${top}/pod/agent/cgroup.procs && exec unshare --cgroup "$@"`;
  const startInPod = (args) => start(t, 'sh', ['-c', script, 'sh', NODEPROF, ...args], { cwd: scratch(t) });
  const pidsOf = (workloads) => workloads.map(({ pid }) => pid).sort();
  const pidsIn = (metrics) => metrics.find('nodeprof_target_up').map(({ labels }) => Number(labels.pid)).sort();

  try {
    await sleep(500); // younger processes are left for later
    for (const [choice, expected] of [
      [['--cgroup', `${top}/web.service`], [neighbour]],
      [['--cgroup', `/sys/fs/cgroup${top}/pod`], [inPod]],
      [['--cgroup', '/../../web.service'], [neighbour]],
      [['--unit', top.slice(1)], [neighbour, inPod, stranger]],
    ]) {
      const file = path.join(scratch(t), 'out.prom');
      const { status, stderr } = await startInPod([...choice, '-e', 'gc', '-d', '0.1', '-o', file]).wait();
      assert.equal(status, 0, stderr);
      assert.deepEqual(pidsIn(parseMetrics(fs.readFileSync(file, 'utf8'))), pidsOf(expected), choice.join(' '));
    }

    // The worker must know the host's paths without privilege, and the broker must agree.
    const state = scratch(t);
    const service = await connect(startInPod(serveArguments(state, ['--cgroup', `${top}/web.service`])), state);
    await Promise.all([send(neighbour, 20), send(stranger, 30)]);
    await neighbour.ask('');
    const metrics = await service.metrics();
    assert.deepEqual(pidsIn(metrics), [neighbour.pid]);
    assert.equal(metrics.sum('http_server_request_duration_seconds_count'), 20);
  } finally {
    // Added last, so that it runs when the processes have ended.
    t.after(async () => {
      await until(() => fs.readFileSync(`${groups[0]}/cgroup.events`, 'utf8').includes('populated 0'), 'it to empty');
      for (const group of groups.reverse()) fs.rmdirSync(group);
    });
  }
});
