// Runs in a guest, for MINUTES: recorders attach and are killed, and the service is reloaded and
// killed, all at once, while their targets serve requests, die and are replaced. What is on trial
// is the kernel, so tests/vm/watch.js should run this.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { scratch, sleep, start, until } = require('../e2e/lib/process');
const { serve, startApp } = require('../e2e/lib/service');

const END = Date.now() + Number(process.env.MINUTES ?? 30) * 60_000;
const RELOADS_PER_SERVICE = 4;
// Off-CPU time brings in a task iterator and storage for every thread, and `gc` brings uprobes.
const FEW_EVENTS = 'offcpu,gc';
// These take an emulated CPU several times as long to load.
const MANY_EVENTS = 'cpu,offcpu,gc,stall,http.server';

const counts = {};

function count(what) {
  counts[what] = (counts[what] ?? 0) + 1;
  console.log(`${what}: ${counts[what]}`);
}

const startVictim = (t) => startApp(t, { flags: ['--expose-gc', '--v8-pool-size=100'] });
const eventsOf = (round) => (round % 3 === 2 ? MANY_EVENTS : FEW_EVENTS);
const randomPause = (ms) => sleep(Math.random() * ms);

// Stands in for a test's context, so that each cycle's processes and files end with the cycle.
async function repeat(cycle) {
  for (let round = 0; Date.now() < END; round++) {
    const cleanups = [];
    try {
      await cycle({ after: (cleanup) => cleanups.push(cleanup) }, round);
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup();
    }
  }
}

async function exercise(app) {
  await app.getMany('/users/1', 3);
  await app.ask('gc');
}

async function recorderCycle(t, round, survivor) {
  const victim = await startVictim(t);
  const recorder = await attach(t, ['-p', `${survivor.pid},${victim.pid}`], ['-e', eventsOf(round)]);
  await exercise(victim);
  await randomPause(1500);
  // The victim's threads die just as the maps that hold their storage are freed.
  const ending = round % 2 ? recorder.stop() : recorder.kill('SIGKILL');
  await randomPause(200);
  await Promise.all([victim.kill('SIGKILL'), ending]);
  count(round % 2 ? 'recorders stopped' : 'recorders killed');
}

async function serviceCycle(t) {
  const config = path.join(scratch(t), 'nodeprof.conf');
  const configure = (round) => fs.writeFileSync(config, `events = ${eventsOf(round)}\nfrequency = ${49 + round}\n`);
  configure(0);
  const service = await serve(t, ['--config', config]);
  for (let reloads = 1; reloads <= RELOADS_PER_SERVICE && Date.now() < END; reloads++) {
    const victim = await startVictim(t);
    const isWatched = async () => (await service.metrics()).find('nodeprof_target_up', { pid: victim.pid }).length;
    await until(async () => (await isWatched()) || sleep(500), 'a new process to be watched');
    await exercise(victim);

    const seen = service.stderr.length;
    configure(reloads);
    service.child.kill('SIGHUP');
    await randomPause(2000);
    await victim.kill('SIGKILL');
    await until(() => /: reloaded$/m.test(service.stderr.slice(seen)), () => `a reload\n${service.stderr}`);
    count('services reloaded');
  }
  await service.kill('SIGKILL');
  count('services killed');
}

test(`attach, reload and kill cycles on Linux ${os.release()}`, async (t) => {
  const survivor = await startApp(t);
  start(t, 'bash', ['-c', 'while sleep 0.2; do :; done']); // each uprobe holds up forks
  await Promise.all([
    repeat((scope, round) => recorderCycle(scope, round, survivor)),
    repeat(serviceCycle),
    repeat(() => exercise(survivor).then(() => sleep(2000))),
  ]);
  t.diagnostic(JSON.stringify(counts));
  assert.equal(Object.keys(counts).length, 4, 'some kind of cycle never ran: give it more MINUTES');
});
