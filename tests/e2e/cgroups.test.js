'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { attach } = require('./lib/nodeprof');
const { sleep, startWorkload, until } = require('./lib/process');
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
