'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { defaultNode } = require('./lib/nodes');
const { NODEPROF, run } = require('./lib/nodeprof');
const { ROOT, scratch, start, startWorkload } = require('./lib/process');

// As the reference promises them to users.
const reference = fs.readFileSync(path.join(ROOT, 'docs/reference.md'), 'utf8');
const eventCells = [...reference.split('## Events')[1].split('\n## ')[0].matchAll(/^\| (.*`.*?) \|.*\|.*\|$/gm)].map(([, cell]) => cell);
const namesIn = (cells) => cells.flatMap((cell) => [...cell.matchAll(/`([a-z.]+)/g)].map(([, name]) => name));
const DEFAULT_EVENTS = namesIn(eventCells.filter((cell) => cell.endsWith('*')));
const OTHER_EVENTS = namesIn(eventCells.filter((cell) => !cell.endsWith('*')));

test('with a target, it attaches every event and names the hooks', async (t) => {
  const workload = await startWorkload(t, 'hang.js');
  const { status, stdout, stderr } = await run(t, ['doctor', '--json', '-p', workload.pid]);
  assert.equal(status, 0, stdout + stderr);
  const found = JSON.parse(stdout);
  assert.equal(found.kernel, os.release());
  assert.deepEqual(found.processes.map(({ pid, node }) => [pid, node]), [[workload.pid, defaultNode.version]]);
  assert.deepEqual([...new Set(found.requirements.map((check) => check.status))], ['ok']);
  assert.deepEqual(found.events.map(({ name }) => name), [...DEFAULT_EVENTS, ...OTHER_EVENTS]);
  for (const event of found.events.filter(({ name }) => DEFAULT_EVENTS.includes(name))) {
    assert.ok(Object.values(event.hooks).includes(true), JSON.stringify(event));
  }
});

test('a target that is not Node fails, and the host is examined all the same', async (t) => {
  const other = start(t, 'sleep', ['600']);
  const { status, stdout } = await run(t, ['doctor', '-p', other.pid]);
  assert.equal(status, 1);
  assert.match(stdout, /FAILED +attach\n.*not .*Node/);
  for (const event of [...DEFAULT_EVENTS, ...OTHER_EVENTS]) assert.match(stdout, new RegExp(`^ +ok +${event}$`, 'm'));
});

test('without root it gives the remedy, and blames nothing else', async (t) => {
  const directory = scratch(t);
  fs.chmodSync(directory, 0o755);
  fs.copyFileSync(NODEPROF, `${directory}/nodeprof`);
  fs.chmodSync(`${directory}/nodeprof`, 0o755);
  const { status, stdout } = await start(t, `${directory}/nodeprof`, ['doctor'], { uid: 65534, gid: 65534, cwd: '/' }).wait();
  assert.equal(status, 1);
  assert.match(stdout, /FAILED +privilege\n.*sudo/);
  assert.equal(stdout.match(/FAILED/g).length, 1);
  assert.match(stdout, /untried +cpu/);
});
