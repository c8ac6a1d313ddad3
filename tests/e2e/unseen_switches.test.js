// A kernel may run no BPF program for a switch, or for a system call.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { connect, head, startApp } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { assertNear, weigh } = require('./lib/parse');
const { ROOT, favour, scratch, sleep, startWorkload, until } = require('./lib/process');

const env = { LD_PRELOAD: path.join(ROOT, 'build/bench/link_switch.so'), TRACEPOINTS: 'sched_switch' };

// The workload sleeps, wakes unseen, and works for much longer than it slept.
async function wakeUnseen(t, event, { seesAgain, endsWork }) {
  const cwd = scratch(t);
  const gate = path.join(cwd, 'gate');
  execFileSync('mkfifo', [gate]);
  const workload = favour(await startWorkload(t, 'stall_workload.js', { cwd }));
  const nodeprof = await attach(t, workload, ['-e', event], { env, outputs: ['folded', 'jsonl'] });
  const signal = (name, answer) => nodeprof.child.kill(name) && nodeprof.waitFor(answer, 'stderr');

  workload.send('waitThenWork');
  await until(() => /partner|fifo/.test(fs.readFileSync(`/proc/${workload.pid}/wchan`, 'utf8')), 'the wait');
  await sleep(100);
  await signal('SIGUSR1', /links off/);
  fs.writeFileSync(gate, '');
  const sleptMs = await workload.next();
  const workMs = 4 * sleptMs;
  await sleep(workMs);
  if (seesAgain) await signal('SIGUSR2', /links on/);
  if (endsWork) {
    fs.rmSync(gate);
    await workload.next();
  }
  const { stacks, events } = await nodeprof.stop();
  const waits = stacks.filter(({ frames }) => frames.some((frame) => frame.startsWith('readFileSync ')));
  assertNear(weigh(waits, /^waitThenWork /) / 1000, sleptMs, workMs / 6, 'the sleep in the profile');
  return events.filter(({ stack }) => stack?.some((frame) => frame.function === 'waitThenWork'));
}

const ENDINGS = {
  'the thread is next switched out': { seesAgain: true, endsWork: true },
  'the loop polls': { endsWork: true },
  'the recording ends': {},
};

for (const [ending, options] of Object.entries(ENDINGS)) {
  test(`work after an unseen wake-up is on CPU when ${ending}`, async (t) => {
    const stalls = await wakeUnseen(t, 'stall', options);
    assert.deepEqual([...new Set(stalls.map(({ cause }) => cause))], ['cpu']);
  });
}

for (const ending of ['the thread is next switched out', 'the recording ends']) {
  test(`work after an unseen wake-up is no sleep when ${ending}`, (t) => wakeUnseen(t, 'offcpu', ENDINGS[ending]));
}

for (const tracepoint of ['sys_exit', 'sched_switch']) {
  test(`with ${tracepoint} unseen, idle time is no stall and busy time still is`, async (t) => {
    const app = favour(await startApp(t));
    const socket = await connect(t, app);
    const nodeprof = await attach(t, app, [], { env: { ...env, TRACEPOINTS: tracepoint }, outputs: ['jsonl'] });
    const signal = (name, answer) => nodeprof.child.kill(name) && nodeprof.waitFor(answer, 'stderr');

    await socket.ask(head('/wait/1'));
    await signal('SIGUSR1', /links off/);
    await socket.ask(head('/wait/1200'));
    await socket.ask(head('/burn/300'), '\r\n\r\n');
    await sleep(400);
    await signal('SIGUSR2', /links on/);
    await socket.ask(head('/wait/1'));
    const stalls = (await nodeprof.stop()).events.filter(({ event }) => event === 'stall');

    assert.equal(stalls.length, 1, JSON.stringify(stalls));
    assertNear(stalls[0].duration_seconds, 0.3, 0.1, 'the stall');
  });
}
