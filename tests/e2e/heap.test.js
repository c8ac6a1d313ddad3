// `nodeprof heap`, against V8's own snapshots and the workload's own counts.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { countClasses, readSnapshot } = require('./lib/heap_snapshot');
const { NODEPROF, run, startNodeprof } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { fixture, scratch, start, startWorkload, until } = require('./lib/process');

const FILE = fixture('leaks.js');
const SECRET = /topSecret/;
const LOCK = '/run/nodeprof/census.lock';

const HOLDERS = {
  Session: ['Map', `cache, a variable in ${FILE}`],
  Subscriber: ['variable subscriber', 'closure onUpdate', 'Array', 'Object[key]', 'EventEmitter._events', `bus, a variable in ${FILE}`],
  Captured: ['variable captured', 'closure later', 'Array', `callbacks, a variable in ${FILE}`],
  Job: ['Array', 'Backlog.#jobs', `backlog, a variable in ${FILE}`],
  Profile: ['Array', 'Object[key]', `byUser, a variable in ${FILE}`],
  Attached: ['WeakMap', `attachments, a variable in ${FILE}`],
  Link: ['Link.next', `chain, a variable in ${FILE}`],
  Everywhere: ['Set', 'everywhere, a global variable'],
};
const LEAKED = [...Object.keys(HOLDERS), 'Poller'];

function parse({ status, stdout, stderr }) {
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stdout + stderr, SECRET);
  const report = JSON.parse(stdout);
  for (const heap of report.heaps) heap.of = Object.fromEntries(heap.classes.map((row) => [row.name, row]));
  return report;
}

const census = async (t, workload, ...args) => parse(await run(t, ['heap', '-p', workload.pid, '--json', ...args]));

// Runs `between` after the first of two censuses.
async function growth(t, workload, between, ...args) {
  const nodeprof = startNodeprof(t, ['heap', '-p', workload.pid, '-d', '1h', ...args]);
  await nodeprof.waitFor(/counted once/, 'stderr');
  await between();
  return nodeprof.kill('SIGINT');
}

function assertHolders(heap) {
  for (const [name, holder] of Object.entries(HOLDERS)) assert.deepEqual(heap.of[name].held_by, holder, name);
  assert.deepEqual(heap.of.Poller.held_by.slice(0, 3), ['variable poller', 'closure tick', 'Timeout._onTimeout']);
  assert.match(heap.of.Poller.held_by.at(-1), /^timerList\w+, a variable in node:internal\/timers$/);
  assert.deepEqual(heap.of.ArrayBuffer.held_by, ['Buffer', 'Array', 'Object.uploads', `store, a variable in ${FILE}`]);
}

for (const node of matrix) {
  test(`${node.name}: idle, it counts what V8's snapshot does, and names each holder`, async (t) => {
    const workload = await startWorkload(t, 'leaks.js', { node });
    const { bufferBytes } = await workload.ask('leak 5000');
    await workload.ask('litter 2000');
    const { tid } = await workload.ask('worker 1200');
    const { heaps } = await census(t, workload);
    const [main, worker] = heaps;

    assert.deepEqual(heaps.map((heap) => [heap.thread, heap.tid, heap.method]), [['main', workload.pid, 'marked'], ['worker-1', tid, 'marked']]);
    for (const name of LEAKED) assert.deepEqual([name, main.of[name].count, worker.of[name].count], [name, 5000, 1200]);
    assert.deepEqual([main.of.Garbage, main.of.WeaklyHeld, main.of.Holding.count], [undefined, undefined, 2000]);
    heaps.forEach(assertHolders);
    // Node has a few buffers of its own.
    assert.ok(main.buffer_bytes >= bufferBytes && main.buffer_bytes < bufferBytes + 300_000, `${main.buffer_bytes}`);
    assert.ok(main.of.ArrayBuffer.bytes >= bufferBytes);

    const file = path.join(scratch(t), 'v8.heapsnapshot');
    await workload.ask(`snapshot ${file}`);
    // Taking a snapshot collects, which lets the registry drop what it was holding.
    const large = [...countClasses(readSnapshot(file))].filter(([name, { count }]) => count >= 1000 && name !== 'Holding');
    assert.ok(large.length > LEAKED.length);
    for (const [name, { count, bytes }] of large) {
      const row = main.of[name];
      assert.ok(Math.abs(row?.count - count) <= count / 100, `${name}: ${row?.count}, not ${count}`);
      if (LEAKED.includes(name)) assert.equal(row.bytes, bytes, name);
    }
  });

  test(`${node.name}: under load, counts lie between the workload's own`, async (t) => {
    const workload = await startWorkload(t, 'leaks.js', { node });
    await workload.ask('leak 3000');
    await workload.ask('serve');
    await until(async () => (await workload.ask('count')).leaked > 3100, 'requests');
    const before = await workload.ask('count');
    const [main] = (await census(t, workload)).heaps;
    const after = await workload.ask('count');

    assert.equal(main.method, 'marked');
    for (const name of LEAKED) {
      const { count } = main.of[name];
      assert.ok(count >= before.leaked && count <= after.leaked, `${name}: ${count}, not ${before.leaked} to ${after.leaked}`);
    }
    assert.deepEqual(main.of.Session.held_by, HOLDERS.Session);
    // Its start moves with every request, so a copy has it a few requests early or late.
    assert.ok(Math.abs(main.of.Queued.count - 2000) <= 1 + after.leaked - before.leaked, `${main.of.Queued.count}`);
  });

  test(`${node.name}: what only a running function holds is alive`, async (t) => {
    for (const how of ['waiting', 'spinning']) {
      const workload = await startWorkload(t, 'leaks.js', { node });
      await workload.ask(`hold ${how}`);
      const [main] = (await census(t, workload)).heaps;
      assert.deepEqual([main.of.Local.count, main.of.Local.held_by.at(-1)], [4000, 'a function that is running']);
      await workload.kill('SIGKILL');
    }
  });

  test(`${node.name}: an ES module's variables are named`, async (t) => {
    const [main] = (await census(t, await startWorkload(t, 'leaks.mjs', { node }))).heaps;
    assert.deepEqual(main.of.Exported.held_by, ['Array', `exported, a variable in ${fixture('leaks.mjs')}`]);
    assert.deepEqual(main.of.Kept.held_by, ['Array', `kept, a variable in ${fixture('leaks.mjs')}`]);
  });
}

test('with -d it gives what grew, and the holder of the growth', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 1000');
  const report = parse(await growth(t, workload, () => workload.ask('leak 2000'), '--json'));
  const [main] = report.heaps;

  for (const name of LEAKED) assert.deepEqual([name, main.of[name].count, main.of[name].count_growth], [name, 3000, 2000]);
  assert.equal(main.classes[0].name, 'ArrayBuffer');
  assertHolders(main);
  // Most strings are Node's own, but the new ones are the sessions'.
  assert.equal(main.of['(string)'].held_by.at(-1), HOLDERS.Session.at(-1));
  assert.equal(report.growth_is_outside_heap, false);

  const { stdout } = await growth(t, workload, () => workload.ask('leak 1000'));
  assert.ok(stdout.includes(`\n    held by Buffer ← Array ← Object.uploads ← store, a variable in ${FILE}\n`), stdout);
  assert.match(stdout, /^ {2}Timeout: 4,000 objects, [\d.]+ kB, up 1,000 and [\d.]+ kB$/m);
  assert.doesNotMatch(stdout, SECRET);
});

test('it says when the growth is outside the heap', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  const { stdout } = await growth(t, workload, () => workload.ask('compress 500'));
  assert.match(stdout, /The growth is outside the heap/);
});

test('a process that dies between two censuses gets its first', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 3000');
  const nodeprof = startNodeprof(t, ['heap', '-p', workload.pid, '-d', '1h']);
  await nodeprof.waitFor(/counted once/, 'stderr');
  await workload.kill('SIGKILL');
  const { status, stdout, stderr } = await nodeprof.wait();
  assert.equal(status, 1);
  assert.match(stderr, /has exited, so that is its first census alone/);
  assert.match(stdout, /Timeout: 3,000 objects/);
});

test('a stopped process is counted, and its memory is left as it was', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 3000');
  const status = () => fs.readFileSync(`/proc/${workload.pid}/status`, 'utf8');
  workload.child.kill('SIGSTOP');
  await until(() => /^State:\tT/m.test(status()), 'it to stop');
  const before = status().match(/^RssAnon:.*/m)[0];
  const [main] = (await census(t, workload)).heaps;
  assert.equal(main.of.Session.count, 3000);
  assert.equal(status().match(/^RssAnon:.*/m)[0], before);
});

test('a snapshot has the whole graph of each thread, and no data', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 2000');
  await workload.ask('worker 300');
  const directory = scratch(t);
  const { heaps } = await census(t, workload, '-o', path.join(directory, 'out.heapsnapshot'));
  const files = ['out.heapsnapshot', 'out.worker-1.heapsnapshot'];
  assert.deepEqual(fs.readdirSync(directory).sort(), files);

  for (const [index, name] of files.entries()) {
    assert.doesNotMatch(fs.readFileSync(path.join(directory, name), 'utf8'), SECRET);
    const nodes = readSnapshot(path.join(directory, name));
    const reached = new Set([nodes[0]]);
    for (const node of reached) for (const edge of node.edges) reached.add(edge.to);
    assert.equal(reached.size, nodes.length);
    assert.equal(nodes.reduce((sum, node) => sum + node.size, 0), heaps[index].used_bytes + heaps[index].buffer_bytes);
    assert.equal(countClasses(nodes).get('Session').count, [2000, 300][index]);

    const follow = (node, label) => node.edges.find((edge) => edge.label === label).to;
    const backlog = nodes.find((node) => node.type === 'object' && node.name === 'Backlog');
    assert.equal(follow(follow(backlog, '#jobs'), 299).name, 'Job');
    assert.equal(follow(nodes.find((node) => node.type === 'object' && node.name === 'Session'), 'token').type, 'string');
    assert.ok(nodes.some((node) => node.name === '(context)' && node.edges.some((edge) => edge.label === 'backlog' && edge.to === backlog)));
  }
});

test('without memory to spare it walks the heap, and says what that lacks', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 3000');
  const directory = scratch(t);
  const meminfo = path.join(directory, 'meminfo');
  fs.writeFileSync(meminfo, 'MemAvailable:      40000 kB\n');
  const withLittleMemory = (...args) => start(t, 'unshare', [
    '--mount', 'sh', '-c', 'mount --bind "$0" /proc/meminfo && exec "$@"', meminfo, NODEPROF, 'heap', '-p', workload.pid, ...args,
  ]).wait();

  const [main] = parse(await withLittleMemory('--json')).heaps;
  assert.equal(main.method, 'walked');
  assert.match(main.note, /include garbage.*more memory/);
  // A few dead copies can remain where a collection moved the objects from.
  assert.ok(main.of.Session.count >= 3000 && main.of.Session.count < 3100, `${main.of.Session.count}`);
  assert.deepEqual(main.of.Session.held_by, []);

  const refused = await withLittleMemory('-o', path.join(directory, 'out.heapsnapshot'));
  assert.equal(refused.status, 1);
  assert.match(refused.stdout, /include garbage/);
  assert.deepEqual(fs.readdirSync(directory), ['meminfo']);
});

test('a census waits its turn, runs apart at low priority, and its death is survived', async (t) => {
  const workload = await startWorkload(t, 'leaks.js');
  await workload.ask('leak 3000');
  fs.mkdirSync(path.dirname(LOCK), { recursive: true });
  const holder = start(t, 'flock', [LOCK, 'sh', '-c', 'echo locked; read line']);
  await holder.waitFor(/locked/);
  // Nobody drains this pipe, so the census stays at writing its snapshot.
  const pipe = path.join(scratch(t), 'pipe.heapsnapshot');
  await start(t, 'mkfifo', [pipe]).wait();
  const reader = fs.openSync(pipe, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  t.after(() => fs.closeSync(reader));
  const nodeprof = startNodeprof(t, ['heap', '-p', workload.pid, '-o', pipe]);
  await nodeprof.waitFor(/waiting for another census/, 'stderr');
  holder.send();

  const read = (pid, file) => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8').trim();
  const child = await until(() => Number(read(nodeprof.pid, `task/${nodeprof.pid}/children`)), 'the census');
  const niceOf = (tid) => Number(read(child, `task/${tid}/stat`).split(' ')[18]);
  await until(() => fs.readdirSync(`/proc/${child}/task`).some((tid) => niceOf(tid) === 19), 'the lowest priority');
  // The thread that reads holds a lock of the target's, so it must not starve.
  assert.equal(niceOf(child), os.getPriority());
  assert.equal(read(child, 'oom_score_adj'), '1000');
  process.kill(child, 'SIGKILL');
  const { stdout, stderr } = await nodeprof.wait();
  assert.match(stderr, /the process that took the census died/);
  assert.match(stdout, /include garbage[^]*Timeout: 3,0\d\d objects/);
});

test('bad arguments get an error that says what to do', async (t) => {
  const other = start(t, 'sleep', [60]);
  for (const [args, status, message] of [
    [[], 2, /which running process/],
    [['--', 'node'], 2, /which running process/],
    [['-p', other.pid, '-o', 'out.json'], 2, /does not end in \.heapsnapshot/],
    [['-p', other.pid, '-o', '/no/such/out.heapsnapshot'], 1, /cannot write/],
    [['-p', other.pid], 1, /not a Node\.js process/],
    [['--unit', 'no-such-unit'], 1, /found no Node\.js process/],
  ]) {
    const result = await run(t, ['heap', ...args]);
    assert.equal(result.status, status, args.join(' '));
    assert.match(result.stderr, message);
  }
});
