// Other tools' profiles mean what they mean there. The truth is that tool's own reading of its file,
// or else a sum over the file that is made here.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { launchBrowser } = require('./lib/browser');
const { NODEPROF } = require('./lib/nodeprof');
const { assertNear, parseFolded, total, weigh } = require('./lib/parse');
const { parsePprof } = require('./lib/pprof');
const { fixture } = require('./lib/process');
const { pprofTop, workspace } = require('./lib/workspace');

const kept = (name) => fixture(`profiles/${name}`);
const unzip = (name) => zlib.gunzipSync(fs.readFileSync(kept(name))).toString();

// The samples that `report` finds, each with its `weight` in `column`.
function read(space, column, ...args) {
  space.report([...args, '-o', 'read.pb.gz']);
  const { samples } = parsePprof(fs.readFileSync(space.path('read.pb.gz')));
  return samples.filter(({ values }) => values[column]).map((sample) => ({ ...sample, weight: sample.values[column] }));
}

// From pairs of a name and a weight.
function sumByName(pairs) {
  const sums = {};
  for (const [name, weight] of pairs) {
    if (weight && name !== '(idle)') sums[name || '(anonymous)'] = (sums[name || '(anonymous)'] ?? 0) + weight;
  }
  return sums;
}

const ownWeights = (samples) => sumByName(samples.map(({ frames: [frame], weight }) => [frame ? frame.systemName || frame.name : '(root)', weight]));
const frameNamed = (samples, name) => samples.flatMap(({ frames }) => frames).find((frame) => frame.name === name);
const flatten = (node) => [node, ...node.children.flatMap(flatten)];

// Each sample lasts until the next, and the last one until `end`.
function timeByName(nodes, ids, times, end) {
  const names = new Map(nodes.map((node) => [node.id, (node.callFrame ?? node).functionName]));
  const sorted = ids.map((id, i) => ({ id, time: times[i] })).sort((a, b) => a.time - b.time);
  const last = sorted.at(-1).time;
  const finish = end ?? last + Math.floor((last - sorted[0].time) / (ids.length - 1));
  return sumByName(sorted.map(({ id, time }, i) => [names.get(id), (sorted[i + 1]?.time ?? Math.max(finish, last)) - time]));
}

function timeInCpuprofile({ nodes, samples, timeDeltas, startTime, endTime }) {
  let clock = startTime;
  return timeByName(nodes, samples, timeDeltas.map((delta) => (clock += delta)), endTime);
}

function profileWork(space, ...flags) {
  fs.copyFileSync(kept('work.js'), space.path('my work.js'));
  space.tool(process.execPath, ...flags, 'my work.js');
  return fs.realpathSync(space.path('my work.js'));
}

// Each run is [name, count, microseconds between samples].
function cpuprofileOf(...runs) {
  const nodes = runs.map(([functionName], i) => ({ id: i + 2, callFrame: { functionName, url: functionName === '(idle)' ? '' : '/a.js', lineNumber: i } }));
  const lengths = runs.flatMap(([, count, us]) => Array(count).fill(us));
  return JSON.stringify({
    nodes: [{ id: 1, callFrame: { functionName: '(root)' }, children: nodes.map(({ id }) => id) }, ...nodes],
    startTime: 1000,
    endTime: 1000 + total(lengths),
    samples: runs.flatMap(([, count], i) => Array(count).fill(i + 2)),
    timeDeltas: [0, ...lengths.slice(0, -1)],
  });
}

test('node --cpu-prof is wall time, by timeDeltas, with lines and without idle time', (t) => {
  const space = workspace(t);
  const script = profileWork(space, '--cpu-prof', '--cpu-prof-name=a.cpuprofile');
  const profile = JSON.parse(space.read('a.cpuprofile'));
  const samples = read(space, 'wall/microseconds', 'a.cpuprofile');
  assert.deepEqual(ownWeights(samples), timeInCpuprofile(profile));
  assert.deepEqual([frameNamed(samples, 'parse').file, frameNamed(samples, 'parse').functionLine], [script, 6]);
  const [{ line }] = profile.nodes.find((node) => node.callFrame.functionName === 'parse' && node.positionTicks).positionTicks;
  assert.ok(samples.some(({ frames: [frame] }) => frame?.name === 'parse' && frame.line === line));
  assert.doesNotMatch(space.report(['a.cpuprofile']).stdout, /of CPU time|of a CPU/);
});

test('late samples weigh more, through every format, and in a merge', (t) => {
  const space = workspace(t);
  space.write('a.cpuprofile', cpuprofileOf(['parse', 90, 1000], ['(idle)', 5, 1000], ['render', 10, 9000]));
  const { stdout } = space.report(['a.cpuprofile', '-o', 'own.cpuprofile', '-o', 'own.pb.gz']);
  assert.match(stdout, /idle: 5\.0 ms/);
  for (const file of ['a.cpuprofile', 'own.cpuprofile', 'own.pb.gz']) {
    assert.deepEqual(ownWeights(read(space, 'wall/microseconds', file)), { parse: 90_000, render: 90_000 }, file);
  }
  assert.deepEqual(timeInCpuprofile(JSON.parse(space.read('own.cpuprofile'))), { parse: 90_000, render: 90_000 });
  space.write('b.cpuprofile', cpuprofileOf(['parse', 100, 100]));
  assert.deepEqual(ownWeights(read(space, 'wall/microseconds', 'a.cpuprofile', 'b.cpuprofile', 'own.pb.gz')), { parse: 190_000, render: 180_000 });
});

test('diff tells change from chance in wall time, and does not compare it with CPU time', (t) => {
  const space = workspace(t);
  const diff = (...files) => spawnSync(NODEPROF, ['diff', '--fail-above', '1', ...files.map(space.path)], { encoding: 'utf8' });
  space.write('before', cpuprofileOf(['parse', 500, 1000], ['render', 500, 1000]));
  space.write('alike', cpuprofileOf(['parse', 520, 1000], ['render', 480, 1000]));
  space.write('slower', cpuprofileOf(['parse', 200, 4000], ['render', 200, 1000]));
  space.report(['before', '-o', 'before.pb.gz', '-o', 'before.cpuprofile']);
  for (const before of ['before', 'before.pb.gz', 'before.cpuprofile']) {
    assert.equal(diff(before, 'alike').status, 0, before);
    assert.match(diff(before, 'slower').stdout, /\+30\.0% +50\.0% +80\.0% .* parse/, before);
    assert.equal(diff(before, 'slower').status, 1, before);
  }
  space.write('cpu.folded', 'parse 5\n');
  assert.match(diff('cpu.folded', 'before').stderr, /no stacks of 'cpu', but of 'wall'/);
});

test("v8-profiler's files, in the older form and the newer", (t) => {
  const space = workspace(t);
  const old = JSON.parse(unzip('v8-profiler-old.cpuprofile.gz'));
  const truths = {
    old: timeByName(flatten(old.head), old.samples, old.timestamps),
    new: timeInCpuprofile(JSON.parse(unzip('v8-profiler-new.cpuprofile.gz'))),
  };
  for (const [form, truth] of Object.entries(truths)) {
    const samples = read(space, 'wall/microseconds', kept(`v8-profiler-${form}.cpuprofile.gz`));
    assert.deepEqual(ownWeights(samples), truth, form);
    assert.equal(frameNamed(samples, 'parse').functionLine, 6, form);
  }

  // Unless it is asked to record samples, it writes only hit counts.
  space.write('counts', JSON.stringify({ ...old, samples: [], timestamps: [] }));
  assert.deepEqual(ownWeights(read(space, 'wall/samples', 'counts')), sumByName(flatten(old.head).map((node) => [node.functionName, node.hitCount])));
});

test("Datadog's and Pyroscope's pprof keep garbage collection, and lose idle time", (t) => {
  const space = workspace(t);
  for (const [file, type] of [['datadog.pb.gz', 'wall'], ['pyroscope.pb.gz', 'wall'], ['pyroscope.pb.gz', 'cpu']]) {
    const { functions } = pprofTop(space, kept(file), `-sample_index=${type}`, '-unit=ns');
    const stacks = parseFolded(space.report([kept(file), '-e', type, '-o', '-']).stdout);
    const own = (pattern) => total(Object.keys(functions).filter((name) => pattern.test(name)).map((name) => functions[name][0])) / 1000;
    assert.ok(own(/Garbage Collection/) > 0);
    assert.equal(own(/\(idle\)/) > 0, type === 'cpu');
    // Each stack is rounded to a microsecond.
    assertNear(weigh(stacks, /Garbage Collection/), own(/Garbage Collection/), 2, `${file} ${type}`);
    assertNear(weigh(stacks), own(/./) - own(/\(idle\)/), 1, `${file} ${type}`);
    assert.equal(weigh(stacks, /\(idle\)/), 0);
  }

  // Without a column of CPU time, its samples are not CPU samples.
  const withoutCpu = Buffer.from(zlib.gunzipSync(fs.readFileSync(kept('pyroscope.pb.gz'))).toString('latin1').replace('\x03cpu', '\x03gpu'), 'latin1');
  assert.match(space.attempt(['-', '-e', 'cpu'], withoutCpu).stderr, /no stacks of 'cpu'.*samples/);
});

test('node --heap-prof is bytes in use', (t) => {
  const space = workspace(t);
  profileWork(space, '--heap-prof', '--heap-prof-interval=4096', '--heap-prof-name=a.heapprofile');
  const nodes = flatten(JSON.parse(space.read('a.heapprofile')).head);
  const samples = read(space, 'inuse_space/bytes', 'a.heapprofile');
  assert.deepEqual(ownWeights(samples), sumByName(nodes.map((node) => [node.callFrame.functionName, node.selfSize])));
  assert.equal(frameNamed(samples, 'churn').functionLine, 14);
  assert.ok(samples.some(({ frames }) => frames[0]?.name === 'churn' && frames[1]?.name === 'work'));
});

// The first profile of each thread, joined into a .cpuprofile.
function profilesIn(events) {
  const starts = events.filter(({ name }) => name === 'Profile');
  return starts.filter((start) => start === starts.find(({ pid, tid }) => pid === start.pid && tid === start.tid)).map((start) => {
    const chunks = events.filter(({ name, pid, id }) => name === 'ProfileChunk' && pid === start.pid && id === start.id)
      .sort((a, b) => a.ts - b.ts).map(({ args }) => args.data);
    return {
      startTime: start.args.data.startTime,
      endTime: chunks.find((chunk) => chunk.endTime)?.endTime,
      nodes: chunks.flatMap((chunk) => chunk.cpuProfile?.nodes ?? []),
      samples: chunks.flatMap((chunk) => chunk.cpuProfile?.samples ?? []),
      timeDeltas: chunks.flatMap((chunk) => chunk.timeDeltas ?? []),
    };
  }).filter(({ samples }) => samples.length);
}

function assertTraceRead(space, file) {
  const { traceEvents } = JSON.parse(space.read(file));
  const truth = sumByName(profilesIn(traceEvents).flatMap((profile) => Object.entries(timeInCpuprofile(profile))));
  const samples = read(space, 'wall/microseconds', file);
  assert.deepEqual(ownWeights(samples), truth);
  assert.equal(samples.find(({ frames }) => frames.some(({ name }) => name === 'parse')).labels.thread, 'main');
  space.write('bare', JSON.stringify(traceEvents));
  assert.deepEqual(ownWeights(read(space, 'wall/microseconds', 'bare')), truth);
}

test("Node's trace, with a thread that two profilers sampled counted once", (t) => {
  const space = workspace(t);
  profileWork(space, '--cpu-prof', '--cpu-prof-name=a.cpuprofile', '--trace-event-file-pattern=trace.json',
    '--trace-event-categories=disabled-by-default-v8.cpu_profiler');
  assertTraceRead(space, 'trace.json');

  // DevTools wraps a profile of Node in one event.
  const cpuProfile = JSON.parse(space.read('a.cpuprofile'));
  space.write('saved.json', JSON.stringify({ traceEvents: [{ name: 'CpuProfile', ph: 'I', pid: 1, tid: 1, args: { data: { cpuProfile } } }] }));
  assert.deepEqual(ownWeights(read(space, 'wall/microseconds', 'saved.json')), timeInCpuprofile(cpuProfile));
});

test("Chromium's trace", async (t) => {
  const space = workspace(t);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await browser.startTracing(page, { path: space.path('trace.json') });
  await page.addScriptTag({ content: 'function parse() { for (const end = Date.now() + 300; Date.now() < end; ); }' });
  await page.evaluate('parse()');
  await browser.stopTracing();
  assertTraceRead(space, 'trace.json');
});

test("perf script, with perf report's counts", (t) => {
  const space = workspace(t);
  const text = unzip('perf-script.txt.gz');
  const rows = [...fs.readFileSync(kept('perf-report.txt'), 'utf8').matchAll(/^ *(\d+) +\[(.)\] (.*)$/gm)];
  const samples = read(space, 'samples/count', kept('perf-script.txt.gz'));
  assert.deepEqual(ownWeights(samples), sumByName(rows.map(([, count, , name]) => [name.replace(/^JS:\W(\S*) .*/, '$1'), Number(count)])));
  assert.equal(weigh(samples, ({ frames }) => frames[0].mapping === '[kernel]'), total(rows.filter((row) => row[2] === 'k').map((row) => Number(row[1]))));
  assert.equal(total(samples.map(({ frames, weight }) => frames.length * weight)), text.match(/^\t/gm).length);
  const { values, weight, labels, frames } = samples.find((sample) => sample.frames[0].name === 'parse');
  assert.deepEqual([values['cpu/nanoseconds'] / weight, labels.thread, frames[0].file, frames[0].functionLine], [10101010, 'main', '/srv/app/work.js', 6]);
  assert.ok(frames.some(({ name }) => name === 'work'));

  const folded = space.report(['-', '-o', '-'], text).stdout;
  assert.equal(space.report(['-', '-o', '-'], `# ========\r\n#\r\n${text.replaceAll('\n', '\r\n')}`).stdout, folded);
});

test("perf script's other shapes", (t) => {
  const space = workspace(t);
  space.write('a.txt', `
    V8 Worker 2    71 [001]  5.000001:    300 cycles:u:   4a1 operator() (int)+0x1 (/srv/a (deleted))
        swapper     0 [000]  5.000002:    900 cycles:u:  ffffffff81000000 idle+0x1 ([kernel.kallsyms])
           node    70 [001]  5.000003: PERF_RECORD_COMM exec: node:70/70
           node    70 [001]  5.000004:    100 cycles:u:
\t4a2 inner+0x2 (inlined)
\t4a2 outer+0x2 (/srv/a)
\t0 [unknown] ([unknown])

           node    70 [001]  5.000005: sched:sched_switch: prev_comm=node prev_pid=70
\tffffffff81000010 schedule+0x1 ([kernel.kallsyms])
`);
  const { stdout, stderr } = space.report(['a.txt', '-o', '-']);
  assert.equal(stdout, 'V8 Worker 2;operator() (int) 300\nnode;[unknown];outer;inner 100\n');
  assert.match(stderr, /idle: 900 of 'cycles'/);
  assert.equal(space.report(['a.txt', '-e', 'sched:sched_switch', '-o', '-']).stdout, 'node;schedule_[k] 1\n');
});

test("an isolate log is refused with a conversion that works, and gives --prof-process's ticks", (t) => {
  const space = workspace(t);
  profileWork(space, '--prof', '--no-logfile-per-isolate');
  const { status, stderr } = space.attempt(['v8.log']);
  assert.equal(status, 1);
  const [, flags] = stderr.match(/isolate log of node --prof.*: node (.*) FILE > /);
  space.write('ticks.json', space.tool(process.execPath, ...flags.split(' '), 'v8.log'));

  const { code, ticks } = JSON.parse(space.read('ticks.json'));
  const busy = ticks.filter(({ vm }) => vm !== 8);
  const samples = read(space, 'wall/samples', 'ticks.json');
  const inParse = busy.filter(({ s }) => code[s[0]]?.name.startsWith('parse ')).length;
  assert.ok(inParse > 0);
  assert.equal(ownWeights(samples).parse, inParse);
  assert.equal(weigh(samples), busy.length);
  assert.ok(samples.some(({ frames }) => frames[0]?.name === 'parse' && frames[1]?.name === 'work'));
});

test('what cannot be read is named', (t) => {
  const space = workspace(t);
  space.tool(process.execPath, '--trace-event-categories=v8', '--trace-event-file-pattern=trace.json', '-e', 'v8.writeHeapSnapshot("heap")');
  space.write('perf.data', 'PERFILE2h\0\0\0');
  space.write('lines.txt', 'node 7 1.000001: cpu-clock:\n\t4a2 f (/srv/a)\n  a.c:12\n');
  const messages = {
    heap: /a heap snapshot.*DevTools/,
    'trace.json': /a trace without samples.*v8\.cpu_profiler/,
    'perf.data': /perf's own data.*perf script/,
    'lines.txt': /line 3 is neither a sample nor a frame/,
  };
  for (const [file, message] of Object.entries(messages)) {
    const { status, stderr } = space.attempt([file]);
    assert.equal(status, 1, file);
    assert.match(stderr, message);
  }
});
