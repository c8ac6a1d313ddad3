// Runs in a guest with two CPUs: one that comes online is sampled, and the gap is owned up to.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { weigh } = require('../e2e/lib/parse');
const { sleep, until } = require('../e2e/lib/process');
const { serve, startApp } = require('../e2e/lib/service');

assert.ok(process.env.EMULATED, 'this takes a CPU offline, so run it through tests/vm/run.sh');

const HERTZ = 99;
const OPTIONS = ['-e', 'cpu', '-F', HERTZ, '--max-overhead', 0];
const BURN_MS = 3000;
// A busy host keeps the guest's CPU waiting, and its timer with it. Without a timer there are none.
const ENOUGH_SAMPLES = 30;

const setOnline = (isOnline) => fs.writeFileSync('/sys/devices/system/cpu/cpu1/online', isOnline ? '1' : '0');
const samplesSince = (start) => ((performance.now() - start) / 1000) * HERTZ;
const unsampled = (metrics) => metrics.sumOrZero('nodeprof_dropped_total', { reason: 'cpu_unsampled' });

async function burnOnSecondCpu(app) {
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', '1', `${app.pid}`]);
  await app.get(`/stall/${BURN_MS}`);
}

test('a recording samples a CPU that was offline when it began', async (t) => {
  setOnline(false);
  const app = await startApp(t);
  const nodeprof = await attach(t, app, OPTIONS);
  setOnline(true);
  await burnOnSecondCpu(app);
  const { stacks, metrics, stdout } = await nodeprof.stop();

  assert.ok(weigh(stacks, /^crunchNumbers /) >= ENOUGH_SAMPLES, stdout);
  assert.ok(unsampled(metrics) > 0);
  assert.match(stdout, /Not measured.*cpu_unsampled/);
});

test('the service samples a CPU again each time that it returns', async (t) => {
  setOnline(true);
  const app = await startApp(t);
  const service = await serve(t, ['-p', app.pid, ...OPTIONS]);
  const samples = async () => (await service.metrics()).sumOrZero('nodeprof_samples_total');
  const assertSampledOnce = async () => {
    const start = performance.now();
    const before = await samples();
    await burnOnSecondCpu(app);
    const taken = (await samples()) - before;
    assert.ok(taken >= ENOUGH_SAMPLES && taken <= samplesSince(start) + 1, `${taken} samples`);
  };

  setOnline(false);
  await sleep(1500);
  assert.equal(unsampled(await service.metrics()), 0, 'nothing runs on an offline CPU');
  setOnline(true);
  await assertSampledOnce();

  // A stopped worker cannot see the CPU leave or return, and the gap has a known length.
  const before = unsampled(await service.metrics());
  process.kill(service.workerPid(), 'SIGSTOP');
  setOnline(false);
  const earliest = performance.now();
  setOnline(true);
  const latest = performance.now();
  await burnOnSecondCpu(app);
  const atLeast = samplesSince(latest);
  process.kill(service.workerPid(), 'SIGCONT');
  const missed = await until(async () => unsampled(await service.metrics()) - before, 'the gap to be counted');
  assert.ok(missed >= atLeast && missed <= samplesSince(earliest) + 1, `${missed} counted, at least ${atLeast} missed`);
  await assertSampledOnce();
});
