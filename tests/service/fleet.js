// `make check-fleet`: what the service costs with 100 idle processes, and what 1,000 short-lived
// ones leave behind. It watches every process, so it runs as the first of a PID namespace.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { scratch, sleep, start, until } = require('../e2e/lib/process');
const { footprint, serve, startApp } = require('../e2e/lib/service');

const IDLE = Number(process.env.IDLE ?? 100);
const SHORT_LIVED = Number(process.env.SHORT_LIVED ?? 1000);
const BPF_HASH_TYPES = ['1', '5', '9', '10'];

assert.equal(process.pid, 1, 'run this through make');

const watched = async (service) => (await service.metrics()).sumOrZero('nodeprof_target_up');

// The number of entries in each of the worker's hash maps, by name.
function mapEntries(service) {
  const directory = `/proc/${service.workerPid()}/fdinfo`;
  const bpftool = (...args) => JSON.parse(execFileSync('bpftool', ['-j', 'map', ...args], { maxBuffer: 1 << 30 }));
  const entries = {};
  for (const fd of fs.readdirSync(directory)) {
    const [, type, id] = fs.readFileSync(`${directory}/${fd}`, 'utf8').match(/map_type:\s(\d+)[^]*map_id:\s(\d+)/) ?? [];
    if (BPF_HASH_TYPES.includes(type)) entries[bpftool('show', 'id', id).name] = bpftool('dump', 'id', id).length;
  }
  return entries;
}

test(`${IDLE} idle processes`, async (t) => {
  const service = await serve(t, []);
  for (let i = 0; i < IDLE; i++) await (await startApp(t)).getMany('/users/1', 3);
  await until(async () => (await watched(service)) === IDLE + 1, 'all to be watched');
  await sleep(10_000);

  const before = footprint(service);
  const scrapes = [];
  for (let i = 0; i < 3; i++) {
    await sleep(15_000);
    const began = performance.now();
    await service.get('/metrics');
    scrapes.push(performance.now() - began);
  }
  const after = footprint(service);
  const percent = (100 * (after.cpuSeconds - before.cpuSeconds)) / 45;
  const scrape = scrapes.sort((a, b) => a - b)[1];
  t.diagnostic(`${after.megabytes.toFixed(0)} MB, ${percent.toFixed(2)}% of a core, a scrape in ${scrape.toFixed(0)} ms`);
  assert.ok(after.megabytes <= 128);
  // An emulated CPU is tens of times slower, so its times say nothing of the service.
  if (!process.env.EMULATED) assert.ok(percent < 1 && scrape < 100);
});

test(`${SHORT_LIVED} short-lived processes`, async (t) => {
  const service = await serve(t, []);
  const directory = scratch(t);
  const measure = async () => {
    const series = (await service.metrics()).all.filter(({ labels }) => labels.service.startsWith('script')).length;
    await sleep(500);
    return { series, descriptors: footprint(service).descriptors, maps: mapEntries(service) };
  };
  await until(() => watched(service), 'this process to be watched');
  const before = await measure();

  // Every fourth lives long enough to be attached to.
  let started = 0;
  await Promise.all(Array.from({ length: 6 }, async () => {
    while (started < SHORT_LIVED) {
      const script = `${directory}/script${started}.js`;
      fs.writeFileSync(script, `setTimeout(() => {}, ${started++ % 4 ? 0 : 1000})`);
      await start(t, process.execPath, [script]).wait();
    }
  }));
  const during = await measure();
  await sleep(20_000);
  const after = await measure();
  t.diagnostic(JSON.stringify({ before, after, ...footprint(service) }));

  assert.ok(during.series > 0, 'none was watched');
  assert.equal(after.series, 0);
  assert.ok(after.descriptors <= before.descriptors + 4);
  // This process is watched too, and has been busy: its stacks and threads stay.
  for (const [name, count] of Object.entries(after.maps)) {
    if (!/stack/.test(name)) assert.ok(count <= before.maps[name] + 20, `${name} has ${count} entries`);
  }
});
