// What the unprivileged service says of exits, restarts and other findings, as they happen.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { limitCpu, unifiedGroup } = require('./lib/cgroups');
const { favour, startWorkload, until } = require('./lib/process');
const { readHistory, request, serve } = require('./lib/service');

const launch = async (t, name) => favour(await startWorkload(t, 'scenarios.js', { args: [name] }));
const lines = (service, pattern) => service.stderr.split('\n').filter((line) => pattern.test(line));

test('a service that dies before it can be watched is counted, logged and kept', async (t) => {
  const supervisor = await launch(t, 'supervisingFailures');
  const service = favour(await serve(t, ['--cgroup', unifiedGroup(t, supervisor.pid).name]));
  favour({ pid: service.workerPid() });
  await supervisor.ask();
  await until(() => lines(service, /^nodeprof: exit: .* exited with status 3$/).length === 5, () => service.stderr);

  assert.equal(lines(service, /^nodeprof: restart: /).length, 4);
  const metrics = await service.metrics();
  assert.equal(metrics.sum('nodeprof_process_exits_total', { reason: 'error' }), 5);
  assert.equal(metrics.sum('nodeprof_process_restarts_total'), 4);
  await service.kill();
  assert.match((await readHistory(t, service.state)).text, /is in a crash loop: it failed 5 times, and was restarted 4 times/);
});

test('a stall and its cause get one line each, and a worker\'s job none', async (t) => {
  const [throttled, jobs] = await Promise.all([launch(t, 'busy'), launch(t, 'jobServer')]);
  limitCpu(t, throttled.pid, 0.2);
  const service = await serve(t, ['-p', `${throttled.pid},${jobs.pid}`]);
  await request({ port: jobs.ready.port, path: '/' });
  const busy = throttled.ask();
  // Each scrape makes the service take what is new, which holds the stall in progress again.
  await until(async () => (await service.metrics(), lines(service, /stalled for .* in burn /).length), 'the stall');
  await busy;
  await service.waitFor(new RegExp(`^nodeprof: cpu_throttled: .*\\(pid ${throttled.pid}\\): .* 0\\.2 CPU`, 'm'), 'stderr');

  assert.equal(lines(service, /is still stalled/).length, 1, service.stderr);
  assert.ok((await service.metrics()).sum('nodeprof_eventloop_stalls_total', { thread: 'worker-1' }) > 0);
  assert.deepEqual(lines(service, /stall: .* worker-1 /), []);
});
