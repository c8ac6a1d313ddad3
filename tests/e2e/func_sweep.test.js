// func: on a seeded sample of Node's own functions: each gets its breakpoint, and the target neither dies nor
// computes anything else. `make test-sweep` takes 2,000 on each build; SWEEP and SEED choose others.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { attach, run } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { total } = require('./lib/parse');
const { startWorkload } = require('./lib/process');

const EVENTS_PER_RUN = 30;
const SWEEP = Number(process.env.SWEEP ?? 100);
const SEED = process.env.SEED ?? '1';
const LARGEST_GROUP = 16;
const [SHORTEST_PREFIX, LONGEST_PREFIX] = [8, 200];
// Callbacks of V8 reach these by tail calls, and they collect garbage. A changed return address is fatal there.
const TAIL_CALLED = ['THROW_ERR_BUFFER', 'THROW_ERR_OUT_OF_RANGE'];
const BREAKPOINT = process.arch === 'x64' ? Buffer.from([0xcc]) : Buffer.from([0xa0, 0, 0x20, 0xd4]);

const readelf = (option, file) => execFileSync('readelf', [option, '-W', file], { encoding: 'utf8', maxBuffer: 2 ** 29 });
const isBuiltin = ({ name }) => name.startsWith('Builtins_');

// By name. A cold part is no function: nothing calls it.
function listFunctions(file) {
  const rows = readelf('--syms', file).matchAll(/: (\w{16}) +(\w+) FUNC +\w+ +\w+ +\d+ ([^@\s]+)/g);
  return [...rows].map(([, address, size, name]) => ({ name, address: parseInt(address, 16), size: Number(size) }))
    .filter(({ name }) => !name.includes('.cold'))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

// A function and those whose names begin alike, which one pattern takes together: a search for each would be slow.
function groupAround(functions, index) {
  const { name } = functions[index];
  const near = functions.slice(Math.max(0, index - 2 * LARGEST_GROUP), index + 2 * LARGEST_GROUP + 1);
  for (let length = SHORTEST_PREFIX; length <= Math.min(name.length, LONGEST_PREFIX); length++) {
    const prefix = name.slice(0, length);
    const members = near.filter((other) => other.name.startsWith(prefix));
    if (members.length <= LARGEST_GROUP) return { prefix, members };
  }
  return null;
}

// The seed's groups, with SWEEP functions or a few more. A symbol without a size has no code to check.
function chooseGroups(functions) {
  const [groups, addresses] = [[], new Set()];
  for (let draw = 0; addresses.size < SWEEP; draw++) {
    const index = crypto.createHash('sha256').update(`${SEED} ${draw}`).digest().readUInt32LE() % functions.length;
    const group = groupAround(functions, index);
    if (!group?.members.every((found) => found.size && !isBuiltin(found) && !addresses.has(found.address))) continue;
    groups.push(group);
    for (const { address } of group.members) addresses.add(address);
  }
  return groups;
}

// Returns a test of whether a function's first bytes in the process have a breakpoint that the file lacks.
function watchCode(t, pid, file) {
  const segments = [...readelf('--segments', file).matchAll(/LOAD +(\w+) (\w+) \w+ (\w+)/g)].map((row) => row.slice(1).map(Number));
  const firstMapping = fs.readFileSync(`/proc/${pid}/maps`, 'utf8').split('\n').find((line) => line.endsWith(file) && / 0{8} /.test(line));
  const bias = parseInt(firstMapping, 16) - segments[0][1];
  const [memory, stored] = [`/proc/${pid}/mem`, file].map((name) => fs.openSync(name));
  t.after(() => [memory, stored].forEach((fd) => fs.closeSync(fd)));

  return ({ address, size }) => {
    const [offset, start] = segments.find(([, from, length]) => address >= from && address < from + length);
    const [live, original] = [[memory, bias + address], [stored, address - start + offset]].map(([fd, position]) => {
      const bytes = Buffer.alloc(Math.min(size, 256));
      fs.readSync(fd, bytes, 0, bytes.length, position);
      return bytes;
    });
    const changed = live.findIndex((byte, i) => byte !== original[i]);
    return changed >= 0 && live.subarray(changed - (changed % BREAKPOINT.length)).indexOf(BREAKPOINT) === 0;
  };
}

for (const node of matrix) {
  test(`${SWEEP} functions of ${node.name} are hooked, and it runs on unchanged`, async (t) => {
    const file = fs.realpathSync(node.libnode ?? node.path);
    const functions = listFunctions(file);
    const groups = chooseGroups(functions);
    const workload = await startWorkload(t, 'sweep_workload.js', { node, flags: ['--expose-gc', '--max-semi-space-size=1'] });
    const hasBreakpoint = watchCode(t, workload.pid, file);
    const eventFor = (glob) => `func:${path.basename(file)}:${glob}`;
    const digest = await workload.ask('');
    const seen = { timed: 0, unended: 0, endless: 0 };

    async function workUnder(events, hooked) {
      const nodeprof = await attach(t, workload, ['-e', events], { outputs: ['prom'] });
      assert.doesNotMatch(nodeprof.stderr, /cannot hook|leaves out|matches nothing/);
      assert.deepEqual(hooked.filter((found) => !hasBreakpoint(found)), [], nodeprof.stderr);
      assert.equal(await workload.ask(''), digest, events);
      const { metrics, stderr } = await nodeprof.stop();
      assert.deepEqual(hooked.filter(hasBreakpoint), [], 'breakpoints are left');

      seen.timed += metrics.sumOrZero('nodeprof_event_duration_seconds_count');
      seen.unended += metrics.sumOrZero('nodeprof_dropped_total', { reason: 'func_no_return' });
      seen.endless += total([...stderr.matchAll(/^nodeprof: .*cannot time .*?(?: or (\d+) more of its functions)?: no instruction/gm)]
        .map(([, more = 0]) => 1 + Number(more)));
    }

    for (let first = 0; first < groups.length; first += EVENTS_PER_RUN) {
      const batch = groups.slice(first, first + EVENTS_PER_RUN);
      await workUnder(batch.map(({ prefix }) => eventFor(`${prefix}*`)).join(), batch.flatMap(({ members }) => members));
    }
    t.diagnostic(`in ${groups.length} groups: ${seen.timed} calls timed, ${seen.unended} with no end seen; ${seen.endless} functions have no end to hook`);

    const present = TAIL_CALLED.filter((part) => functions.some(({ name }) => name.includes(part)));
    if (present.length) await workUnder(present.map((part) => `func:node::${part}*`).join(), []);
    for (const builtin of functions.filter(({ name }) => name === 'Builtins_ArrayMap')) {
      assert.match((await run(t, ['-p', workload.pid, '-d', '1', '-e', eventFor(builtin.name)])).stderr, /one of V8's builtins/);
    }
    assert.equal(await workload.ask(''), digest);
  });
}
